# shellcheck shell=bash
# Sends a volume as a tar archive. Returns `changed` if something in it was written meanwhile.
declare -g VOLUME
declare -ga no_data

began=$(mktemp /run/k8s-cluster.volume.XXXXXX)
trap 'rm -f "$began"' EXIT

# tar exits 1 for a file that changed or vanished while it was read.
pack() {
  tar -c -C "$VOLUME" --format=posix --numeric-owner --xattrs --xattrs-include='*' --sparse \
    --anchored "${no_data[@]/#/--exclude=./}" . || (($? == 1))
}

{ said=$({ pack | send_data >&3; } 2>&1); } 3>&1 || fail "cannot read $VOLUME: $(tail -n 2 <<<"$said")"
if [[ $said == *@('file changed'|'File removed'|'File shrank')* || -n $(find "$VOLUME/" -cnewer "$began" -print -quit 2>&1) ]]; then
  value changed yes
fi
