# shellcheck shell=bash
# Frees the space that etcd's history takes, and lifts its alarm. No object is lost.

status() { etcdctl endpoint status --write-out fields | sed -nE "s/^\"$1\" : //p"; }

# It fails if there is nothing left to compact.
etcdctl compact --physical "$(status Revision)" || true
etcdctl defrag --cluster --command-timeout 120s || fail "etcd cannot shrink its database"
quota=$(sed -nE 's/.*--quota-backend-bytes=([1-9][0-9]*).*/\1/p' /etc/kubernetes/manifests/etcd.yaml)
size=$(status DBSize)
((size < ${quota:-2147483648})) ||
  fail "etcd's objects take $size bytes, which is over its quota" \
    "on each master, raise --quota-backend-bytes in /etc/kubernetes/manifests/etcd.yaml; then run the same command again"
etcdctl alarm disarm || fail "etcd's alarm could not be cleared"
