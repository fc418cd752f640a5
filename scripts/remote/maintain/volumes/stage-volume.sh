# shellcheck shell=bash
# Unpacks a volume from stdin, beside its place. The volume itself stays as it is. Returns the `folder`.
declare -g VOLUME

staged=$(beside "$(realpath -m "$VOLUME")").k8s-cluster-restoring
# A session whose link was cut may linger, so each unpacks into a folder of its own.
part=$staged.$$
rm -rf --one-file-system "$staged"*
mkdir -p "${staged%/*}/"
mkdir -m 700 "$part"
trap 'rm -rf --one-file-system "$part"' EXIT
said=$(tar -xp -C "$part" --numeric-owner --xattrs --xattrs-include='*' --warning=no-timestamp 2>&1 | tail -n 2) ||
  fail "cannot write $staged: $said" "check the disk's space, then run the same command again"
[[ -z $said ]] || warn "$said"
sync -f "$part"
mv -T "$part" "$staged"
value folder "$staged"
