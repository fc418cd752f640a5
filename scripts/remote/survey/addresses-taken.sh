# shellcheck shell=bash
# Returns `taken`: those of the addresses that are this host's, or at which a neighbour answers, even with a refusal.
declare -ga ADDRESSES

# Connecting makes the kernel ask who has the address.
for address in "${ADDRESSES[@]}"; do
  { ip neighbour flush to "$address" && knock "$address" 9 1; } &>/dev/null &
done
wait
known=" $(ip -4 neighbour show nud reachable | cut -d ' ' -f 1 | xargs) $(ip -4 -o address show | sed -E 's|.* inet ([0-9.]+).*|\1|' | xargs) "
taken=()
for address in "${ADDRESSES[@]}"; do
  [[ $known != *" $address "* ]] || taken+=("$address")
done
value taken "${taken[*]}"
