# shellcheck shell=bash
# Deletes the staged files and kubeadm's older copies, and marks the upgrade as finished.
declare -g STATE

rm -rf "${STATE:?}"/{staged,upgrade-patches}
trim_kubeadms_copies 0
clear_marker upgrading
