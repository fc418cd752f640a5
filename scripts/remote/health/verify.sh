# shellcheck shell=bash
# Tries each link from each node's test pods. For every pod it returns its first broken link, or nothing.
declare -g NAMESPACE SERVICE_ADDRESS NODE_PORT
# Without NODE_PORT, the cluster has refused the pods on the hosts' network.
declare -ga PODS PEER_ADDRESSES PEER_NODE_ADDRESSES

# A new Service takes a few seconds to reach every node, so each link gets some time.
# wget keeps its own time limit: `timeout` sends a signal, which AppArmor can deny in an exec'd process.
# shellcheck disable=SC2016
functions='
exec 2>/dev/null
fetch() { wget -T 3 -qO- "http://$1/name" 2>&1; }
# A NodePort picks any pod, so one answer could have come from the only one that it reaches.
fetch_often() { for _ in 1 2 3 4 5 6 7 8; do page=$(fetch "$1") || { echo "$page"; return 1; }; done; }
# A closed port answers too, with a refusal.
knock() { page=$(wget -T 1 -qO- "http://$1:9/" 2>&1) || case $page in *refused*) ;; *) echo "$1: $page"; return 1 ;; esac; }
try() {
  end=$(($(date +%s) + 12))
  until said=$("$2" "$3"); do
    [ "$(date +%s)" -lt "$end" ] || { echo "$1 ${said:-no answer}"; exit 0; }
    sleep 0.3
  done
}'
# shellcheck disable=SC2016
in_pod='try pod fetch "$1:8080"; try service fetch "$2:8080"; try dns fetch "$3:8080"'
# It ends by naming a neighbour that answers the host: its gateway or a name server. No other address is contacted.
# shellcheck disable=SC2016
on_host='try host fetch "$1:8080"; try host-service fetch "$2:8080"; try node-port fetch_often "$3"
for address in $(ip route | sed -n "s/^default via \([0-9.]*\).*/\1/p") \
  $(sed -n "s/^nameserver  *\([0-9.]*\)$/\1/p" /etc/resolv.conf | grep -v "^127\."); do
  if knock "$address" >/dev/null; then echo "neighbour $address"; break; fi
done'

# run_in POD SCRIPT ARGUMENT...: prints the broken link, if there is one.
# kubectl's own messages count only if it fails. It may log a line or pass on a warning, and still work.
run_in() {
  local said errors=$answers/$1.errors
  if ! said=$(KUBECTL_SECONDS=60 admin -n "$NAMESPACE" exec "$1" -- sh -c "$functions"$'\n'"$2" sh "${@:3}" 2>"$errors"); then
    said=$(<"$errors")
    said="exec ${said:-no answer}"
  fi
  echo "$said"
}

# try_links POD PEER-ADDRESS PEER-NODE-ADDRESS
try_links() {
  local said
  if ! said=$(admin -n "$NAMESPACE" logs "$1" 2>&1) || [[ $said != *serving* ]]; then
    echo "logs ${said:-the log is empty}" && return
  fi
  said=$(run_in "$1" "$in_pod" "$2" "$SERVICE_ADDRESS" "verify.$NAMESPACE.svc")
  [[ -z $said ]] || { echo "$said" && return; }
  if ! said=$(KUBECTL_SECONDS=12 admin get --raw "/api/v1/namespaces/$NAMESPACE/pods/$1:8080/proxy/name" 2>&1); then
    echo "api ${said:-no answer}" && return
  fi
  [[ -n $NODE_PORT ]] || return 0
  said=$(run_in "$1-host" "$on_host" "$2" "$SERVICE_ADDRESS" "$3:$NODE_PORT")
  case $said in
    '') echo "untried outside" ;;
    neighbour\ *) run_in "$1" "try outside knock ${said#* }" ;;
    *) echo "$said" ;;
  esac
}

# After a reboot, the controller manager waits some 20 s for its old lease. No node is to blame for that.
deadline=$((SECONDS + 60))
until [[ -n $(admin -n "$NAMESPACE" get endpointslices -o 'jsonpath={.items[*].endpoints[*].addresses[*]}') ]]; do
  ((SECONDS < deadline)) || fail "the test Service gets no endpoints" "see the log of kube-controller-manager"
  sleep 1
done

answers=$(mktemp -d /run/k8s-cluster.verify.XXXXXX)
trap 'rm -rf "$answers"' EXIT
for index in "${!PODS[@]}"; do
  try_links "${PODS[index]}" "${PEER_ADDRESSES[index]}" "${PEER_NODE_ADDRESSES[index]}" >"$answers/$index" &
done
wait
for index in "${!PODS[@]}"; do value "${PODS[index]}" "$(<"$answers/$index")"; done
