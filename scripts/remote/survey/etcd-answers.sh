# shellcheck shell=bash
# Returns `alive` if a master runs at the address. Its firewall may show a new host only the API server's port.
declare -g ADDRESS API_PORT

if knock "$ADDRESS" 2380 2>/dev/null || knock "$ADDRESS" "$API_PORT" 2>/dev/null; then value alive yes; fi
