# shellcheck shell=bash
# Stops a master and clears it for joining again. Its etcd data and its keys go to the backup folder.
stop_vip
set_node_aside
