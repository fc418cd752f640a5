# shellcheck shell=bash
# Gives the API server a certificate with one more name. It loads that by itself, within a minute at worst.
declare -g NAME

make_certificates apiserver
deadline=$((SECONDS + 90))
until said=$(KUBECTL_SECONDS=5 admin --tls-server-name "$NAME" get --raw /version 2>&1); do
  ((SECONDS < deadline)) || fail "the API server does not use its new certificate: ${said##*$'\n'}"
  sleep 0.3
done
