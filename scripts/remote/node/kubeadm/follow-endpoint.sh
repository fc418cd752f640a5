# shellcheck shell=bash
# Points the node's kubeconfigs at SERVER. The kubelet restarts for that, and its containers go on.
declare -g STATE SERVER NODE_NAME ANNOTATION

etc=/etc/kubernetes
own=$(own_api_server)

server_in() { [[ ! -f $1 ]] || sed -nE 's#^ *server: https://##p' "$1"; }

# Whether the file leads neither to SERVER nor to this master's own API server.
is_astray() { [[ $(server_in "$1") != @(''|"$SERVER"|"$own") ]]; }

point() {
  [[ $(server_in "$1") != @(''|"$SERVER") ]] || return 0
  echo "$1 led to $(server_in "$1")"
  sed -i --follow-symlinks -E "s#^( *server: https://).*#\\1$SERVER#" "$1"
  sync -d "$1"
}

as_node() { IDENTITY=kubelet admin --server "https://$SERVER" "$@"; }

ready_pods() {
  as_node get pods --all-namespaces --field-selector "spec.nodeName=$NODE_NAME" \
    -o jsonpath='{range .items[*]}{.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}' | grep -c True || true
}

# Before Kubernetes 1.35, a new kubelet takes its pods out of their Services until it has probed them.
# The next node waits for that, since it may have their only other replica.
restart_kubelet() {
  local before deadline=$((SECONDS + 40))
  before=$(ready_pods)
  systemctl restart kubelet
  ((before > 0)) || return 0
  until [[ $(http_get 10248 /healthz) == *' 200 '* ]] || ((SECONDS > deadline)); do sleep 0.2; done
  sleep 2
  until (($(ready_pods) >= before || SECONDS > deadline)); do sleep 0.5; done
}

if is_astray $etc/kubelet.conf; then
  set_marker restart-kubelet
  point $etc/kubelet.conf
fi
if [[ -e $STATE/restart-kubelet ]]; then
  restart_kubelet
  clear_marker restart-kubelet
fi
# Old versions of kubeadm gave these two the endpoint. Each starts again by itself once the former one is gone.
for file in "$etc"/{controller-manager,scheduler}.conf; do
  if is_astray "$file"; then point "$file"; fi
done
as_node annotate node "$NODE_NAME" --overwrite "$ANNOTATION=$SERVER" || true # its Node may have been deleted
point $etc/super-admin.conf
point $etc/admin.conf
value kubelet-started "$(kubelet_started)"
