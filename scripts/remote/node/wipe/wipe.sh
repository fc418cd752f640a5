# shellcheck shell=bash
# Takes a node back to a prepared host. Sent ahead of reset, init and join.
declare -g STATE new_copy
# What any pod network may have left. Each network lists its own in src/network.
declare -ga NETWORK_LINKS NETWORK_MOUNTS NETWORK_PATHS NETWORK_CHAINS ROUTE_PROTOCOLS
declare -ga IP_SETS NFT_TABLES TC_PROGRAMS BPF_PINS

# The whole names of what kube-proxy, the kubelet and the CNI plugins make. A user's names may start in the same way.
KUBERNETES_CHAINS=(
  'KUBE-(SERVICES|EXTERNAL-SERVICES|NODEPORTS|NODE-PORT|LOAD-BALANCER|POSTROUTING|FORWARD|MARK-(MASQ|DROP))'
  'KUBE-((PROXY-|SOURCE-RANGES-)?FIREWALL|(PROXY|KUBELET)-CANARY|IPTABLES-HINT|IPVS-(OUT-)?FILTER)'
  "KUBE-(SVC|SVL|SEP|EXT|FW|XLB)-$(printf '[A-Z2-7]%.0s' {1..16})"
)
CNI_CHAINS=('CNI-(FORWARD|HOSTPORT-(DNAT|SNAT|SETMARK|MASQ)|(DN-|SN-)?[0-9a-f]+)')
KUBERNETES_IP_SETS='KUBE-(6-)?(LOOP-BACK|CLUSTER-IP|EXTERNAL-IP|LOAD-BALANCER|NODE-PORT|HEALTH-CHECK-NODE-PORT|IPVS-IPS)'
# The kernel cuts a set's name off at 31 characters.
KUBERNETES_IP_SETS+='(-(LOCAL|FW|SOURCE|IP|CIDR?|TCP|UDP|SCTP|HASH?))*'

