# shellcheck shell=bash
# Fetches release files on the host itself, and checks each against its published SHA-256.
declare -g INCOMING PROXY NO_PROXY_LIST
declare -ga FILES URLS SUM_URLS

if [[ -n $PROXY ]]; then export http_proxy=$PROXY https_proxy=$PROXY no_proxy=$NO_PROXY_LIST; fi
install -d -m 700 "$INCOMING"

# The URL goes on stdin, since a mirror's may hold a password.
fetch() {
  printf 'url = "%s"\n' "$1" |
    curl --disable --config - --globoff --fail --silent --show-error --location --retry 2 --retry-delay 1 \
      --connect-timeout 10 --speed-limit 1 --speed-time 30 --output "$2" ||
    fail "cannot download $1" "check the host's network and any --mirror, or leave --download-on-hosts out"
}

jobs=()
for index in "${!FILES[@]}"; do
  file=$INCOMING/${FILES[index]}
  fetch "${SUM_URLS[index]}" "$file.sums" && fetch "${URLS[index]}" "$file" &
  jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job"; done

for index in "${!FILES[@]}"; do
  name=${FILES[index]}
  read -r sum _ <<<"$(sha256sum <"$INCOMING/$name")"
  grep -qiE "^$sum([[:space:]]+\*?(.*/)?$name)?[[:space:]]*\$" "$INCOMING/$name.sums" ||
    fail "${URLS[index]} does not match its published SHA-256" \
      "the file was not used; check the mirror or proxy that served it"
  value "$name" "$sum"
done
