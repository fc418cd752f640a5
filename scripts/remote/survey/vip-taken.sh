# shellcheck shell=bash
# Returns `taken` if another machine answers at the address, even with a refusal.
declare -g VIP

[[ -z $(ip -o address show to "$VIP") ]] || exit 0
ip neighbour flush to "$VIP"
knock "$VIP" 22 1 2>/dev/null || true
if [[ $(ip neighbour show "$VIP") == *REACHABLE* ]]; then value taken yes; fi
