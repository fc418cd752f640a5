# shellcheck shell=bash
# The control plane's processes on this master. Sent ahead of the steps that look at them.

is_healthy() {
  local -a probe=(--insecure-skip-tls-verify get --raw /healthz)
  case $1 in
    etcd) [[ $(http_get 2381 /health) == *'"true"'* ]] && KUBECTL_SECONDS=3 admin get --raw /readyz ;;
    kube-apiserver) KUBECTL_SECONDS=3 admin get --raw /readyz ;;
    kube-controller-manager) KUBECTL_SECONDS=3 admin --server https://127.0.0.1:10257 "${probe[@]}" ;;
    kube-scheduler) KUBECTL_SECONDS=3 admin --server https://127.0.0.1:10259 "${probe[@]}" ;;
  esac >/dev/null 2>&1
}

# Its arguments tell the cluster's own component from a pod's program of the same name.
pid_of() {
  local name
  while read -r name; do
    if grep -qsa /etc/kubernetes/ "${name%comm}cmdline"; then echo "${name//[!0-9]/}" && return; fi
  done <<<"$(grep -lsx "${1:0:15}" /proc/[0-9]*/comm)"
  return 1
}

# The host has no etcdctl, but etcd's container has, with the certificates and the data folder.
etcdctl() {
  local pid pki=/etc/kubernetes/pki/etcd
  pid=$(pid_of etcd) || { echo "etcd is not running" >&2 && return 1; }
  nsenter --target "$pid" --mount etcdctl --endpoints https://127.0.0.1:2379 \
    --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key "$@"
}

# The kubelet starts it again, unless that is stopped.
stop_component() {
  local pid deadline=$((SECONDS + 5))
  pid=$(pid_of "$1") && kill "$pid" || return 0
  while [[ -d /proc/$pid ]]; do
    ((SECONDS < deadline)) || kill -KILL "$pid" || true
    sleep 0.1
  done
}
