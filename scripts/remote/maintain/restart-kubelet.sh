# shellcheck shell=bash
# Restarts a kubelet that runs, which leaves its pods alone. Returns `kubelet-started`.
systemctl try-restart kubelet || fail "cannot restart the kubelet"
value kubelet-started "$(kubelet_started)"
