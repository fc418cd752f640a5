# shellcheck shell=bash
# Returns `page`, which is empty if nothing answers.
declare -g ADDRESS PORT LOCATION

result page http_get "$PORT" "$LOCATION" "$ADDRESS" || true
