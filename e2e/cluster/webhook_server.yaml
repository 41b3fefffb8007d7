apiVersion: v1
kind: ConfigMap
metadata: {name: guard, namespace: shop}
data:
  allow: |
    #!/bin/sh
    uid=$(head -c "$CONTENT_LENGTH" | grep -o '"uid":"[^"]*"' | head -1)
    printf 'Content-Type: application/json\r\n\r\n'
    printf '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{%s,"allowed":true}}' "$uid"
  routes.yaml: |
    http:
      routers: {all: {rule: "PathPrefix(`/`)", service: script, tls: {}}}
      services: {script: {loadBalancer: {servers: [{url: "http://127.0.0.1:8080"}]}}}
    tls:
      stores: {default: {defaultCertificate: {certFile: /tls/tls.crt, keyFile: /tls/tls.key}}}
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: shop}
spec:
  selector: {app: guard}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: v1
kind: Pod
metadata: {name: guard, namespace: shop, labels: {app: guard}}
spec:
  nodeName: n2
  terminationGracePeriodSeconds: 1
  containers:
  - name: tls
    image: traefik:v3.7.1
    args: [--entryPoints.tls.address=:9443, --providers.file.filename=/www/cgi-bin/routes.yaml, --global.checknewversion=false]
    ports: [{containerPort: 9443}]
    readinessProbe: {httpGet: {scheme: HTTPS, port: 9443, path: /cgi-bin/allow}, periodSeconds: 1, failureThreshold: 30}
    volumeMounts: [{name: files, mountPath: /www/cgi-bin}, {name: tls, mountPath: /tls}]
  - name: script
    image: busybox:1.35
    command: [httpd, -f, -p, "127.0.0.1:8080", -h, /www]
    volumeMounts: [{name: files, mountPath: /www/cgi-bin}]
  volumes:
  - {name: files, configMap: {name: guard, defaultMode: 0755}}
  - {name: tls, secret: {secretName: guard}}
