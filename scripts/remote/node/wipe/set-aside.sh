# shellcheck shell=bash
# Stops a master and clears it for joining again. Its etcd data and its keys go to the backup folder.
back_up /etc/kubernetes
stop_vip
wipe_node keep-etcd
