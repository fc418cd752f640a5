# shellcheck shell=bash
# The few lines that say why a node is unwell. Only parts that are in trouble are quoted.
set +e

journal() { journalctl -q -u "$1" --since -10min -n 300 -o cat 2>/dev/null; }

# Passes lines on, and after each that complains of a taken port, names the program that has it.
name_port_holders() {
  local line port
  while IFS= read -r line; do
    printf '%s\n' "$line"
    [[ $line =~ :([0-9]+):\ bind:\ address\ already\ in\ use ]] || continue
    port=${BASH_REMATCH[1]}
    if [[ $(ss -Hltnp "sport = :$port") =~ \(\(\"([^\"]+)\",pid=([0-9]+) ]]; then
      echo "port $port is taken by ${BASH_REMATCH[1]}, process ${BASH_REMATCH[2]}"
    fi
  done
}

# An etcd that starts without its data makes a new database, in which the API server makes only its own namespaces.
etcd_data() {
  local folder keys
  [[ -e /etc/kubernetes/manifests/etcd.yaml && $(node_state) == master ]] || return 0
  for folder in /var /var/lib /var/lib/etcd; do
    if grep -qsE "^[^#[:space:]]+[[:space:]]+$folder/?[[:space:]]" /etc/fstab && ! mountpoint -q $folder; then
      echo "$folder is in /etc/fstab, but is not mounted"
    fi
  done
  if keys=$(etcdctl get --keys-only /registry/namespaces/kube-system 2>/dev/null) && [[ -n $keys ]] &&
    keys=$(etcdctl get --keys-only /registry/configmaps/kube-system/kubeadm-config) && [[ -z $keys ]]; then
    echo "etcd has none of the cluster's data in /var/lib/etcd"
  fi
}

decisive_lines() {
  local unit state component log
  etcd_data
  for unit in containerd kubelet; do
    state=$(systemctl show "$unit" -p SubState --value)
    [[ $(systemctl show "$unit" -p LoadState --value) != not-found ]] || continue
    [[ $unit != kubelet || -e /var/lib/kubelet/config.yaml ]] || continue
    if [[ $state == dead ]]; then
      echo "$unit is stopped"
    elif [[ $state != running ]]; then
      echo "$unit is not running ($state)"
      journal "$unit" | grep -iE 'command failed|^error|^containerd: |level=fatal|failed to (load|run)|failed at step|address already in use' |
        tail -n 1 | sed "s/^/$unit: /"
    elif [[ $unit == containerd ]]; then
      journalctl -q "_PID=$(systemctl show containerd -p MainPID --value)" -b -o cat |
        grep -E 'failed to load plugin.*cri' | tail -n 1 | sed 's/^/containerd: /'
    else
      journal kubelet | tail -n 30 | grep -E '^E[0-9]{4}' | sed 's/^[^]]*] //' | awk '!seen[substr($0, 1, 40)]++' |
        tail -n 3 | sed 's/^/kubelet: /'
    fi
  done
  runtime_errors | tail -n 1 | sed 's/^[^]]*] /kubelet: /'
  for component in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    [[ -e /etc/kubernetes/manifests/$component.yaml ]] || continue
    if is_running "$component" && (($(restarts_of "$component") < 2)); then continue; fi
    log=$(newest_log "$component")
    if [[ -z $log ]]; then
      echo "$component never started"
    else
      # A stack trace follows its cause.
      { grep -m 1 -E 'flag provided but not defined|unknown flag|"level":"(panic|fatal)"| (panic|fatal error): ' "$log" || tail -n 2 "$log"; } |
        sed 's/,"stacktrace":.*//' |
        cut -d ' ' -f 4- | grep . | sed "s/^/$component: /"
    fi
  done
  df -Pk /var/lib/kubelet /var/lib/containerd 2>/dev/null | awk 'NR > 1 && $4 < 10240 {print $6 ": no space left on device"}'
}

all_lines() { decisive_lines | name_port_holders; }

result lines all_lines || true
