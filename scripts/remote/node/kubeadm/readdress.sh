# shellcheck shell=bash
# Moves a master to a new address. Every part of it can be repeated.
declare -g STATE NEW cluster_copy
declare -ga OLD

etc=/etc/kubernetes
kubelet_flags=/var/lib/kubelet/kubeadm-flags.env
drop_in=/etc/systemd/system/kubelet.service.d/10-kubeadm.conf
components=(kube-apiserver kube-controller-manager kube-scheduler etcd)

# Copies stdin, with the new address in place of each old one. 10.0.0.1 is not the start of 10.0.0.12 or of a range.
with_new_address() {
  local old program=''
  for old in "${OLD[@]}"; do program+="s#(^|[^0-9.])${old//./\\.}(\$|[^0-9./])#\\1$NEW\\2#g;"; done
  sed -E "$program"
}

rewrite() {
  [[ -f $1 ]] || return 0
  # The kubelet ignores a manifest whose name starts with a dot.
  cp -p "$1" "${1%/*}/.readdressed"
  with_new_address <"$1" >"${1%/*}/.readdressed"
  sync -d "${1%/*}/.readdressed"
  mv "${1%/*}/.readdressed" "$1"
}

stop_control_plane() {
  local component
  systemctl stop kubelet
  for component in "${components[@]}"; do stop_component "$component"; done
}

# A member at a new address can still call the others, and so have the quorum that this change needs.
tell_etcd_or_give_up() {
  local said id path deadline=$((SECONDS + 120))
  while ((SECONDS < deadline)); do
    if said=$(etcdctl endpoint status --command-timeout 3s 2>&1) && IFS=', ' read -r _ id _ <<<"$said" &&
      said=$(etcdctl member update "$id" --peer-urls "https://$NEW:2380" --command-timeout 5s 2>&1); then return; fi
    sleep 0.5
  done
  printf '%s\n' "$said"
  stop_control_plane
  cp -pR "$copy$etc/." "$etc"
  for path in "$drop_in" "$kubelet_flags"; do
    [[ ! -e $copy$path ]] || cp -p "$copy$path" "$path"
  done
  systemctl daemon-reload
  rm -f "$STATE/new-address"
  clear_marker readdressing
  fail "etcd has no quorum with this master at $NEW, so the move was undone" \
    "bring the other masters back at their old addresses; if most of them have moved too, restore a backup"
}

trap 'systemctl start kubelet' EXIT
stop_control_plane
if [[ -e $STATE/readdressing ]]; then
  copy=$(sed -n 2p "$STATE/readdressing")
else
  begin_cluster_copy
  for path in /var/lib/etcd/member "$drop_in" "$kubelet_flags"; do add_to_cluster_copy "$path"; done
  finish_cluster_copy
  copy=$cluster_copy
fi
set_marker readdressing "${OLD[*]} $NEW"$'\n'"$copy"
warn "the master's files and etcd's data, as they were before the move, are in $copy"
set_marker new-address

make_certificates apiserver
[[ ! -e $etc/manifests/etcd.yaml ]] || make_certificates etcd/server etcd/peer
for file in "$etc"/*.conf "$drop_in" "$kubelet_flags" "$etc"/manifests/{etcd,kube-apiserver}.yaml; do
  rewrite "$file"
done
rm -f "$STATE/written/${drop_in//\//-}"
systemctl daemon-reload
systemctl start kubelet

progress "start the control plane at $NEW"
[[ ! -e $etc/manifests/etcd.yaml ]] || tell_etcd_or_give_up
deadline=$((SECONDS + 240))
until is_healthy kube-apiserver; do
  ((SECONDS < deadline)) || fail "the API server did not come back"
  sleep 0.5
done

for map in kubeadm-config k8s-cluster; do
  stored=$(patiently admin -n kube-system get configmap "$map" --ignore-not-found -o json)
  [[ -z $stored ]] || with_new_address <<<"$stored" | admin_change replace -f - || fail "cannot update the ConfigMap $map"
done
