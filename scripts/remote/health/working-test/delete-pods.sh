# shellcheck shell=bash
# Deletes the test's namespace, and any of the same LABEL that a lost master has left for LIFETIME seconds.
declare -g TEST_NAMESPACES NAMESPACE LABEL LIFETIME

delete_abandoned() {
  local name created now
  printf -v now '%(%s)T' -1
  admin get namespaces -l "$LABEL" --no-headers -o custom-columns=:.metadata.name,:.metadata.creationTimestamp |
    while read -r name created; do
      if (($(date -d "$created" +%s) < now - LIFETIME)); then delete_test_namespace "$name"; fi
    done
}

delete_abandoned &
delete_test_namespace "$NAMESPACE"
[[ ! -e $TEST_NAMESPACES ]] || sed -i "/^$NAMESPACE\$/d" "$TEST_NAMESPACES"
wait
