# What ../faults/helm.toml may call, beside helpers.sh.

# install_chart RELEASE FLAG… plants a value that no report or bundle may hold.
install_chart() { on client env "HELM_DRIVER=${HELM_DRIVER:-secret}" helm -n shop install "$1" ./chart --set password=planted-7391 "${@:2}"; }

# fail_chart RELEASE FLAG… is an install that must fail. Its hook runs on, so Helm need not wait long.
fail_chart() { if install_chart "$@" --timeout 2s; then return 1; fi; }

remove_chart() {
  on client env "HELM_DRIVER=${HELM_DRIVER:-secret}" helm -n shop uninstall "$1"
  k -n shop delete job "$1-check" --ignore-not-found
}

# await TEXT KUBECTL-ARGUMENT… waits until kubectl prints the text.
await() { until k -n shop "${@:2}" | grep -q "$1"; do sleep 0.3; done; }
