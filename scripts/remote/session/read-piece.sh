# shellcheck shell=bash
# Returns `piece`: 4 MB of a file in the session's incoming folder, as base64. It is empty past the file's end.
declare -g INCOMING NAME PIECE

piece() { dd if="$INCOMING/$NAME" bs=4M skip="$PIECE" count=1 status=none | base64 -w 0; }
result piece piece
