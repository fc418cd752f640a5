# shellcheck shell=bash
# What init and join share. Sent ahead of either.
declare -g STATE NODE_NAME OWES_HOOK KNOWS_NETWORK
declare -ga NETWORK_CONFIGS

# Files that hold a token live in memory, and only as long as the step.
private=/run/k8s-cluster.private
rm -rf "$private"
install -d -m 700 "$private"
trap 'rm -rf "$private"' EXIT

# Leaves the host as kubeadm wants it, and loses nothing that the user put there.
clear_the_way() {
  local file copy folder
  mkdir -p "$STATE"
  if [[ $(node_state) != fresh ]] || was_making_ca; then
    progress "clear what an earlier cluster or attempt left"
    if [[ ! -e $STATE/own-files.tar && -s $STATE/own-files ]]; then
      (umask 077 && tar -cf "$STATE/own-files.part" -P --ignore-failed-read --null -T "$STATE/own-files")
      sync -d "$STATE/own-files.part" && mv "$STATE/own-files.part" "$STATE/own-files.tar"
    fi
    set_node_aside
    progress "run kubeadm $1"
  else
    # A `kubeadm reset` by hand leaves these.
    for file in "${NETWORK_CONFIGS[@]}"; do
      if [[ -e $file && -d /var/lib/cni ]]; then remove_pod_network; fi
    done
    remove_address_leases
    rm -rf /var/log/pods/kube-system_*
  fi
  if [[ -e $STATE/own-files.tar ]]; then tar -xpPf "$STATE/own-files.tar" && rm "$STATE/own-files.tar"; fi
  # containerd would give the first pods addresses from these, before the pod network is there.
  for file in /etc/cni/net.d/*; do
    if [[ $file == *@(podman|nerdctl)*.@(conf|conflist|json) ]]; then
      mv "$file" "$file.k8s-cluster-off"
      warn "renamed $file, which pods would have used; reset puts it back"
    elif [[ -n $KNOWS_NETWORK && $file == *.@(conf|conflist|json) && $file != *multus* ]]; then
      copy=$(backup_path "$file")
      mv "$file" "$copy"
      warn "moved $file, which pods would have used, to $copy"
    fi
  done
  # Such as a CA or static pods of the user's own, which must outlive a failed attempt.
  for folder in /etc/kubernetes/{pki,manifests} /var/lib/kubelet /etc/cni/net.d; do
    [[ ! -d $folder ]] || find "$folder/" -xdev ! -type d -print0
  done >"$STATE/own-files"
  sync -d "$STATE/own-files"
}

# The marker is empty until init has made the CA, which must not pass for one that the user supplied.
was_making_ca() { [[ -e $STATE/initialising && ! -s $STATE/initialising ]]; }

# Whether an init that has left its marker got far enough for its cluster to be used. Only the disk can say:
# an API server that does not answer may just be starting. `own-files` is renamed once kubeadm has finished.
has_made_a_cluster() {
  [[ -s $STATE/initialising && ! -e $STATE/resetting && ! -e $STATE/joining ]] || return 1
  [[ ! -e $STATE/own-files ]] || may_have_been_used ''
}

require_no_foreign_etcd() {
  ! has_foreign_etcd_data || fail "/var/lib/etcd/member holds the data of an etcd that kubeadm did not set up" \
    "stop that etcd, and move the folder elsewhere"
}

# Whether a request for this kubelet's certificate has waited for 30 s, by the API server's clock.
# The kubelet's own credentials may list the requests.
is_left_unsigned() {
  local bootstrap=/etc/kubernetes/bootstrap-kubelet.conf user
  [[ -e $bootstrap && ! -e /var/lib/kubelet/pki/kubelet-client-current.pem ]] || return 1
  (($(date +%s) - $(stat -c %Y $bootstrap) >= 30)) || return 1
  [[ $(<$bootstrap) =~ token:\ ([a-z0-9]{6})\. ]] || return 1
  user=system:bootstrap:${BASH_REMATCH[1]}
  within 5 kubectl --kubeconfig $bootstrap get csr --no-headers 2>/dev/null |
    awk -v user="$user" '$4 == user && $2 !~ /^[12]?[0-9]s$/ && $NF ~ /^(Pending|Approved)$/ { found = 1 } END { exit !found }'
}

hopeless() {
  local component
  if is_left_unsigned; then echo "the kubelet has waited 30 s for its certificate" && return; fi
  if kubelet_is_crashing; then echo "the kubelet keeps crashing" && return; fi
  if runtime_is_failing; then echo "containerd cannot start a pod" && return; fi
  for component in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    if keeps_crashing "$component" 0; then echo "$component keeps crashing" && return; fi
  done
}

# Runs kubeadm, and stops it once its four-minute waits can no longer end well.
supervised_kubeadm() {
  local kubeadm
  set_marker node-name "$NODE_NAME"
  [[ -z $OWES_HOOK ]] || set_marker after-join
  clear_marker after-reset
  clear_marker former-node
  clear_marker unfinished-remove-node
  clear_marker unfinished-reset
  write_files
  systemctl stop kubelet
  clear_marker restart-kubelet
  # Any old etcd data has been dealt with. kubeadm would also object to the lost+found of a disk that is mounted there.
  kubeadm "$@" --ignore-preflight-errors DirAvailable--var-lib-etcd &
  kubeadm=$!
  while sleep 2; do
    reason=$(hopeless)
    if [[ -n $reason ]]; then frame fail "$reason" && kill "$kubeadm"; fi
  done 9>&- &
  wait "$kubeadm" 2>/dev/null || fail "kubeadm $1 failed"
  find /etc/kubernetes /var/lib/kubelet -maxdepth 3 -name pods -prune -o \( -type f -o -type d \) -exec sync -d {} + ||
    true # a file may vanish meanwhile
  mv "$STATE/own-files" "$STATE/own-files.found"
  value kubelet-started "$(kubelet_started)"
}
