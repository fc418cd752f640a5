# shellcheck shell=bash
# One kubectl call on this host. What it reads from stdin never touches the disk.
declare -g INPUT ATTEMPTS
# shellcheck disable=SC2034 # `admin` reads these
declare -g IDENTITY KUBECTL_SECONDS
declare -ga ARGUMENTS

call() { printf '%s' "$INPUT" | admin "${ARGUMENTS[@]}"; }

if [[ ${ARGUMENTS[0]} == @(get|logs|describe) || ${ARGUMENTS[*]} == *' --dry-run=server '* ]]; then
  result output patiently call || fail "kubectl ${ARGUMENTS[0]} failed"
  exit
fi
# A change is tried again: the API may be away briefly, or a new resource type not yet served.
for ((attempt = 1; attempt < ATTEMPTS; attempt++)); do
  if result output call; then exit; fi
  sleep 1
done
result output call || fail "kubectl ${ARGUMENTS[0]} failed"
