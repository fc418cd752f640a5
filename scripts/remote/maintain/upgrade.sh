# shellcheck shell=bash
# Runs the new kubeadm. Either form can be repeated, and an unfinished `apply` is finished where it began.
declare -g STATE VERSION APPLIES SKIPS_CGROUPS
declare -ga ABSENT_ADDONS

arguments=(node)
if [[ -n $APPLIES || -e $STATE/applying ]]; then arguments=(apply --yes "v$VERSION"); fi
[[ ! -d $STATE/upgrade-patches ]] || arguments+=(--patches "$STATE/upgrade-patches")
[[ -z $SKIPS_CGROUPS ]] || arguments+=(--ignore-preflight-errors SystemVerification)
for addon in "${ABSENT_ADDONS[@]}"; do arguments+=(--skip-phases "addon/$addon"); done
# kubeadm's test pod gets 15 s, which the controllers cannot meet just after an attempt has replaced the API server.
if [[ -e $STATE/applying && -n $(find /etc/kubernetes/tmp -name 'kubeadm-backup-manifests-*' -newer "$STATE/applying" 2>/dev/null) ]]; then
  arguments+=(--ignore-preflight-errors CreateJob)
elif [[ ${arguments[0]} == apply ]]; then
  set_marker applying
fi

# The oldest is left from the last upgrade, and the next has the data from before this upgrade's first try.
trap 'trim_kubeadms_copies 2' EXIT

is_away() { [[ -e /etc/kubernetes/admin.conf ]] && ! KUBECTL_SECONDS=3 admin get --raw /readyz &>/dev/null; }

# A run that was cut short leaves the kubelet still replacing the API server.
if ! kubeadm upgrade "${arguments[@]}"; then
  is_away || fail "kubeadm upgrade failed"
  deadline=$((SECONDS + 120))
  while is_away; do
    ((SECONDS < deadline)) || fail "kubeadm upgrade failed, and the API server is down"
    sleep 1
  done
  kubeadm upgrade "${arguments[@]}" --ignore-preflight-errors CreateJob || fail "kubeadm upgrade failed"
fi
clear_marker applying
