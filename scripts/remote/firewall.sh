# shellcheck shell=bash
# Opens the node's ports and lets pod traffic through. The firewall stays on.
declare -g FIREWALL POD_CIDR VRRP
declare -ga PORTS

case $FIREWALL in
  ufw)
    for port in "${PORTS[@]}"; do ufw allow "${port/-/:}" comment k8s-cluster; done
    [[ -z $VRRP ]] || ufw allow to 224.0.0.18 comment k8s-cluster
    ufw allow from "$POD_CIDR" comment k8s-cluster
    ufw route allow from "$POD_CIDR" comment k8s-cluster
    ufw route allow to "$POD_CIDR" comment k8s-cluster
    ;;
  firewalld)
    # Added twice instead of reloading, which would drop the rules of others.
    for lasting in --permanent --quiet; do
      firewall-cmd "$lasting" "${PORTS[@]/#/--add-port=}"
      [[ -z $VRRP ]] || firewall-cmd "$lasting" --add-protocol=vrrp
      firewall-cmd "$lasting" --zone=trusted --add-source="$POD_CIDR"
    done
    ;;
esac
write_files
