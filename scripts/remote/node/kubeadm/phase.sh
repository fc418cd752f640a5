# shellcheck shell=bash
# Runs one phase of `kubeadm init` again on a working master, for a changed setting.
declare -g CONFIG ROLL_OUT
declare -ga PHASE

printf '%s' "$CONFIG" | kubeadm init phase "${PHASE[@]}" --config /dev/stdin ||
  fail "kubeadm rejects the new configuration" "fix the file given with --kubeadm-config"
if [[ -n $ROLL_OUT ]]; then
  # Its own strategy replaces the pods one node at a time.
  admin_change -n kube-system rollout restart "$ROLL_OUT"
  KUBECTL_SECONDS=250 admin -n kube-system rollout status --timeout 240s "$ROLL_OUT" ||
    fail "$ROLL_OUT did not come back on every node" "see its pods with: k8s-cluster status"
fi
write_files
