# shellcheck shell=bash
# Stops a master and clears it for joining again. Its etcd data and its keys go to the backup folder.
# shellcheck disable=SC2034 # wipe.sh reads it
declare -ga KEPT_FILES

stop_vip
keeping_files set_node_aside
