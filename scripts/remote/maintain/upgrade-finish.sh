# shellcheck shell=bash
# Deletes the staged files, and marks the upgrade as finished.
declare -g STATE

rm -rf "${STATE:?}/staged"
clear_marker upgrading
