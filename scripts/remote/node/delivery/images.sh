# shellcheck shell=bash
# Returns the images that are whole, and those that are pinned. Before containerd runs there are none.
systemctl -q is-active containerd || exit 0
result whole ctr -n k8s.io images check --quiet
result pinned ctr -n k8s.io images ls 'labels."io.cri-containerd.pinned"==pinned'
