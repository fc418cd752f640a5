# shellcheck shell=bash
# Fetches files from the relay into this session's folder. FOLDER is the relay's, if the relay is this same host.
declare -g INCOMING ADDRESS PORT KEY FOLDER IS_SHARED
declare -ga FILES SUMS

# A piece at a time, so that a connection which stalls is given up within two minutes.
receive_from_relay() {
  local file=$1 sum=$2 size=''
  exec 3<>"/dev/tcp/$ADDRESS/$PORT"
  printf '%s %s\n' "$KEY" "$sum" >&3
  : >"$file"
  until [[ $(stat -c %s "$file") == "$size" ]]; do
    size=$(stat -c %s "$file")
    within 120 dd bs=1M count=8 iflag=fullblock status=none <&3 >>"$file"
  done
  require_sum "$file" "$sum"
}

open_incoming
cd "$INCOMING" || exit
rm -f -- "${FILES[@]}"
# What is left of a failed attempt would be root's, and in the way of scp.
trap '(($? == 0)) || rm -f -- "${FILES[@]}"' EXIT
[[ -n $FOLDER ]] || knock "$ADDRESS" "$PORT" || fail "port $PORT of $ADDRESS cannot be reached"
for index in "${!FILES[@]}"; do
  if [[ -z $FOLDER ]]; then
    receive_from_relay "./${FILES[index]}" "${SUMS[index]}"
  else
    ln "$FOLDER/relay/${SUMS[index]}" "./${FILES[index]}"
    [[ -n $IS_SHARED ]] || rm "$FOLDER/relay/${SUMS[index]}"
  fi
done
