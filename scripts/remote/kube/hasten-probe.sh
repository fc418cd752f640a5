# shellcheck shell=bash
# Adds an annotation to a pod and removes it. The kubelet probes a pod whenever it changes.
declare -g NAMESPACE POD

for change in k8s-cluster/probe=now k8s-cluster/probe-; do
  admin -n "$NAMESPACE" annotate --overwrite pod "$POD" "$change"
done >/dev/null
