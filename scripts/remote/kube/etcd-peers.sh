# shellcheck shell=bash
# Returns `peers`: the addresses of etcd's members as its database has them, for when etcd does not run.
# Free pages may still hold members that have left.
peers() {
  { grep -aoE '"peerURLs":\["https?://[0-9.]+:' /var/lib/etcd/member/snap/db || (($? == 1)); } | tr -cd '0-9.\n' | sort -u
}
[[ ! -e /var/lib/etcd/member/snap/db ]] || result peers peers || fail "cannot read etcd's database"
