# shellcheck shell=bash
# Deletes the keys and passwords that lie outside a node's own folders. Sent ahead of the steps of a reset.
declare -g STATE LOGIN_USER TRANSIT

# The CA of the cluster that the host is leaving. Work that was cut short may have erased it, but its markers have it.
own_ca() {
  local file
  for file in /etc/kubernetes/pki/ca.crt "$STATE"/{initialising,unfinished-{restore,remove-node,reset},former-node} \
    "$STATE"/backup/cluster.unfinished/etc/kubernetes/pki/ca.crt; do
    if grep -qs -e -----BEGIN "$file"; then
      sed -n '/-----BEGIN/,$p' "$file"
      return
    fi
  done
}

# Nobody has asked to destroy another cluster, so its copies stay.
delete_own_cluster_copies() {
  local folder folders ca
  ca=$(own_ca)
  folders=$(cluster_copies)
  for folder in $folders; do
    if is_another_clusters "$folder" "$ca"; then
      warn "kept $folder, which seems to hold the data or keys of an earlier cluster; to delete it, reset this host again"
    else
      rm -rf "$folder"
    fi
  done
}

# The login user's entry has a step of its own. But the master may have been set up through another user.
delete_other_users_admin_key() {
  local key user home users
  [[ -e $STATE/kubeconfig-entry && -e /etc/kubernetes/admin.conf ]] || return 0
  key=$(sed -n 's/^ *client-key-data: //p' /etc/kubernetes/admin.conf)
  users=$(getent passwd)
  while IFS=: read -r user _ _ _ _ home _; do
    [[ -n $key && $user != "$LOGIN_USER" && -f $home/.kube/config ]] || continue
    grep -qsFf - "$home/.kube/config" <<<"$key" || continue
    # That user edits it, so a link cannot aim root elsewhere.
    if runuser -u "$user" -- sed -i --follow-symlinks -f - "$home/.kube/config" <<<"s|$key||"; then
      warn "deleted the cluster's admin key from $home/.kube/config"
    else
      warn "$home/.kube/config still has the cluster's admin key, since $user cannot write that file"
    fi
  done <<<"$users"
}

has_kubeadms_admin() {
  local certificate
  while read -r certificate; do
    if [[ $(base64 -d <<<"$certificate" | sed /-----/d | base64 -d | tr -d '\0') == *kubernetes-admin* ]]; then return; fi
  done <<<"$(sed -n 's/^ *client-certificate-data: //p' "$1")"
  return 1
}

# The rest of such a copy is the user's. Their own keys are still in the kubeconfig that it is a copy of.
delete_keys_in_kubeconfig_copies() {
  local copies copy home
  IFS=: read -r _ _ _ _ _ home _ <<<"$(getent passwd "$LOGIN_USER")"
  runuser -u "$LOGIN_USER" -- rm -f "$home/.kube/config.new~" || warn "cannot delete $home/.kube/config.new~"
  [[ -d $STATE/backup ]] || return 0
  copies=$(find "$STATE/backup" -type f -path '*/.kube/config')
  while IFS= read -r copy; do
    if [[ -n $copy ]] && has_kubeadms_admin "$copy"; then sed -i 's/^\( *client-key-data:\) .*/\1/' "$copy"; fi
  done <<<"$copies"
}

# A pod network keeps a service account's token beside its configuration.
delete_network_tokens() {
  local folder
  for folder in /etc/cni/net.d "$STATE"/backup/[0-9]*/etc/cni/net.d; do
    [[ ! -d $folder ]] || find "$folder/" -xdev -type f -exec grep -qE 'eyJ[A-Za-z0-9_-]{8,}\.eyJ' {} ';' -delete
  done
}

is_managed() { grep -qs '^# Managed by k8s-cluster' "$1"; }

