# shellcheck shell=bash
# Returns, under its node's name, the configuration that each kubelet is really using. One that does not say is left out.
declare -ga NODES

answers=$(mktemp -d /run/k8s-cluster.configz.XXXXXX)
trap 'rm -rf "$answers"' EXIT
for index in "${!NODES[@]}"; do
  KUBECTL_SECONDS=5 admin get --raw "/api/v1/nodes/${NODES[index]}/proxy/configz" >"$answers/$index" &
  (((index + 1) % 16)) || wait
done
wait
for index in "${!NODES[@]}"; do
  [[ ! -s $answers/$index ]] || value "${NODES[index]}" "$(<"$answers/$index")"
done
