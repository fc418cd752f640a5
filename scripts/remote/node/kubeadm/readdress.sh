# shellcheck shell=bash
# Moves the only master to a new address. Every part of it can be repeated.
declare -g STATE NEW CERTIFICATES_CONFIG cluster_copy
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
  sync "${1%/*}/.readdressed"
  mv "${1%/*}/.readdressed" "$1"
}

stop_control_plane() {
  local component
  systemctl stop kubelet
  for component in "${components[@]}"; do stop_component "$component"; done
}

# They are made beside the old ones, from which a repeated run takes their names.
make_certificates() {
  local name new=/run/k8s-cluster.certificates names=(apiserver)
  [[ ! -e $etc/manifests/etcd.yaml ]] || names+=(etcd/server etcd/peer)
  rm -rf "$new"
  cp -pR "$etc/pki" "$new"
  for name in "${names[@]}"; do
    rm -f "$new/$name".{crt,key}
    printf '%s' "$CERTIFICATES_CONFIG" | kubeadm init phase certs "${name/\//-}" --config /dev/stdin ||
      fail "kubeadm cannot make the certificate $name"
    install -m 600 "$new/$name.key" "$etc/pki/$name.key"
    install -m 644 "$new/$name.crt" "$etc/pki/$name.new~"
    sync "$etc/pki/$name".{key,new~}
    mv "$etc/pki/$name.new~" "$etc/pki/$name.crt"
  done
  rm -r "$new"
}

# Only a running etcd can say whether it has other members.
give_up_unless_alone() {
  local members path deadline=$((SECONDS + 120))
  until members=$(etcdctl member list --command-timeout 3s 2>&1) || ((SECONDS > deadline)); do sleep 0.5; done
  if [[ $members == *', started, '* && $members != *$'\n'* ]]; then
    etcdctl member update "${members%%,*}" --peer-urls "https://$NEW:2380"
    return
  fi
  printf '%s\n' "$members"
  stop_control_plane
  cp -pR "$copy$etc/." "$etc"
  for path in "$drop_in" "$kubelet_flags"; do
    [[ ! -e $copy$path ]] || cp -p "$copy$path" "$path"
  done
  systemctl daemon-reload
  rm -f "$STATE"/{new-address,former-addresses}
  clear_marker readdressing
  fail "etcd does not run on this master alone, so the move was undone" \
    "give the host its old address back; or with several masters, remove this one with remove-node and add it again"
}

trap 'rm -rf /run/k8s-cluster.certificates; systemctl start kubelet' EXIT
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
printf '%s\n' "${OLD[@]}" >>"$STATE/former-addresses"
sync "$STATE/former-addresses"

make_certificates
for file in "$etc"/*.conf "$drop_in" "$kubelet_flags" "$etc"/manifests/{etcd,kube-apiserver}.yaml; do
  rewrite "$file"
done
rm -f "$STATE/written/${drop_in//\//-}"
systemctl daemon-reload
systemctl start kubelet

progress "start the control plane at $NEW"
[[ ! -e $etc/manifests/etcd.yaml ]] || give_up_unless_alone
deadline=$((SECONDS + 240))
until is_healthy kube-apiserver; do
  ((SECONDS < deadline)) || fail "the API server did not come back"
  sleep 0.5
done

for map in kube-system/{kubeadm-config,kube-proxy,k8s-cluster} kube-public/cluster-info; do
  # The controller that signs cluster-info may write it in between.
  for attempt in 1 2 3; do
    stored=$(patiently admin -n "${map%/*}" get configmap "${map#*/}" --ignore-not-found -o json)
    [[ -n $stored ]] || break
    if with_new_address <<<"$stored" | admin replace -f -; then break; fi
    ((attempt < 3)) || fail "cannot update the ConfigMap $map"
  done
done
# Each node's pod goes, and its successor reads the new address, once that node's kubelet is back.
admin_change -n kube-system delete pods --selector k8s-app=kube-proxy --wait=false
