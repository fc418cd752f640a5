# shellcheck shell=bash
# Unpacks a volume from stdin, beside its place. The volume itself stays as it is.
declare -g VOLUME

staged=$(realpath -m "$VOLUME").k8s-cluster-restoring
rm -rf --one-file-system "$staged"
mkdir -p "${staged%/*}/"
mkdir -m 700 "$staged"
trap 'rm -rf --one-file-system "$staged"' EXIT
said=$(tar -xp -C "$staged" --numeric-owner --xattrs --xattrs-include='*' --warning=no-timestamp 2>&1 | tail -n 2) ||
  fail "cannot write $staged: $said" "check the disk's space, then run the same command again"
[[ -z $said ]] || warn "$said"
sync -f "$staged"
trap - EXIT
