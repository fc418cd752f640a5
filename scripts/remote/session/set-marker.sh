# shellcheck shell=bash
# Tells later runs of work that is about to begin.
declare -g MARKER TEXT

set_marker "$MARKER" "$TEXT"
