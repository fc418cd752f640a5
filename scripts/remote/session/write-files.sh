# shellcheck shell=bash
# Writes the step's files, and does nothing else.
write_files
