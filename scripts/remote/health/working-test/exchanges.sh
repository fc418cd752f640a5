# shellcheck shell=bash
# One exchange of packets each, with only bash and coreutils. None has a time limit of its own.

# connect_to ADDRESS PORT
connect_to() { : >"/dev/tcp/$1/$2"; }

# echo_bytes ADDRESS PORT BYTES: whether that many bytes come back.
echo_bytes() {
  exec 3<>"/dev/tcp/$1/$2" || return
  dd if=/dev/zero bs="$3" count=1 status=none >&3
  (($(head -c "$3" <&3 | wc -c) == $3))
}

# dns_question NAME: the message that asks for NAME's address, in printf's escapes.
dns_question() {
  local label labels
  IFS=. read -ra labels <<<"$1"
  printf '%s' '\x4b\x38\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00'
  for label in "${labels[@]}"; do printf '\\x%02x%s' "${#label}" "$label"; done
  printf '%s' '\x00\x00\x01\x00\x01'
}

# ask_dns SERVER NAME: prints the address, or else what the server did.
# The host's resolver would not tell a name that does not exist from a server that fails.
ask_dns() {
  local -a bytes codes=('no address' FORMERR SERVFAIL 'no such name' NOTIMP REFUSED)
  exec 3<>"/dev/udp/$1/53" || return
  # dd makes one packet of it.
  printf '%b' "$(dns_question "$2")" | dd bs=512 iflag=fullblock status=none >&3 || return
  read -rd '' -a bytes < <(dd bs=4096 count=1 status=none <&3 2>/dev/null | od -An -v -tu1)
  if ((${#bytes[@]} < 12)); then
    echo 'port closed'
  elif ((bytes[7] > 0)); then
    local IFS=.
    echo "${bytes[*]: -4}"
  else
    echo "${codes[bytes[3] & 15]:-an error}"
  fi
}

# pad_question ADDRESS PORT NAME BYTES: whether a name server answers a question that is padded to that many bytes.
pad_question() {
  local length
  printf -v length '\\x%02x\\x%02x' $(($4 >> 8)) $(($4 & 255))
  exec 3<>"/dev/tcp/$1/$2" || return
  printf '%b' "$length$(dns_question "$3")" |
    dd bs=$(($4 + 2)) iflag=fullblock conv=sync status=none >&3
  (($(head -c 2 <&3 | wc -c) == 2))
}

export -f connect_to echo_bytes dns_question ask_dns pad_question
