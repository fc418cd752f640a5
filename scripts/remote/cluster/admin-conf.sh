# shellcheck shell=bash
# Returns `admin`: the admin kubeconfig, which only a master has, and its own `api-server`.
# `moved` says that it may have a new address, and `unfinished` that it is in the middle of an operation.
declare -g STATE

[[ ! -e /etc/kubernetes/admin.conf ]] || result admin cat /etc/kubernetes/admin.conf
value api-server "$(own_api_server)"
for marker in "$STATE"/unfinished-*; do
  if [[ -e $marker ]]; then value unfinished yes; fi
done
address=$(master_address)
if [[ -e $STATE/readdressing || (-n $address && -z $(ip -o address show up to "$address")) ]]; then value moved yes; fi
