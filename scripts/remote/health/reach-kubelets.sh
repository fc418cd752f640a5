# shellcheck shell=bash
# Returns, under its node's name, the reason for each kubelet that the API server does not reach.
declare -ga NODES ADDRESSES PORTS

# A connection from the master costs far less than kubectl. If it fails, the API server may still have a tunnel.
reach() {
  local said
  if knock "$2" "$3" 2 2>/dev/null; then return; fi
  said=$(KUBECTL_SECONDS=3 admin get --raw "/api/v1/nodes/$1/proxy/healthz" 2>&1) || echo "$1 ${said:-no answer}"
}

failures=$(
  for index in "${!NODES[@]}"; do
    reach "${NODES[index]}" "${ADDRESSES[index]}" "${PORTS[index]}" &
    (((index + 1) % 32)) || wait
  done
  wait
)
while read -r node reason; do
  [[ -z $node ]] || value "$node" "$reason"
done <<<"$failures"