# Mount points strictly below a folder, deepest first.
mounts_below() {
  local point real
  real=$(realpath -m "$1")
  while read -r _ _ _ _ point _; do
    if [[ $point == "$real"/* ]]; then printf '%b\n' "${point//\\/\\0}"; fi
  done </proc/self/mountinfo | sort -r
}

refuse_mounts_below() {
  local left
  left=$(mounts_below "$1")
  [[ -z $left ]] || fail "${left%%$'\n'*} is still mounted; nothing below it was deleted" \
    "end what uses it (fuser -vm), unmount it, then run the same command again"
}

empty_folder() {
  refuse_mounts_below "$1"
  [[ ! -d $1 ]] || find "$1/" -xdev -mindepth 1 -delete
}

# A folder that is a link or a disk of its own is only emptied.
remove_path() {
  if [[ -d $1 ]]; then
    empty_folder "$1"
    rmdir "$1" 2>/dev/null || true
  else
    rm -f "$1"
  fi
}

# Joins regular expressions into one that matches any of them.
any_of() {
  local IFS='|'
  echo "($*)"
}

unmount_volumes() {
  local point
  while IFS= read -r point; do
    [[ -z $point ]] || within 20 umount "$point" || true
  done <<<"$(mounts_below /var/lib/kubelet)"
  refuse_mounts_below /var/lib/kubelet
}

# Ends a container's processes, if it has any.
end_task() {
  local tasks
  # runc alone may kill nothing. It finds the processes of a pod with hostPID by their `devices` cgroup, and on
  # cgroup v1 systemd sometimes moves them out of that one.
  systemctl kill --signal KILL "cri-containerd-$1.scope" 2>/dev/null || true # most have ended
  if quick_ctr tasks delete --force "$1" 2>/dev/null; then return; fi
  tasks=$(quick_ctr tasks ls -q)
  ! grep -qxF "$1" <<<"$tasks" || fail "the container $1 does not end" "reboot the host, then run the same command again"
}

# A pod's sandbox names its network namespace, which tells it from those of other programs.
remove_network_namespace() {
  local about path
  about=$(quick_ctr containers info --spec "$1")
  [[ $about =~ \"path\":\ *\"(/var)?(/run/netns/cni-[0-9a-f-]+)\" ]] || return 0
  path=${BASH_REMATCH[2]}
  while mountpoint -q "$path"; do umount --lazy "$path"; done
  rm -f "$path"
}

remove_containers() {
  local id left
  has ctr || return 0
  if ! systemctl -q start containerd; then
    # Containers outlive containerd, and etcd's would go on writing.
    ! grep -qszx k8s.io /proc/[0-9]*/cmdline || fail "containerd does not start, so the node's pods cannot be ended" \
      "repair containerd or reboot the host, then run the same command again"
    return 0
  fi
  if has kubeadm; then within 60 kubeadm reset phase cleanup-node --cri-socket unix:///run/containerd/containerd.sock || true; fi
  # A pod whose network plugin needs the API server is left behind by kubeadm.
  left=$(quick_ctr containers ls -q)
  [[ -n $left ]] || return 0
  for id in $left; do
    end_task "$id"
    remove_network_namespace "$id"
    quick_ctr containers delete "$id" || true # its files may be gone already
    quick_ctr sandboxes remove --force "$id" 2>/dev/null || true # most containers are no sandbox
  done
  systemctl restart containerd
  left=$(quick_ctr containers ls -q)
  [[ -z $left ]] || fail "containerd does not delete the container ${left%%$'\n'*}" \
    "reboot the host, then run the same command again"
}

# Deletes the chains of Kubernetes and its networks, and the jumps to them. No other rule is rewritten.
remove_packet_rules() {
  local tool ours
  ours=$(any_of "${NETWORK_CHAINS[@]}" "${KUBERNETES_CHAINS[@]/%/$}")
  has podman || has nerdctl || ours+="|$(any_of "${CNI_CHAINS[@]}")\$"
  for tool in ip{,6}tables{,-nft,-legacy}; do
    has "$tool-save" || continue
    "$tool-save" 2>/dev/null | awk -v ours="^($ours)" '
      /^\*/ { print; chains = "" }
      /^:/ && substr($1, 2) ~ ours { print $1, "- [0:0]"; chains = chains "-X " substr($1, 2) "\n" }
      /^-A/ && $2 !~ ours && (($(NF - 1) ~ /^-[jg]$/ && $NF ~ ours) || /--comment "?cali:/) { sub(/^-A/, "-D"); print }
      /^COMMIT/ { printf "%s", chains; print }' | "$tool-restore" --noflush ||
      warn "some of Kubernetes' $tool rules are left; a reboot clears them"
  done
}

# Runs ipset or nft. Many hosts have neither, but kube-proxy's image has both.
packet_tool() {
  local image
  if has "$1"; then
    "$@"
  else
    has ctr && image=$(within 10 ctr -n k8s.io images ls -q | grep -F kube-proxy:) || return
    within 20 ctr -n k8s.io run --rm --net-host --cap-add CAP_NET_ADMIN \
      "${image%%$'\n'*}" "k8s-cluster-wipe-$$-$RANDOM" "$@"
  fi </dev/null
}

remove_nft_tables() {
  local tables family name
  tables=$(packet_tool nft list tables 2>/dev/null) || return 0
  while read -r _ family name; do
    [[ $name =~ ^$(any_of "${NFT_TABLES[@]}" kube-proxy)$ ]] || continue
    packet_tool nft delete table "$family" "$name" || warn "the nftables table $name is left; a reboot clears it"
  done <<<"$tables"
}

remove_ip_sets() {
  local sets name
  sets=$(packet_tool ipset list -name 2>/dev/null) || return 0
  while read -r name; do
    [[ $name =~ ^$(any_of "${IP_SETS[@]}" "$KUBERNETES_IP_SETS\$") ]] || continue
    if packet_tool ipset destroy "$name" 2>/dev/null; then continue; fi
    # The kernel releases a set shortly after the last rule that used it has gone.
    sleep 1
    packet_tool ipset destroy "$name" || warn "the IP set $name is left; a reboot clears it"
  done <<<"$sets"
}

remove_links() {
  local link ours
  ours=$(any_of "${NETWORK_LINKS[@]}" kube-ipvs0)
  for link in /sys/class/net/*; do
    [[ ${link##*/} =~ ^$ours$ && -e $link ]] || continue
    # One end of a pair may go by itself meanwhile, with its pod.
    ip link delete "${link##*/}" || [[ ! -e $link ]]
  done
}

