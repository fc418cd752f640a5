# shellcheck shell=bash
# Creates the test's namespace and what is in it. The session deletes them if the run ends first.
declare -g TEST_NAMESPACES NAMESPACE MANIFEST

echo "$NAMESPACE" >>"$TEST_NAMESPACES"
# The server validates it; kubectl would first have a new API server work out its whole schema.
printf '%s' "$MANIFEST" | admin_change apply --server-side --validate=false -f - >/dev/null ||
  fail "the cluster does not take the test pods"
