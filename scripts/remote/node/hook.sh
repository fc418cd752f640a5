# shellcheck shell=bash
# Runs the user's commands for one event. They go through a file, since they may hold secrets.
declare -g MOMENT NODE ADDRESS ROLE
declare -ga COMMANDS

private=$(mktemp -d /run/k8s-cluster.hook.XXXXXX)
trap 'rm -rf "$private"' EXIT
for index in "${!COMMANDS[@]}"; do
  printf '%s\n' "${COMMANDS[index]}" >"$private/$MOMENT"
  K8S_CLUSTER_NODE=$NODE K8S_CLUSTER_ADDRESS=$ADDRESS K8S_CLUSTER_ROLE=$ROLE \
    bash -euo pipefail "$private/$MOMENT" 9>&- ||
    fail "command $((index + 1)) of the $MOMENT hook failed with status $?" "fix it, then run the same command again"
done
clear_marker "$MOMENT"
