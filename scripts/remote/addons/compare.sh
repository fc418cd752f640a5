# shellcheck shell=bash
# Returns `same` if applying the manifest would change nothing. kubectl compares files, which are kept in memory.
declare -g INPUT

scratch=$(mktemp -d /run/k8s-cluster.compare.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
if printf '%s' "$INPUT" | TMPDIR=$scratch KUBECTL_SECONDS=100 admin diff --server-side --force-conflicts -f - &>/dev/null; then
  value same yes
fi
