# shellcheck shell=bash
# Writes the units and configuration of containerd and the kubelet, and restarts only what changed.
declare -g STATE MEMBER RESTART_KUBELET NEW_KUBELET_CONFIG
declare -ga FILE_PATHS PATCHES

drop_in=/etc/systemd/system/kubelet.service.d/10-kubeadm.conf
working=$STATE/working-kubelet.tar
containerd_files=(/etc/containerd/config.toml /etc/systemd/system/containerd.service{,.d/k8s-cluster-proxy.conf})
# Their checksums tell this tool's files from edited ones.
for path in "${containerd_files[@]//\//-}"; do containerd_files+=("$STATE/written/$path"); done
working_containerd=$STATE/working-containerd.tar

restart_kubelet() {
  local port address
  port=$(sed -n 's/^healthzPort: //p' /var/lib/kubelet/config.yaml)
  address=$(sed -n 's/^healthzBindAddress: //p' /var/lib/kubelet/config.yaml)
  # YAML quotes an address such as ::.
  address=${address//[\'\"]/}
  systemctl restart kubelet
  # Port 0 turns the health check off. A kubelet with bad settings exits at once, and stays down for 10 s.
  if [[ $port == 0 ]]; then
    sleep 5
    systemctl -q is-active kubelet || return 1
    return 0
  fi
  until [[ $(http_get "${port:-10248}" /healthz "$address") == *' 200 '* ]]; do
    if kubelet_is_crashing; then return 1; fi
    sleep 0.2
  done
}

# Gives the kubelet the settings that it last ran with, and fails.
roll_back() {
  journalctl -q -u kubelet -n 300 -o cat | grep -iE 'command failed|^error|failed to (load|run)' | tail -n 1 || true
  [[ -e $working ]] || fail "the kubelet keeps crashing"
  tar -xpPf "$working"
  rm -f "$(sum_file_of "$drop_in")"
  # The cluster has stored the bad configuration too. This makes the next run store and fetch it again.
  if [[ -n $NEW_KUBELET_CONFIG ]]; then
    echo '# rolled back' >"$STATE/applied/kubelet.yaml"
    rm -f "$(sum_file_of "$STATE/applied/kubelet.yaml")"
  fi
  systemctl daemon-reload
  restart_kubelet || fail "the kubelet keeps crashing"
  rm "$working"
  clear_marker restart-kubelet
  fail "the kubelet keeps crashing with the new settings, and has its old ones again"
}

# roll_back_containerd MESSAGE: gives containerd the settings that it last ran with, and fails.
roll_back_containerd() {
  local path saved=/run/k8s-cluster.private
  local advice="fix the setting or the file in /etc/containerd/conf.d that these lines name, and run the command again"
  journalctl -q -u containerd -n 300 -o cat | grep -iE '^containerd: |level=(error|fatal)|failed to load' | tail -n 1 || true
  [[ -e $working_containerd ]] || fail "$1" "$advice"
  # Each file is replaced in one move, since the next run takes the host's own settings from what it finds.
  rm -rf "$saved"
  install -d -m 700 "$saved"
  tar -xpf "$working_containerd" -C "$saved" 2>/dev/null
  for path in "${containerd_files[@]}"; do
    if [[ -e $saved$path || -L $saved$path ]]; then
      cp -a "$saved$path" "$path.new~"
      sync -f "${path%/*}"
      mv "$path.new~" "$path"
    else
      rm -f "$path"
    fi
  done
  rm -r "$saved"
  sync -f /etc/containerd
  systemctl daemon-reload
  systemctl reset-failed containerd
  within 90 systemctl restart containerd || fail "$1, nor with its old settings" "$advice"
  rm "$working_containerd"
  fail "$1 with the new settings, and has its old ones again" "$advice"
}

# containerd_settings ARGUMENT...: each setting that containerd prints, on a line with the name of its table.
containerd_settings() {
  containerd "$@" 2>/dev/null | awk '{ $1 = $1 } /^\[/ { table = $0 " "; next } / = / { print table $0 }'
}

# containerd itself knows its defaults and its older formats, so it is asked what the old file meant.
# Only names are shown, since a value may be a password.
name_lost_containerd_settings() {
  local old kept lost path advice="put those that you need in a file in /etc/containerd/conf.d"
  if ! old=$(containerd_settings --config "$1" config dump) ||
    ! kept=$(containerd_settings config dump && containerd_settings config default); then
    warn "containerd cannot say which other settings $1 had; $advice"
    return
  fi
  # A registry's mirrors and TLS settings may have moved to a file of its own.
  for path in "${FILE_PATHS[@]}"; do
    [[ $path =~ /certs\.d/([^/]+)/hosts\.toml$ ]] || continue
    path=${BASH_REMATCH[1]/#_default/[*]}
    old=$(sed -E "/\.registry\.(mirrors\..?$path.?|configs\..?$path.?\.tls)\] /d" <<<"$old")
  done
  lost=$(awk -F ' = ' 'NR == FNR { kept[$0]; next }
    !($0 in kept) && $1 !~ /^(version|imports)$/ { printf "%s%s", comma, $1; comma = ", " }' <(echo "$kept") <(echo "$old"))
  [[ -z $lost ]] || warn "these settings of $1 are no longer in force: $lost; $advice"
}

# An interrupted run has kept them already.
if [[ -n $MEMBER && ! -e $working && ! -e $STATE/restart-kubelet && -n $(kubelet_started) ]]; then
  tar -cPf "$working.part" --ignore-failed-read "$drop_in" /var/lib/kubelet/config.yaml
  sync -d "$working.part" && mv "$working.part" "$working"
fi

if [[ ${FILE_PATHS[*]} == *containerd* && ! -e $working_containerd ]] && systemctl -q is-active containerd; then
  mkdir -p "$STATE"
  # They may hold passwords.
  (umask 077 && tar -cPf "$working_containerd.part" --ignore-failed-read "${containerd_files[@]}" 2>/dev/null)
  sync -d "$working_containerd.part" && mv "$working_containerd.part" "$working_containerd"
fi

if [[ -n $NEW_KUBELET_CONFIG ]]; then
  set_marker restart-kubelet
  back_up /var/lib/kubelet/config.yaml
  write_patches /run/k8s-cluster.private "${PATCHES[@]}"
  kubeadm upgrade node phase kubelet-config --patches /run/k8s-cluster.private ||
    fail "cannot fetch the cluster's new kubelet configuration"
  rm -r /run/k8s-cluster.private
fi
write_files
[[ -z ${OLD_CONTAINERD_CONFIG:-} ]] || name_lost_containerd_settings "$OLD_CONTAINERD_CONFIG"
systemctl -q --no-reload enable containerd kubelet
systemctl daemon-reload

if [[ -e $STATE/restart-containerd ]] || ! systemctl -q is-active containerd; then
  echo "restarting containerd"
  within 90 systemctl restart containerd || roll_back_containerd "containerd does not start"
  # Read back what is in force: an imported file can undo the settings.
  [[ $(containerd config dump) == *'SystemdCgroup = true'* ]] ||
    fail "containerd does not use the systemd cgroup driver" "see what /etc/containerd/conf.d overrides"
  plugins=$(ctr plugins ls)
  grep -qE '^io.containerd.grpc.v1 +cri .* ok' <<<"$plugins" || roll_back_containerd "containerd does not load its CRI plugin"
  runc --version >/dev/null || fail "runc does not start" \
    "install what that line says is missing, or choose another --runc-version"
  rm -f "$working_containerd"
  clear_marker restart-containerd
fi
rm -f "$working_containerd"

# On a host that has yet to join, kubeadm starts the kubelet.
if [[ -n $MEMBER ]]; then
  if [[ -e $STATE/restart-kubelet || -n $RESTART_KUBELET || -z $(kubelet_started) ]]; then
    echo "restarting the kubelet"
    restart_kubelet || roll_back
  fi
fi
rm -f "$working"
clear_marker restart-kubelet
value kubelet-started "$(kubelet_started)"
