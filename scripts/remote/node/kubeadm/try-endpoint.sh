# shellcheck shell=bash
# Returns `trouble` unless SERVER leads this node to its own cluster, and else the `addresses` of its name.
declare -g SERVER PATIENCE

deadline=$((SECONDS + PATIENCE))
# Only this cluster's servers have a certificate of its CA, and each has this name, even before it has the endpoint's.
until said=$(IDENTITY=kubelet KUBECTL_SECONDS=5 admin --server "https://$SERVER" --tls-server-name kubernetes get --raw /version 2>&1) ||
  [[ $said == *'must be logged in'* ]]; do
  if ((SECONDS >= deadline)); then value trouble "${said##*$'\n'}" && exit 0; fi
  sleep 0.5
done
result addresses within 10 getent ahostsv4 "${SERVER%:*}" || true
