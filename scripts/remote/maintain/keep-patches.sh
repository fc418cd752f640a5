# shellcheck shell=bash
# Keeps the hand edits for `kubeadm upgrade`. A run that resumes could no longer tell them from the old version's own.
declare -g STATE
declare -ga PATCHES

write_patches "$STATE/upgrade-patches" "${PATCHES[@]}"
sync -d "$STATE" "$STATE/upgrade-patches"
