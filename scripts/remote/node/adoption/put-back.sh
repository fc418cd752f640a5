# shellcheck shell=bash
# Undoes take-over.sh, last change first, so that no unit ever names a program that is gone.
declare -g STATE

before=$STATE/before-adoption
[[ -e $STATE/unfinished-adopt ]] || exit 0

if [[ -e /etc/systemd/system/k8s-cluster-service-route.service ]]; then
  systemctl -q disable --now k8s-cluster-service-route
  rm /etc/systemd/system/k8s-cluster-service-route.service
fi
paths=$(text_of "$before/paths" | tac)
while IFS= read -r path; do
  if [[ -z $path ]]; then
    continue
  elif [[ -e $before/files$path || -L $before/files$path ]]; then
    cp -pP "$before/files$path" "$path.old~"
    mv "$path.old~" "$path"
  else
    rm -f "$path"
  fi
done <<<"$paths"
[[ ! -s $before/held ]] || apt-mark unhold "$(<"$before/held")"
systemctl daemon-reload
sync -f "$STATE"
clear_marker unfinished-adopt
rm -rf "$before"
