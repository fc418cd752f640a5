# shellcheck shell=bash
# Turns the snapshot into a data folder. It comes first, so that a snapshot which etcd rejects costs nothing.
# Returns the `image` of etcd that it used, and the backup's `files` and manifests.
# With STAGED, the backup's kubeadm is not installed yet.
declare -g STATE INCOMING STAGED CLUSTER_CONFIG NODE_NAME ADDRESS SNAPSHOT FILES

[[ -z $STAGED ]] || PATH=$STATE/staged:$PATH
image=$(printf '%s' "$CLUSTER_CONFIG" | kubeadm config images list --config /dev/stdin | grep -E '/etcd[:@]')
# It has not been pulled yet if it needs a login, or is a later one than the cluster runs.
grep -qxF "$image" <<<"$(ctr -n k8s.io images check --quiet)" ||
  printf '%s' "$CLUSTER_CONFIG" | kubeadm config images pull --config /dev/stdin ||
  fail "cannot pull the image $image, which unpacks the backup; nothing was replaced" \
    "let the host reach a registry that has it, or pass a --bundle made by this version of k8s-cluster"
work=$STATE/restoring
rm -rf "$work"
install -d -m 700 "$work"
mv "$INCOMING/$SNAPSHOT" "$work"
mv "$INCOMING/$FILES" "$work/kubernetes.tar"
peer=https://$ADDRESS:2380
# The image may have no shell.
in_image() {
  ctr -n k8s.io run --rm --net-host --mount "type=bind,src=$work,dst=/work,options=rbind:rw" \
    "$image" "k8s-cluster-restore-$$-$RANDOM" "$@"
}
# Images of etcd 3.5 may have only etcdctl. In 3.6 that cannot restore, and its complaint would hide etcdutl's.
tool=etcdutl
in_image etcdutl version || tool=etcdctl
# A revision that went back would leave every watcher with a stale cache. The old cluster may be dead and cannot always
# be asked for its own, so the new one also follows the clock, at a pace that no etcd's writes reach.
revision_in() { sed -nE 's/^"Revision" : ([0-9]+)/\1/p' | sed -n 1p; }
saved=$(in_image "$tool" snapshot status "/work/$SNAPSHOT" --write-out fields | revision_in) ||
  fail "etcd cannot unpack the snapshot; nothing was replaced"
running=$(etcdctl endpoint status --write-out fields 2>/dev/null | revision_in) || true
printf -v now '%(%s)T' -1
revision=$((now * 100000))
for known in "$saved" "${running:-0}"; do
  ((revision > known + 1000000000)) || revision=$((known + 1000000000))
done
in_image "$tool" snapshot restore "/work/$SNAPSHOT" --data-dir /work/data --name "$NODE_NAME" \
  --initial-cluster "$NODE_NAME=$peer" --initial-advertise-peer-urls "$peer" \
  --bump-revision $((revision - saved)) --mark-compacted || fail "etcd cannot unpack the snapshot; nothing was replaced"
value image "$image"
files=$(tar -tf "$work/kubernetes.tar")
value files "$files"
for component in etcd kube-{apiserver,controller-manager,scheduler}; do
  if grep -qxF "./manifests/$component.yaml" <<<"$files"; then
    result "manifest:$component" tar -xOf "$work/kubernetes.tar" "./manifests/$component.yaml"
  fi
done
