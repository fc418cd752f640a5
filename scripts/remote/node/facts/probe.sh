# shellcheck shell=bash
# Reads everything that the checks and the plan need. Changes nothing.
declare -g STATE LOGIN_USER AT_REST
declare -ga PATHS TOOLS SYSCTLS
set +e

# cloud-init may yet change the name, the network or the packages. A run that it started must not wait for it.
if [[ -n $AT_REST && -d /run/cloud-init && $(node_state) == fresh ]] && ! grep -q /cloud- /proc/self/cgroup &&
  [[ $(systemctl list-jobs --no-legend cloud-final.service) == *cloud-final* ]]; then
  frame locked cloud-init
  exit 75
fi

present() { if "${@:2}"; then value "$1" yes; fi; }
file() { if [[ -f $1 ]]; then value "file:$1" "$(<"$1")"; fi; }

# These are the distributions' bundles, where containerd looks for certificate authorities.
lacks_trust_store() {
  local bundle
  for bundle in /etc/ssl/{certs/ca-certificates.crt,ca-bundle.pem,cert.pem} \
    /etc/pki/{tls/certs/ca-bundle.crt,ca-trust/extracted/pem/tls-ca-bundle.pem}; do
    [[ ! -s $bundle ]] || return 1
  done
}

# Names the tool whose rules drop what they do not know, unless they know the kubelet's port.
closed_packet_filter() {
  local rules
  rules=$(iptables -w 2 -S INPUT 2>/dev/null)
  if [[ $rules =~ -P\ INPUT\ DROP|-A\ INPUT\ -j\ (DROP|REJECT) ]]; then
    [[ $(iptables -w 2 -S) == *10250* ]] || value packet-filter iptables
  elif has nft && [[ $(nft list chains 2>/dev/null) =~ hook\ input[^}]*policy\ drop ]]; then
    [[ $(nft list ruleset 2>/dev/null) == *10250* ]] || value packet-filter nftables
  fi
}

lacks_bridge_rules() {
  ! iptables -w 2 -t nat -C POSTROUTING -j K8S-CLUSTER || ! iptables -w 2 -C FORWARD -j K8S-CLUSTER ||
    [[ $(iptables -w 2 -t nat -S K8S-CLUSTER) != *MASQUERADE* || $(iptables -w 2 -S K8S-CLUSTER) != *ACCEPT* ]]
} 2>/dev/null

# names KEY PATH...: the paths that exist, one on each line.
names() {
  local path all=''
  for path in "${@:2}"; do [[ ! -f $path ]] || all+=$path$'\n'; done
  value "$1" "${all%$'\n'}"
}

