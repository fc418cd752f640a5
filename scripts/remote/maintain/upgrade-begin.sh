# shellcheck shell=bash
# Marks the upgrade as begun. WAS says whether the user had cordoned the node, which the drain is about to hide.
declare -g WAS

set_marker upgrading "$WAS"
