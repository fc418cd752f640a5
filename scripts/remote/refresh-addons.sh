# shellcheck shell=bash
# After a restore, kube-proxy and CoreDNS would serve what they remember for up to a minute.
export KUBECTL_SECONDS=280

system() { admin -n kube-system "$@"; }
exists() { [[ -n $(system get --ignore-not-found -o name "$1") ]]; }

# Its rules stay while it is away, so all nodes can go at once.
if exists daemonset/kube-proxy; then
  system delete pods --selector k8s-app=kube-proxy
  system rollout status daemonset/kube-proxy
fi
if exists deployment/coredns; then
  system rollout restart deployment/coredns
  system rollout status deployment/coredns
fi
