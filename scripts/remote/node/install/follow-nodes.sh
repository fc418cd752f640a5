# shellcheck shell=bash
# The peers service. It follows the cluster's Nodes with the kubelet's credentials, and changes nothing while it cannot.
declare -g NODE_NAME FIREWALL
set -euo pipefail
# bash runs a trap between commands, so a stop never cuts a change to the firewall short.
trap exit TERM

kubeconfig=/etc/kubernetes/kubelet.conf
get_nodes=(kubectl --kubeconfig "$kubeconfig" --cache-dir /run/k8s-cluster-peers/cache get nodes)
# Only a firewall needs to know of the workers.
[[ -n $FIREWALL ]] || get_nodes+=(--selector node-role.kubernetes.io/control-plane)
# A Node as one line: NAME|master|ADDRESSES|ADDRESSES OF A MASTER THAT IS JOINING
# shellcheck disable=SC2016
template='{{.metadata.name}}|
  {{- range $key, $_ := .metadata.labels}}{{if eq $key "node-role.kubernetes.io/control-plane"}}master{{end}}{{end}}|
  {{- range .status.addresses}}{{if eq .type "InternalIP"}}{{.address}},{{end}}{{end}}
  {{- range $key, $text := .metadata.annotations}}{{if eq $key "k8s-cluster/other-addresses"}}{{$text}}{{end}}{{end}}|
  {{- range $key, $text := .metadata.annotations}}{{if eq $key "k8s-cluster/joining-master"}}{{$text}}{{end}}{{end}}
  {{- "\n"}}'

# Prints the balancer's present masters if the Nodes show none of them. One of those has just answered, so its Node
# still has an earlier address.
unless_among() {
  local address present
  present=$(awk '$1 == "server" { printf ",%s", $2 }' /etc/k8s-cluster/balancer.cfg 2>/dev/null) || return 0
  for address in ${present//,/ }; do [[ $1, != *,$address,* ]] || return 0; done
  echo "$present"
}

apply_list() {
  local name role addresses joining nodes='' masters='' api_servers=''
  while IFS='|' read -r name role addresses joining; do
    # The first IPv4 address is the Node's own.
    if [[ $role == master && ,$addresses =~ ,([0-9.]+), ]]; then api_servers+=,${BASH_REMATCH[1]}; fi
    [[ $name != "$NODE_NAME" ]] || addresses=''
    nodes+=,$addresses
    if [[ $role == master ]]; then nodes+=,$joining masters+=,$addresses,$joining; fi
  done <<<"$1"
  set_api_servers "$api_servers$(unless_among "$api_servers")"
  set_peers "$nodes" "$masters"
  touch /run/k8s-cluster-peers/listed
}

# A watch does not say when it has shown every Node. So its events only prompt a whole list, if they bring news.
follow() {
  local credentials event node status list=''
  credentials=$(cksum <"$kubeconfig")
  # The file changes with the endpoint, and a connection to the old address could hang for long.
  while [[ -e $kubeconfig && $(cksum <"$kubeconfig") == "$credentials" ]]; do
    status=0
    read -r -t 5 -u "$1" event node || status=$?
    if ((status > 128)); then continue; fi
    ((status == 0)) || return 0
    if [[ $event == DELETED || $'\n'$list$'\n' != *$'\n'"$node"$'\n'* ]]; then
      list=$(timeout 30 "${get_nodes[@]}" -o go-template="{{range .items}}$template{{end}}") || return 0
      apply_list "$list"
    fi
  done
}

while true; do
  # A host that is being taken from another cluster has that cluster's credentials until it is wiped.
  if [[ -s $kubeconfig ]] && ! cksum <"$kubeconfig" | cmp -s - /run/k8s-cluster.foreign-kubeconfig; then
    exec {events}< <(exec "${get_nodes[@]}" --watch --output-watch-events \
      -o go-template="{{.type}} {{with .object}}$template{{end}}")
    watch=$!
    follow "$events"
    kill "$watch" 2>/dev/null || true
    exec {events}<&-
    sleep 4
  fi
  sleep 1
done
