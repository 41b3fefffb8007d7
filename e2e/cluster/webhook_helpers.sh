# What ../faults/webhook.toml may call, beside helpers.sh.

# sign FILE NAME makes a self-signed certificate on the client, as /run/FILE.crt.
sign() {
  on client openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
    -addext "subjectAltName=DNS:$2" -keyout "/run/$1.key" -out "/run/$1.crt"
}

# serve_webhook [NAME] runs a webhook that allows everything. Traefik ends TLS for it, with a certificate for NAME.
serve_webhook() {
  sign guard "${1:-guard.shop.svc}"
  on client kubectl -n shop create secret tls guard --cert /run/guard.crt --key /run/guard.key
  k apply -f webhook_server.yaml
  k -n shop wait --for condition=Ready pod/guard --timeout 60s
}

# register_webhook FILE [LABEL] has it check the pods with one label, trusting /run/FILE.crt.
register_webhook() {
  k apply -f - <<END
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: pods.guard.test
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 1
  objectSelector: {matchLabels: {${2:-guarded: always}}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  clientConfig:
    service: {namespace: shop, name: guard, path: /cgi-bin/allow}
    caBundle: "$([[ -z $1 ]] || on client base64 -w0 "/run/$1.crt")"
END
}

remove_webhook() {
  k delete validatingwebhookconfiguration guard --ignore-not-found
  k -n shop delete secret/guard configmap/guard service/guard pod/guard --ignore-not-found
}

# restart_api_server SED-SCRIPT edits its manifest, and waits for the control plane to work again.
restart_api_server() {
  local hash='{.metadata.annotations.kubernetes\.io/config\.hash}' before now
  before=$(k -n kube-system get pod kube-apiserver-n1 -o "jsonpath=$hash")
  # The kubelet would take a temporary file in its folder for another pod.
  on n1 sh -c 'sed "$1" "$2" >/etc/kubernetes/edited && mv /etc/kubernetes/edited "$2"' sh "$1" /etc/kubernetes/manifests/kube-apiserver.yaml
  until now=$(k --request-timeout 2s -n kube-system get pod kube-apiserver-n1 -o "jsonpath=$hash") && [[ $now != "$before" ]]; do sleep 0.5; done
  k -n kube-system wait --for condition=Ready pod -l tier=control-plane --timeout 90s
}
