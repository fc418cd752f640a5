# shellcheck shell=bash
# Returns `folder`: where scp may put files for this session.
open_incoming
