# shellcheck shell=bash
# Stops keepalived for good. The package stays.
stop_vip
clear_marker restart-keepalived
