# shellcheck shell=bash
# Waits until the peers service has let the other nodes in.

deadline=$((SECONDS + 240))
until [[ -e /run/k8s-cluster-peers/listed ]]; do
  said=$(journalctl -q -b -u k8s-cluster-peers --since -20s -n 5 -o cat)
  if [[ $said == *Forbidden* ]] || ((SECONDS > deadline)); then
    echo "$said"
    fail "it cannot list the cluster's nodes, so its firewall or its balancer cannot follow them" \
      "run \`k8s-cluster token\` again, which allows nodes to do that"
  fi
  sleep 0.5
done
