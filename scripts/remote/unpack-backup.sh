# shellcheck shell=bash
# Turns the snapshot into a data folder. It comes first, so that a snapshot which etcd rejects costs nothing.
declare -g STATE INCOMING CLUSTER_CONFIG NODE_NAME ADDRESS SNAPSHOT FILES

image=$(printf '%s' "$CLUSTER_CONFIG" | kubeadm config images list --config /dev/stdin | grep -E '/etcd[:@]')
# An image that needs a login has not been pulled yet.
grep -qxF "$image" <<<"$(ctr -n k8s.io images check --quiet)" ||
  printf '%s' "$CLUSTER_CONFIG" | kubeadm config images pull --config /dev/stdin || fail "cannot pull the image $image"
work=$STATE/restoring
rm -rf "$work"
install -d -m 700 "$work"
mv "$INCOMING/$SNAPSHOT" "$work"
mv "$INCOMING/$FILES" "$work/kubernetes.tar"
peer=https://$ADDRESS:2380
# A revision that went back would leave every watcher with a stale cache.
unpack() {
  ctr -n k8s.io run --rm --net-host --mount "type=bind,src=$work,dst=/work,options=rbind:rw" "$image" "k8s-cluster-restore-$$-$1" \
    "$1" snapshot restore "/work/$SNAPSHOT" --data-dir /work/data --name "$NODE_NAME" \
    --initial-cluster "$NODE_NAME=$peer" --initial-advertise-peer-urls "$peer" \
    --bump-revision 1000000000 --mark-compacted
}
# Older images have only etcdctl.
unpack etcdutl || unpack etcdctl || fail "etcd cannot unpack the snapshot; nothing was replaced"
