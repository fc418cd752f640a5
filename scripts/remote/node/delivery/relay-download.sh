# shellcheck shell=bash
# Downloads files into the relay's folder. It gives up once the source is slower than MIN_SPEED, in bytes a second.
declare -g INCOMING PROXY NO_PROXY_LIST MIN_SPEED
declare -ga URLS SUMS

if [[ -n $PROXY ]]; then export http_proxy=$PROXY https_proxy=$PROXY no_proxy=$NO_PROXY_LIST; fi
cd "$INCOMING/relay" || exit
trap 'rm -f partial' EXIT
for index in "${!URLS[@]}"; do
  curl --disable --globoff --fail --silent --show-error --location --connect-timeout 3 \
    --speed-limit "$MIN_SPEED" --speed-time 3 --output partial --url "${URLS[index]}"
  require_sum partial "${SUMS[index]}"
  mv partial "${SUMS[index]}"
done
