# shellcheck shell=bash
# Ends an adoption. The files that it replaced stay among the host's copies.
declare -g STATE

clear_marker unfinished-adopt
rm -rf "$STATE/before-adoption"
