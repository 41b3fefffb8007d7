# A healthy cluster as `kubectl get … -A -o yaml` shows it, cut down to what is read. Tests edit its text.
kind: List
items:
- {kind: Node, metadata: {name: alpha, uid: u}, status: {addresses: [{type: InternalIP, address: 10.0.0.1}, {type: InternalIP, address: "fd00::1"}], conditions: [{type: Ready, status: "True"}]}}
- {kind: Node, metadata: {name: beta, uid: u}, status: {addresses: [{type: InternalIP, address: 10.0.0.2}], conditions: [{type: Ready, status: 'True'}]}}
- {kind: IngressClass, metadata: {name: public, uid: u}, spec: {controller: traefik.io/ingress-controller}}
- kind: Service
  metadata: {name: gate, namespace: edge, uid: u}
  spec:
    type: NodePort
    selector: {run: gate}
    ports: [{name: web, port: 80, targetPort: 8000, nodePort: 31080}, {name: secure, port: 443, targetPort: 8443, nodePort: 31443}]
- kind: Pod
  metadata: {name: gate-1, namespace: edge, uid: u, labels: {run: gate}}
  spec:
    nodeName: beta
    serviceAccountName: gate
    containers:
    - name: gate
      image: mirror.test/library/traefik:v3.3.0
      args: [--entrypoints.web.address=:8000, --entrypoints.secure.address=:8443, --entrypoints.secure.http.tls, --providers.kubernetesingress]
  status: {phase: Running, podIP: 10.1.2.1, conditions: [{type: Ready, status: "True"}]}
- kind: Ingress
  metadata: {name: site, namespace: blog, uid: u, annotations: {}}
  spec:
    ingressClassName: public
    rules: [{host: blog.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: posts, port: {number: 80}}}}]}}]
- kind: Service
  metadata: {name: posts, namespace: blog, uid: u}
  spec: {selector: {app: posts}, ports: [{name: http, port: 80, targetPort: 3000}]}
- kind: Deployment
  metadata: {name: posts, namespace: blog, uid: u}
  spec: {replicas: 1, template: {metadata: {labels: {app: posts}}, spec: {containers: [{name: app, image: posts, ports: [{containerPort: 3000}]}]}}}
- kind: Pod
  metadata: {name: posts-1, namespace: blog, uid: u, labels: {app: posts, pod-template-hash: h}, ownerReferences: [{kind: ReplicaSet, name: posts-h, controller: true}]}
  spec: {nodeName: alpha, containers: [{name: app, image: posts, ports: [{containerPort: 3000}]}]}
  status: {phase: Running, podIP: 10.1.1.1, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true}]}