# The filters go before the pins: a program that has lost its maps drops all of its link's packets, ssh's too.
remove_bpf_programs() {
  local pattern link direction filter pin ours
  local -a pins=()
  for pattern in "${BPF_PINS[@]}"; do
    mapfile -t -O "${#pins[@]}" pins <<<"$(compgen -G "$pattern")"
  done
  [[ ${pins[*]} == */* ]] || return 0
  if ! has tc; then
    warn "the pod network's BPF programs are left, since the host has no tc; a reboot clears them"
    return
  fi
  ours="pref ([0-9]+) bpf .*handle (0x[0-9a-f]+) $(any_of "${TC_PROGRAMS[@]}")"
  for link in /sys/class/net/*; do
    for direction in ingress egress; do
      while read -r filter; do
        [[ $filter =~ $ours ]] || continue
        tc filter delete dev "${link##*/}" "$direction" pref "${BASH_REMATCH[1]}" handle "${BASH_REMATCH[2]}" bpf
      done <<<"$(tc filter show dev "${link##*/}" "$direction" 2>/dev/null)"
    done
  done
  for pin in "${pins[@]}"; do
    [[ -z $pin ]] || remove_path "$pin"
  done
}

remove_pod_network() {
  local file point protocol
  if [[ -e /etc/systemd/system/k8s-cluster-routes.service ]]; then
    systemctl -q disable --now k8s-cluster-routes
    rm -f /etc/systemd/system/k8s-cluster-routes.service /etc/k8s-cluster/routes{,.sh}
    systemctl daemon-reload
  fi
  remove_links
  for protocol in "${ROUTE_PROTOCOLS[@]}"; do
    ip route flush proto "$protocol" || true
  done
  remove_bpf_programs
  remove_packet_rules
  remove_nft_tables
  remove_ip_sets
  for point in "${NETWORK_MOUNTS[@]}"; do
    # Each start of the network's pod may have mounted it again.
    while mountpoint -q "$point"; do within 20 umount "$point" || break; done
  done
  for file in "${NETWORK_PATHS[@]}"; do
    remove_path "$file"
  done
  # These go last, since they tell the next run that there is something to remove.
  for file in /etc/cni/net.d/*; do
    if [[ -f $file && $file != *@(podman|nerdctl)* ]]; then
      back_up "$file"
      rm "$file"
    fi
  done
}

# A host that is no node has no pods to hold addresses. The folders can outlive the rest of their network.
remove_address_leases() {
  local path
  for path in "${NETWORK_PATHS[@]}"; do
    if [[ $path == /var/lib/cni/networks/* ]]; then remove_path "$path"; fi
  done
}

# The files that kubeadm and the kubelet did not make, in the folders that a wipe empties. Each ends with a zero byte.
users_files() {
  local path
  shopt -s dotglob nullglob
  for path in /etc/kubernetes/{manifests,pki,pki/etcd}/* /var/lib/kubelet/*; do
    [[ $path != @(/etc/kubernetes/pki/etcd|*/lost+found|*/.kubelet-keep) ]] || continue
    [[ $path != /etc/kubernetes/manifests/@(etcd|kube-apiserver|kube-controller-manager|kube-scheduler).yaml ]] || continue
    [[ $path != /var/lib/kubelet/@(pki|pods|plugins|plugins_registry|pod-resources|device-plugins|checkpoints|image_manager) ]] || continue
    [[ $path != /var/lib/kubelet/@(config.yaml|instance-config.yaml|kubeadm-flags.env|*_state|*_state.json|.[0-9]*) ]] || continue
    # A CA under kubeadm's own name is the user's if it was there first.
    if is_kubeadms_key "$path" && ! grep -qszxF "$path" "$STATE"/own-files{,.found}; then continue; fi
    find "$path" -xdev \( -type f -o -type l \) -print0
  done
}

