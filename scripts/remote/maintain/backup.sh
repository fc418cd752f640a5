# shellcheck shell=bash
# Leaves a snapshot of etcd and a copy of /etc/kubernetes, compressed, in the session's folder.
declare -g INCOMING SNAPSHOT FILES

umask 077
install -d -m 700 "$INCOMING"
# The only place that etcd's container can write to.
taken=/var/lib/etcd/k8s-cluster-snapshot.$$
trap 'rm -f "$taken" "$taken.part"' EXIT
etcdctl snapshot save "$taken" >/dev/null || fail "etcd gave no snapshot"
gzip --fast <"$taken" >"$INCOMING/$SNAPSHOT"
tar -cz -C /etc/kubernetes --exclude ./tmp . >"$INCOMING/$FILES"
