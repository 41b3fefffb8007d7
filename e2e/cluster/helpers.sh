# What the scripts in ../faults may call. They run in this folder.
set -e

on() { ./rig on "$@"; }
k() { on n1 kubectl "$@"; }
on_switch() { ip netns exec "${RIG_NAME:-lasthop}-switch" "$@"; }

# roll NAMESPACE WORKLOAD waits for a rollout, and for the old pods to go.
roll() {
  k -n "$1" rollout status "$2" --timeout 60s
  while k -n "$1" get pods | grep -q Terminating; do sleep 0.3; done
}

# set_field NAMESPACE OBJECT POINTER JSON
set_field() { k -n "$1" patch "$2" --type json -p "[{\"op\": \"add\", \"path\": \"$3\", \"value\": $4}]"; }

# replace_web JSON-FIELDS changes the app's container, with no old pod left to serve.
replace_web() {
  k -n shop scale deploy web --replicas 0
  k -n shop wait --for delete pod -l app=web --timeout 60s
  k -n shop patch deploy web -p "{\"spec\": {\"replicas\": 1, \"template\": {\"spec\": {\"containers\": [{\"name\": \"web\", $1}]}}}}"
}

# restore puts back what workloads.yaml says.
restore() {
  k get ingressclass traefik || k apply -f workloads.yaml
  k create --dry-run=client -f workloads.yaml -o json |
    python3 -c 'import json, re, sys; print(*(o for o in re.split(r"(?m)^(?=\{)", sys.stdin.read()) if o and json.loads(o)["kind"] in sys.argv))' \
      Deployment Service Ingress ClusterRole | k replace -f -
  roll ingress deploy/traefik
  roll shop deploy/web
}

# spawn COMMAND… runs it on the client until unspawn.
spawn() { on client setsid -f sh -c 'echo $$ >/run/spawned.pid; exec "$@"' sh "$@" >/dev/null 2>&1; }
unspawn() { on client sh -c 'kill "$(cat /run/spawned.pid)"'; }

# certify HOST gives the Ingress a new self-signed certificate, which the client has as /run/tls.crt.
certify() {
  on client openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
    -addext "subjectAltName=DNS:$1" -keyout /run/tls.key -out /run/tls.crt
  on client kubectl -n shop create secret tls web-tls --cert /run/tls.crt --key /run/tls.key
  set_field shop ingress/web /spec/tls '[{"hosts": ["web.example.test"], "secretName": "web-tls"}]'
}

use_traefik_2() { k -n ingress set image deploy/traefik traefik=traefik:v2.11.2 && roll ingress deploy/traefik; }
allow_endpoints() { set_field default clusterrole/traefik /rules/0/resources/- '"endpoints"'; }

redirect_to_tls() {
  set_field ingress deploy/traefik /spec/template/spec/containers/0/args/- '"--entryPoints.web.http.redirections.entryPoint.to=:30443"'
  roll ingress deploy/traefik
  until on client curl -sIm2 http://web.example.test:30080/ | grep -qi ^location; do sleep 0.3; done
}

# between MATCH… drops packets on the network between the hosts, as a cloud's security group does, until unblock.
between() { on_switch nft "add table bridge cloud; add chain bridge cloud group {type filter hook forward priority 0;}; add rule bridge cloud group $* drop"; }
unblock() { on_switch nft delete table bridge cloud; }

# signal_proxy SIGNAL NODE
signal_proxy() { on "$2" sh -c "kill -$1 \$(pidof kube-proxy)"; }

# visitor NAMESPACE NODE JSON-FIELDS starts a pod to trace from.
visitor() {
  k -n "$1" run visitor --image busybox:1.35 --overrides "{\"spec\": {\"nodeName\": \"$2\", \"terminationGracePeriodSeconds\": 0 ${3:+, $3}}}" -- sleep 600
  k -n "$1" wait --for condition=Ready pod/visitor --timeout 60s
}

# edit_corefile SED-SCRIPT changes CoreDNS's configuration and replaces its pods, until restore_corefile.
edit_corefile() {
  on n1 sh -c 'kubectl -n kube-system get configmap coredns -o jsonpath={.data.Corefile} >/run/Corefile'
  load_corefile "$1"
}
load_corefile() {
  on n1 sh -c 'sed -e "s/lameduck 5s//" -e "$0" /run/Corefile | kubectl -n kube-system create configmap coredns --from-file Corefile=/dev/stdin --dry-run=client -o yaml | kubectl replace -f -' "$1"
  k -n kube-system delete pod -l k8s-app=kube-dns --now
}
restore_corefile() { load_corefile '' && roll kube-system deploy/coredns; }

move_flannel() {
  set_field kube-flannel ds/kube-flannel-ds /spec/template/spec/containers/0/args/- "\"--iface=$1\""
  k -n kube-flannel delete pod --all --now
  roll kube-flannel ds/kube-flannel-ds
}