# A file that is kept there already is not kept twice, so rebuilding every night does not pile up copies.
keep_users_files() {
  local path copy list
  list=$(mktemp /run/k8s-cluster.files.XXXXXX)
  (users_files) >"$list"
  while IFS= read -r -d '' path; do
    copy=$STATE/backup/kept$path
    if ! cmp -s "$path" "$copy"; then
      [[ ! -e $copy && ! -L $copy ]] || mv "$copy" "$copy.$(date +%Y%m%dT%H%M%S)"
      mkdir -p "${copy%/*}"
      chmod 700 "$STATE/backup"
      cp -pP "$path" "$copy"
      sync -f "${copy%/*}"
    fi
    warn "kept $path as $copy"
  done <"$list"
  rm "$list"
}

# begin_wipe [keep]: the first half of a wipe, which may still refuse. It deletes nothing.
begin_wipe() {
  local folder etcd=''
  for folder in /etc/kubernetes /var/lib/etcd/member /var/log/pods; do refuse_mounts_below "$folder"; done
  # A host may have no such unit.
  systemctl stop kubelet 2>/dev/null || ! is_running kubelet || fail "cannot stop the kubelet; nothing was deleted"
  unmount_volumes
  if has_foreign_etcd_data; then etcd=foreign-etcd; fi
  [[ -z ${1:-} ]] || begin_cluster_copy
  set_marker resetting "$etcd"
  keep_users_files
}

# finish_wipe [keep]
finish_wipe() {
  local folder
  remove_containers
  if has_foreign_etcd_data; then
    warn "left /var/lib/etcd/member as it is, since kubeadm did not make it"
  elif [[ -z ${1:-} ]]; then
    # Only kubeadm's own folder: a distribution's etcd, or snapshots, may lie beside it.
    remove_path /var/lib/etcd/member
  elif [[ -e /var/lib/etcd/member ]]; then
    mkdir -p "$new_copy/var/lib/etcd"
    # After a move between disks was cut short, either side may be the whole one.
    mv -T --backup=numbered /var/lib/etcd/member "$new_copy/var/lib/etcd/member"
  fi
  [[ -z ${1:-} ]] || finish_cluster_copy
  for folder in /var/lib/kubelet /var/log/pods /etc/kubernetes/{manifests,pki,tmp}; do
    empty_folder "$folder"
  done
  rm -f /etc/kubernetes/{admin,super-admin,kubelet,bootstrap-kubelet,controller-manager,scheduler}.conf
  remove_pod_network
  rm -rf "${STATE:?}"/{node-name,applied,after-join,joining,initialising,upgrading,rebooting,applying,staged,restart-k8s-cluster-routes} \
    "${STATE:?}"/{upgrade-patches,restart-kube-*,unfinished-renew-certs,readdressing,former-addresses,new-address} \
    "${STATE:?}"/{initial-record,working-kubelet.tar*,own-files.found,unfinished-adopt,before-adoption}
  [[ ! -d /etc/kubernetes ]] || sync -f /etc/kubernetes
  clear_marker resetting
}

# A wipe that keeps a copy of /etc/kubernetes and etcd's data.
set_node_aside() {
  begin_wipe keep
  finish_wipe keep
}

# keeping_files COMMAND...: runs a wipe, and puts back those of KEPT_FILES that it took.
keeping_files() {
  local path kept
  local -a present=()
  # shellcheck disable=SC2154 # only the steps that call this have it
  for path in "${KEPT_FILES[@]}"; do
    if [[ -e $path ]]; then present+=("$path"); fi
  done
  ((${#present[@]} == 0)) || kept=$(tar -cP "${present[@]}" | base64)
  "$@"
  [[ -z ${kept:-} ]] || printf '%s\n' "$kept" | base64 -d | tar -xpP --skip-old-files
}
