# shellcheck shell=bash
# Waits for the API server of a master that is starting, for as long as there is hope.
declare -g PATIENCE

# etcd panics at a damaged database, which no restart cures. The kubelet's pauses between restarts grow to minutes.
etcd_has_panicked() {
  ! is_running etcd && (($(restarts_of etcd) > 1)) && grep -qsE '"level":"panic"| panic: ' "$(newest_log etcd)"
}

started=$SECONDS deadline=$((SECONDS + PATIENCE)) last_seen=$SECONDS
etcd_restarts=$(restarts_of etcd) api_restarts=$(restarts_of kube-apiserver)
until answer=$(KUBECTL_SECONDS=5 admin get --raw /readyz 2>&1); do
  if is_running kube-apiserver; then last_seen=$SECONDS; fi
  if ((SECONDS >= deadline)); then
    why="does not answer"
  elif kubelet_is_crashing; then
    why="is down, and the kubelet keeps crashing"
  elif ((SECONDS - last_seen > 5)) && [[ $(systemctl is-active kubelet) == inactive && -z $(systemctl list-jobs --no-legend kubelet.service) ]]; then
    why="is down, and the kubelet is stopped"
  elif keeps_crashing etcd "$etcd_restarts" || { ((SECONDS - started > 20)) && etcd_has_panicked; }; then
    why="is down, and etcd keeps crashing"
  elif keeps_crashing kube-apiserver "$api_restarts"; then
    why="keeps crashing"
  elif ((SECONDS - last_seen > 90)); then
    why="is not running"
  elif [[ $answer == *@(x509:|Unauthorized|'must be logged in')* ]]; then
    why="refuses the admin credentials"
  else
    sleep 0.5
    continue
  fi
  printf '%s\n' "${answer##*$'\n'}"
  fail "the API server $why"
done