# The kubelet reads every file in its folder, so a copy such as kube-apiserver.yaml.bak competes with its original.
control_plane() {
  local folder=/etc/kubernetes/manifests component path lost='' stopped='' copies='' rivals=''
  local -a words
  local -A running=()
  # Its arguments tell the cluster's own component from a pod's program of the same name.
  while read -r path; do
    mapfile -d '' -t words 2>/dev/null <"${path%comm}cmdline"
    [[ ${words[*]} == */etc/kubernetes/* ]] || continue
    running[${words[0]##*/}]=yes
    result "command:${words[0]##*/}" printf '%s\n' "${words[@]}"
  done < <(grep -lsxE 'etcd|kube-(apiserver|controller|scheduler)' /proc/[0-9]*/comm)
  for component in kube-controller-manager kube-scheduler; do
    if [[ ! -s $folder/$component.yaml ]]; then
      lost+=$component$'\n'
    elif [[ -z ${running[$component]:-} ]]; then
      stopped+=$component$'\n'
    fi
  done
  for path in "$folder"/*; do
    [[ -f $path && $(<"$path") =~ $'\n'\ \ name:\ (etcd|kube-(apiserver|controller-manager|scheduler))$'\n' ]] || continue
    component=${BASH_REMATCH[1]}
    [[ $path != "$folder/$component.yaml" && -f $folder/$component.yaml ]] || continue
    copies+=$path$'\n'
    cmp -s "$path" "$folder/$component.yaml" || rivals+=$path$'\n'
  done
  if [[ $(text_of $folder/kube-controller-manager.yaml) =~ --cluster-signing-cert-file=([^[:space:]\"\']+) ]]; then
    path=${BASH_REMATCH[1]}
    if [[ -f $path && $(<"$path") == *'BEGIN CERTIFICATE'*'BEGIN CERTIFICATE'* ]]; then value signing-bundle "$path"; fi
  fi
  value lost-manifests "${lost%$'\n'}"
  value stopped-components "${stopped%$'\n'}"
  value manifest-copies "${copies%$'\n'}"
  value rival-manifests "${rivals%$'\n'}"
}

value hostname "$(</proc/sys/kernel/hostname)"
value architecture "$(uname -m)"
value boot-id "$(</proc/sys/kernel/random/boot_id)"
value network-namespace "$(readlink /proc/self/ns/net)"
value cpus "$(nproc)"
images=$(sed -nE "s/^root *= *[\"']([^\"']+).*/\1/p" /etc/containerd/config.toml 2>/dev/null)
file_system disk:kubelet /var/lib/kubelet
file_system disk:images "${images:-/var/lib/containerd}"
file_system disk:etcd /var/lib/etcd
file_system disk:programs /usr/local
state=$(node_state)
value state "$state"
value libc "$(getconf GNU_LIBC_VERSION 2>/dev/null)"
present systemd test -d /run/systemd/system
present container test -e /run/systemd/container
present docker has dockerd
present foreign-etcd has_foreign_etcd_data
if [[ $state == fresh ]]; then
  present prepared test -d "$STATE"
  present cluster-copies test -n "$(cluster_copies)"
fi
# A container sees the outer machine's devices.
[[ -e /run/systemd/container ]] || present ceph-volumes grep -qs '^csi-vol-' /sys/bus/rbd/devices/*/name
present no-trust-store lacks_trust_store
present network-manager test -d /run/NetworkManager
present bridge-netfilter test -d /proc/sys/net/bridge
if [[ ! -d /proc/sys/net/bridge && ! -e /run/systemd/container ]] && has modprobe && ! modprobe -qn br_netfilter; then
  value kernel-without-modules "$(uname -r)"
fi
value cpu-flags "$(sed -n '/^flags/{s/.*: //p;q}' /proc/cpuinfo)"
# The file is absent until its module loads, which says nothing against the host.
conntrack_limit=/proc/sys/net/netfilter/nf_conntrack_max
present conntrack-read-only test -e $conntrack_limit -a ! -w $conntrack_limit
present swap-in-fstab grep -qsE '^[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]]' /etc/fstab
if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
  value cgroup2 "$(</sys/fs/cgroup/cgroup.controllers)"
else
  present cgroup1-memory test -e /sys/fs/cgroup/memory/memory.limit_in_bytes
fi
if has ufw && grep -qsx ENABLED=yes /etc/ufw/ufw.conf; then
  value firewall ufw
elif has firewall-cmd && systemctl -q is-active firewalld; then
  value firewall firewalld
else
  closed_packet_filter
fi
if has ip; then
  result addresses ip -4 -j address show up scope global
  result routes ip -4 -j route show
fi
# Naming a port's program reads every process, so ssh's port alone is not worth it.
if has ss && [[ -n $(ss -Hltn 'sport != 22') ]]; then result listening ss -Hltnp; fi

found=()
for tool in "${TOOLS[@]}"; do
  if has "$tool"; then found+=("$tool"); fi
done
value tools "${found[*]}"
for path in "${PATHS[@]}" "${SYSCTLS[@]/#//proc/sys/}" /etc/containerd/certs.d/[!_]*/{hosts.toml,k8s-cluster-ca.pem} \
  /{etc,run,usr/lib}/systemd/system/kubelet.service.d/*.conf; do
  file "$path"
done
names cni-files /etc/cni/net.d/*.{conf,conflist,json}
# An enabled unit starts at the next boot, even if it is stopped now.
names other-kubernetes /etc/systemd/system/*.wants/{k3s*,rke2-{server,agent},k0s{controller,worker},snap.microk8s.daemon-kubelite}.service
names static-pods /etc/kubernetes/manifests/*
for path in /etc/kubernetes/manifests/{etcd,kube-{apiserver,controller-manager,scheduler}}.yaml; do
  component=${path##*/}
  [[ ! -s $path ]] || value "manifest:${component%.yaml}" "$(<"$path")"
