# shellcheck shell=bash
# Makes this host a master. It looks again first, since another run may have done so.
declare -g STATE CONFIG TOKEN_ID RECORD private
declare -ga LAST_OBJECTS

if [[ $(node_state) == master ]]; then
  value overtaken yes
  exit 0
fi
require_no_foreign_etcd
[[ $(node_state) != worker ]] || fail "the host has become a worker of some cluster meanwhile"

# With the last things that kubeadm makes in place, the cluster may be in use.
if [[ -e $STATE/initialising && ! -e $STATE/resetting ]] &&
  KUBECTL_SECONDS=5 admin -n kube-system get "${LAST_OBJECTS[@]}" >/dev/null 2>&1; then
  echo "kubeadm init had already finished"
else
  clear_the_way init
  printf '%s' "$CONFIG" >"$private/init.yaml"
  # The CA comes first, so that the marker can say which attempt it is about.
  if ! kubeadm init phase certs ca --config "$private/init.yaml"; then
    fail "kubeadm cannot make the cluster's CA" "fix --kubeadm-config, or the CA in /etc/kubernetes/pki"
  fi
  sync /etc/kubernetes/pki/ca.*
  set_marker initialising "$(</etc/kubernetes/pki/ca.crt)"
  supervised_kubeadm init --config "$private/init.yaml" --skip-token-print
fi
admin_change -n kube-system delete secret --ignore-not-found --wait=false "bootstrap-token-$TOKEN_ID" &
# The server validates it; kubectl would first have a new API server work out its whole schema.
printf '%s' "$RECORD" | admin_change apply --server-side --validate=false -f - || fail "the cluster's record cannot be saved"
wait $! || fail "the token that kubeadm made cannot be deleted"
clear_marker initialising
