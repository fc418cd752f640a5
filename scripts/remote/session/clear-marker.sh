# shellcheck shell=bash
# Notes that an operation is finished, where its last part was done elsewhere.
declare -g MARKER
clear_marker "$MARKER"
