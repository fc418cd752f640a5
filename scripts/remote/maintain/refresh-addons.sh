# shellcheck shell=bash
# After a restore, kube-proxy and CoreDNS would serve what they remember for up to a minute.
declare -ga ABSENT_NODES
export KUBECTL_SECONDS=280

system() { admin -n kube-system "$@"; }
exists() { [[ -n $(system get --ignore-not-found -o name "$1") ]]; }

if exists deployment/coredns; then
  has_dns=yes
  system rollout restart deployment/coredns
fi
# kube-proxy's rules stay while it is away, so all nodes can go at once.
if exists daemonset/kube-proxy; then
  # A pod on an absent node would never go.
  present=metadata.namespace=kube-system
  for node in "${ABSENT_NODES[@]}"; do present+=,spec.nodeName!=$node; done
  system delete pods --selector k8s-app=kube-proxy --field-selector "$present" || {
    system get pods --selector k8s-app=kube-proxy -o wide
    fail "an old pod of kube-proxy does not end" "restart the kubelet on its node, then run the same command again"
  }
  ((${#ABSENT_NODES[@]})) || system rollout status daemonset/kube-proxy
fi
[[ -z ${has_dns:-} ]] || system rollout status deployment/coredns
