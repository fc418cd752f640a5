# shellcheck shell=bash
# Makes this host a master. It looks again first, since another run may have done so.
declare -g STATE CONFIG TOKEN_ID RECORD private
declare -ga PATCHES LAST_OBJECTS FILE_PATHS FILE_TEXTS

if [[ $(node_state) == master ]]; then
  value overtaken yes
  exit 0
fi
require_no_foreign_etcd
[[ $(node_state) != worker ]] || fail "the host has become a worker of some cluster meanwhile"
[[ ! -e $STATE/unfinished-restore ]] || fail "its restore was not finished" "run the same \`k8s-cluster restore\` again"
discard="or, to discard this host's data, wipe it with: k8s-cluster reset"
[[ ! -e $STATE/joining || ! -e $STATE/initialising || -e $STATE/resetting ]] ||
  fail "the host was joining a cluster as a master, and may be a member of its etcd; nothing was changed" \
    "name that cluster's running masters with --master; $discard"

# The rest of the run would take its own settings for the cluster's. The release 421f52f kept no `initial-record`.
has_same_settings() {
  local index path
  [[ ! -e $STATE/initial-record || $(<"$STATE/initial-record") == "${RECORD%$'\n'}" ]] || return 1
  for index in "${!FILE_PATHS[@]}"; do
    path=${FILE_PATHS[index]}
    [[ ! -s $path || $(<"$path")$'\n' == "${FILE_TEXTS[index]}" ]] || return 1
  done
}

await_api_server() {
  local deadline=$((SECONDS + 240))
  progress "wait for the cluster that an earlier run made"
  systemctl start kubelet
  until KUBECTL_SECONDS=5 admin get --raw /readyz &>/dev/null; do
    if ((SECONDS > deadline)) || kubelet_is_crashing; then
      fail "an earlier run has made a cluster here, but its API server does not answer; nothing was changed" \
        "repair it, and run the same command again; $discard"
    fi
    sleep 1
  done
}

printf '%s' "$CONFIG" >"$private/init.yaml"
write_patches "$private/patches" "${PATCHES[@]}"
stored_record=''
if has_made_a_cluster; then
  has_same_settings || fail "an earlier run has made a cluster here with other settings; nothing was changed" \
    "run again with the settings in $STATE/initial-record and $STATE/applied; $discard"
  await_api_server
  # A cluster that has been in use may have added to its record.
  stored_record=$(patiently admin -n kube-system get configmap k8s-cluster --ignore-not-found -o name)
  if [[ ! -e $STATE/own-files ]] || patiently admin -n kube-system get "${LAST_OBJECTS[@]}" >/dev/null; then
    echo "kubeadm init had already finished"
  else
    # kubeadm uses the keys and the data that it finds.
    begin_cluster_copy
    finish_cluster_copy
    in_the_way=(Port-{6443,10250,10257,10259,2379,2380}
      FileAvailable--etc-kubernetes-manifests-{etcd,kube-{apiserver,controller-manager,scheduler}}.yaml)
    supervised_kubeadm init --config "$private/init.yaml" --skip-token-print "${in_the_way[@]/#/--ignore-preflight-errors=}"
  fi
else
  clear_the_way init
  set_marker initial-record "$RECORD"
  # The CA comes first, so that the marker can say which attempt it is about.
  set_marker initialising
  if ! kubeadm init phase certs ca --config "$private/init.yaml"; then
    clear_marker initialising
    fail "kubeadm cannot make the cluster's CA" "fix --kubeadm-config, or the CA in /etc/kubernetes/pki"
  fi
  sync -d /etc/kubernetes/pki/ca.*
  set_marker initialising "$(</etc/kubernetes/pki/ca.crt)"
  supervised_kubeadm init --config "$private/init.yaml" --skip-token-print
fi
admin_change -n kube-system delete secret --ignore-not-found --wait=false "bootstrap-token-$TOKEN_ID" &
if [[ -z $stored_record ]]; then
  # The server validates it; kubectl would first have a new API server work out its whole schema.
  printf '%s' "$RECORD" | admin_change apply --server-side --validate=false -f - || fail "the cluster's record cannot be saved"
fi
wait $! || fail "the token that kubeadm made cannot be deleted"
clear_marker initialising
clear_marker initial-record
