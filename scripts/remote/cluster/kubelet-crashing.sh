# shellcheck shell=bash
# Returns `trouble` if systemd keeps restarting the kubelet, or the runtime starts no pod.
if kubelet_is_crashing; then
  value trouble "the kubelet keeps crashing"
elif runtime_is_failing; then
  value trouble "containerd cannot start a pod"
fi
