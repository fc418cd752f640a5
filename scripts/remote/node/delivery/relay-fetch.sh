# shellcheck shell=bash
# Fetches files from the relay into this session's folder. FOLDER is the relay's, if the relay is this same host.
# The step that uses a file checks its SHA-256.
declare -g INCOMING WATCHES ADDRESS PORT HOST_KEY CLIENT_KEY FOLDER IS_SHARED
declare -ga FILES SUMS

keys=$WATCHES/relay-client

write_keys() {
  install -d -m 700 "$WATCHES" "$keys"
  (umask 077 && printf '%s\n' "$CLIENT_KEY" >"$keys/key")
  printf 'relay %s\n' "$HOST_KEY" >"$keys/known_hosts"
}

# read_from_relay SHA256: uses none of this host's own ssh settings or keys, and gives up a stalled connection in two
# minutes. The cipher and the key exchange are the cheapest that every OpenSSH has, even in FIPS mode.
read_from_relay() {
  ssh -n -F /dev/null -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=30 \
    -i "$keys/key" -o IdentitiesOnly=yes -o IdentityAgent=none \
    -o StrictHostKeyChecking=yes -o HostKeyAlias=relay \
    -o "UserKnownHostsFile=$keys/known_hosts" -o GlobalKnownHostsFile=/dev/null \
    -c aes128-gcm@openssh.com -o KexAlgorithms=ecdh-sha2-nistp256 \
    -p "$PORT" "relay@$ADDRESS" "$1"
}

open_incoming
cd "$INCOMING" || exit
rm -f -- "${FILES[@]}"
# What is left of a failed attempt would be root's, and in the way of scp.
trap '(($? == 0)) || rm -f -- "${FILES[@]}"; rm -rf "$keys"' EXIT
[[ -n $FOLDER ]] || write_keys
for index in "${!FILES[@]}"; do
  if [[ -z $FOLDER ]]; then
    read_from_relay "${SUMS[index]}" >"./${FILES[index]}"
  else
    ln "$FOLDER/relay/${SUMS[index]}" "./${FILES[index]}"
    [[ -n $IS_SHARED ]] || rm "$FOLDER/relay/${SUMS[index]}"
  fi
done
