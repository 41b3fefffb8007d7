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

# add_api_server ENV-ITEMS runs a second API server on port 6444. Restarting the first would take minutes.
add_api_server() {
  on n1 sed -e 's/^  name: kube-apiserver$/&-second/; s/6443/6444/' \
    -e 's/^spec:$/&\n  nodeName: n1\n  terminationGracePeriodSeconds: 1/' \
    -e 's/^    - kube-apiserver$/&\n    - --endpoint-reconciler-type=none\n    - --feature-gates=APIServerIdentity=false/' \
    -e "/^    image: /i\\    env: [$1]" /etc/kubernetes/manifests/kube-apiserver.yaml | k create -f -
  until on_second get --raw /readyz; do sleep 0.5; done
}

on_second() { k --server https://10.129.254.11:6444 "$@"; }
