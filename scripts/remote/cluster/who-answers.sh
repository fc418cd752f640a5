# shellcheck shell=bash
# Returns `who` is at a node's address: the `node` itself, `another` node, some `host`, `nobody`, or `unknown`.
declare -g NODE ADDRESS PORT

if ! said=$(knock "$ADDRESS" "$PORT" 2>&1); then
  if [[ $said == *refused* ]]; then value who host; else value who nobody; fi
  exit 0
fi

# A kubelet's certificate has its node's name, which shows even while the kubelet cannot reach its master.
# kubectl checks that name before the issuer, which for most kubelets is no known one.
if said=$(KUBECTL_SECONDS=10 admin --server "https://$ADDRESS:$PORT" --tls-server-name "$NODE" get --raw /healthz 2>&1); then
  value who node
elif [[ $said == *'certificate is valid for'* ]]; then
  value who another
elif [[ $said == *'signed by unknown authority'* ]]; then
  value who node
else
  printf '%s\n' "$said"
  value who unknown
fi