done
present own-snapshotter grep -qsE '^ *snapshotter *=' /etc/containerd/conf.d/*.toml
flags=("$STATE"/*)
value flags "${flags[*]##*/}"
# These cost a third of the probe, and a fresh host has nothing to show.
if [[ $state != fresh ]] || has containerd || has kubelet || has keepalived; then
  result units systemctl show containerd kubelet keepalived k8s-cluster-{routes,service-route,peers,balancer} \
    -p Id -p SubState -p UnitFileState -p ExecStart
  value kubelet-started "$(kubelet_started)"
fi

# What a node is really doing, whatever its files say.
if [[ $state == @(worker|master) ]]; then
  kubelet=$(systemctl show kubelet -p MainPID --value)
  if mapfile -d '' -t words 2>/dev/null <"/proc/$kubelet/cmdline"; then
    result kubelet-command printf '%s\n' "${words[@]}"
  fi
  if [[ -f /etc/kubernetes/kubelet.conf && $(</etc/kubernetes/kubelet.conf) =~ server:\ https://([^[:space:]]+) ]]; then
    value kubelet-server "${BASH_REMATCH[1]}"
  fi
  if [[ -e /etc/k8s-cluster/routes.sh ]]; then present no-bridge-rules lacks_bridge_rules; fi
  if [[ -e /etc/kubernetes/manifests/etcd.yaml ]]; then value etcd-health "$(http_get 2381 /health)"; fi
  value joined "$(stat -c %Y "$STATE/node-name" 2>/dev/null || stat -c %Y /etc/kubernetes/pki/ca.crt)"
  value api-server "$(own_api_server)"
  value master-address "$(master_address)"
  if [[ $state == master ]]; then control_plane; fi
  path=/etc/systemd/system/kubelet.service.d/10-kubeadm.conf
  if [[ -f $path && -s $STATE/written/${path//\//-} && $(cksum <$path) != "$(<"$STATE/written/${path//\//-}")" ]]; then
    value edited-drop-in yes
  fi
  # With its imports and defaults. Only these lines are taken, since others hold passwords.
  if settings=$(within 10 containerd config dump 2>/dev/null); then
    value containerd-settings "$(grep -E '^ *(SystemdCgroup|config_path) =' <<<"$settings")"
  fi
  names cni-programs /opt/cni/bin/*
  for path in /etc/cni/net.d/*.{conf,conflist,json}; do file "$path"; done
fi

# A stamp lists the files that this tool installed, with their sizes, which a power cut would spoil.
for component in containerd runc cni-plugins crictl kubeadm kubelet kubectl helm; do
  if [[ -f $STATE/installed/$component ]]; then
    mapfile -t stamp <"$STATE/installed/$component"
    sized=("${stamp[@]:1}")
    if ((${#sized[@]})) && [[ $(stat -c '%s %n' "${sized[@]#* }" 2>&1) == "$(printf '%s\n' "${sized[@]}")" ]]; then
      value "installed:$component" "${stamp[0]}"
      continue
    fi
    # On a working node, whole files that differ were replaced on purpose: by its admin, or by Calico.
    [[ $state == @(worker|master) && ${#sized[@]} -gt 0 ]] || continue
    for path in "${sized[@]#* }"; do [[ -s $path ]] || continue 2; done
  fi
  case $component in
    cni-plugins) asked=(/opt/cni/bin/bridge) ;;
    kubeadm) asked=(kubeadm version -o short) ;;
    kubectl) asked=(kubectl version --client) ;;
    helm) asked=(helm version --short) ;;
    *) asked=("$component" --version) ;;
  esac
  if has "${asked[0]}"; then value "found:$component" "$(command -v "${asked[0]}" && within 10 "${asked[@]}" 2>&1)"; fi
done

IFS=: read -r _ _ _ _ _ home _ <<<"$(getent passwd "$LOGIN_USER")"
value home "$home"
if [[ -e $home/.kube/config ]]; then
  result user-kubeconfig cat "$home/.kube/config" || value user-kubeconfig unreadable
fi
printf -v now '%(%s)T' -1
value clock "$now"
