# shellcheck shell=bash
# Starts a server in the test pod's network that sends back what it gets. The pod's image has no programs, so the
# server is the host's. It runs as nobody and among the pod's processes, so it ends with the pod, whatever becomes of
# the run.
declare -g PORT

pod=$(pod_process) || fail "its test pod counts as running, but has no process here" "restart containerd and the kubelet"
has systemd-socket-activate || fail "the host lacks systemd-socket-activate, which is a part of systemd"
set -m
nsenter --target "$pod" --net --pid --setuid 65534 --setgid 65534 \
  systemd-socket-activate --listen "$PORT" --accept --inetd cat &>/dev/null &
disown