# The logins of registries, and the passwords in the URLs of the proxy and the registry mirror.
delete_containerds_passwords() {
  local file root has_changed='' config=/etc/containerd/config.toml login='://[^" ]*@'
  local sum_file=$STATE/written/${config//\//-}
  local with_urls=(/etc/systemd/system/containerd.service.d/k8s-cluster-proxy.conf /etc/containerd/certs.d/_default/hosts.toml)
  rm -f "$config.new~" "${with_urls[@]/%/.new~}"
  # Without its password such a URL is of no use, and the next build would take it over.
  for file in "${with_urls[@]}"; do
    if is_managed "$file" && grep -qE "$login" "$file"; then
      set_marker restart-containerd
      back_up "$file"
      rm -f "$STATE/written/${file//\//-}" "$file"
      has_changed=yes
    fi
  done
  if grep -qs '^# Registry logins' "$config"; then
    set_marker restart-containerd
    [[ $(cksum <"$config") == "$(text_of "$sum_file")" ]] || rm -f "$sum_file"
    delete_registry_logins "$config"
    [[ ! -e $sum_file ]] || cksum <"$config" >"$sum_file"
    has_changed=yes
  fi
  for root in "$STATE"/backup/[0-9]*; do
    [[ ! -e $root$config ]] || delete_registry_logins "$root$config"
    for file in "${with_urls[@]/#/$root}"; do
      if is_managed "$file"; then sed -i -E "s#$login#://#g" "$file"; fi
    done
  done
  [[ -n $has_changed ]] || return 0
  systemctl daemon-reload
  within 90 systemctl try-restart containerd || warn "containerd did not start again without its passwords"
}

# What the user has added after them stays.
delete_registry_logins() {
  sed -i '/^# Registry logins/,$ { /^# Registry logins/d; /\.auth\]$/ { N; /\n  auth = /d; }; }' "$1"
}

# How many bytes of a bbolt database have ever been used. Its first two pages each give the page size and a count.
used_bytes() {
  local size first second
  size=$(od -An -j 24 -N 4 -t u4 "$1")
  first=$(od -An -j 56 -N 8 -t u8 "$1")
  second=$(od -An -j $((size + 56)) -N 8 -t u8 "$1")
  echo $((size * (first > second ? first : second)))
}

containerd_database() {
  local root
  root=$(text_of /etc/containerd/config.toml | sed -nE "s/^root *= *[\"']([^\"']+).*/\1/p")
  echo "${root:-/var/lib/containerd}/io.containerd.metadata.v1.bolt/meta.db"
}

# Only containerd itself can take pods' Secrets out of its database and keep the images.
require_containerd() {
  local database
  database=$(containerd_database)
  [[ -s $database ]] || return 0
  within 90 systemctl -q start containerd || fail "containerd does not start, and its database may hold pods' Secrets" \
    "repair it (see: journalctl -u containerd), or delete ${database%/*/*} with all its images; then run the same command again"
}

# The free pages of containerd's database still hold deleted containers, with the Secrets in their variables.
# It uses those pages up before it grows, so filling it until then overwrites them all, and the images can stay.
overwrite_deleted_containers() {
  local database start now round filler namespaces name=k8s-cluster-wipe-$$-$RANDOM
  local -a labels=() own=()
  database=$(containerd_database)
  [[ -s $database ]] || return 0
  require_containerd
  # This also has the deleted containers' files collected now.
  quick_ctr leases create --id "$name" --expires 1h >/dev/null
  within 120 ctr -n k8s.io leases delete --sync "$name" >/dev/null
  printf -v filler '%0900d' 0
  for round in {1..64}; do labels+=("$round=$filler"); done
  start=$(used_bytes "$database")
  for ((round = 0, now = start; now < start + 50000; round++)); do
    ((round < start / 50000 + 10)) || fail "cannot overwrite the deleted containers in $database"
    quick_ctr namespaces create "$name-$round" "${labels[@]}"
    now=$(used_bytes "$database")
  done
  namespaces=$(quick_ctr namespaces ls -q)
  mapfile -t own <<<"$(grep '^k8s-cluster-wipe-' <<<"$namespaces")"
  quick_ctr namespaces remove "${own[@]}" >/dev/null
}

# A step deletes its own files in /run, unless it is killed.
delete_other_secrets() {
  rm -rf /run/k8s-cluster.{private,certificates,hook.*,compare.*} "$TRANSIT/unpack"
  rm -rf "${STATE:?}"/{restoring,staged,working-containerd.tar*,{copy,access,edits}-before-restore}
  rm -f /etc/kubernetes/{.restored,.readdressed}
  delete_keys_in_kubeconfig_copies
  delete_network_tokens
  delete_containerds_passwords
  overwrite_deleted_containers
  sync -f "$STATE"
}

name_what_stays() {
  local folder key=$STATE/backup/kept/etc/kubernetes/pki/ca.key
  [[ ! -e $key ]] || warn "the CA key that you supplied stays in $key"
  for folder in /opt/local-path-provisioner /var/lib/rook; do
    if compgen -G "$folder/*" >/dev/null; then warn "the data of your volumes stays in $folder"; fi
  done
}
