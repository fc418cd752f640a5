# Starts the hub and decides what its mirror and registry serve.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/process.sh"
source "$parts/sites.sh"
source "$parts/upstream.sh"

hub_pid() { recorded_pid "$state/hub/process" || die "the lab is not up; run: scripts/lab up NAME..."; }

hub_network() {
  local pid
  pid=$(hub_pid) && echo "/proc/$pid/ns/net"
}

# Looks at the sockets, since a request would show up in the access log.
hub_listens() {
  local namespace
  namespace=$(hub_network 2>/dev/null) &&
    (($(nsenter --net="$namespace" ss -Hltn 'sport = 8080 or sport = 5000' | wc -l) == 2))
}

start_hub() {
  mkdir -p "$state/hub"
  launch "$state/hub" "$parts/boot-hub"
  await_boot "$state/hub" 30 hub_listens
}

# Usage: publish VERSION...  Links rather than copies, and can add to a running hub.
publish() {
  local built version
  built=$(readlink "$state/built")
  link_into_hub "$built"/{debian,testing,containerd,node}/www
  [[ -z ${LAB_OLD_CONTAINERD:-} ]] || link_into_hub "$built/old-containerd/www"
  for version; do
    link_into_hub "$built/kubernetes-$version/www" "$built/images-$version/registry"
  done
  # Last, so that the user's files and images win over the lab's own.
  [[ -z ${LAB_UPSTREAM:-} ]] || link_into_hub "$(upstream_entry)"/{www,registry}
  publish_stable_labels
  [[ -z ${LAB_UPSTREAM_MANIFESTS:-} ]] || publish_manifests "$LAB_UPSTREAM_MANIFESTS"
  stand_in_for_later_patches
}

# The tool's default may be a newer patch release of Calico or Rook than could be had for the lab.
stand_in_for_later_patches() {
  local folder patch later
  for folder in "$state"/hub/www/raw.githubusercontent.com/{projectcalico/calico,rook/rook}/v*; do
    [[ -d $folder && ! -L $folder ]] || continue
    patch=${folder##*.}
    for ((later = patch + 1; later < patch + 10; later++)); do
      [[ -e ${folder%.*}.$later ]] || ln -s "${folder##*/}" "${folder%.*}.$later"
    done
  done
}

link_into_hub() { cp --recursive --symbolic-link --force "$@" "$state/hub"; }

publish_stable_labels() {
  local releases=$state/hub/www/dl.k8s.io/release version
  for version in $(basename --multiple "$releases"/v1.* | sort -V); do
    printf %s "$version" >"$releases/stable-1.$(cut -d . -f 2 <<<"$version").txt"
  done
}

# The folder holds files named like calico-v3.32.1.yaml, kube-flannel-v0.28.9.yml and rook-crds-v1.20.6.yaml.
publish_manifests() {
  local raw=$state/hub/www/raw.githubusercontent.com file name version folder
  for file in "$1"/calico-*.yaml "$1"/kube-flannel-*.yml "$1"/rook-*.yaml; do
    [[ ${file##*/} =~ ^(.+)-(v[0-9.]+)(\.ya?ml)$ ]] || continue
    name=${BASH_REMATCH[1]}${BASH_REMATCH[3]}
    version=${BASH_REMATCH[2]}
    case $name in
      calico*) folder=projectcalico/calico/$version/manifests ;;
      rook-*) folder=rook/rook/$version/deploy/examples name=${name#rook-} ;;
      *) folder=flannel-io/flannel/$version/Documentation ;;
    esac
    install -D -m 644 "$file" "$raw/$folder/$name"
  done
  [[ -d $raw ]] || die "LAB_UPSTREAM_MANIFESTS: no Calico or Flannel manifest in $1"
}

lab_mirror_log() {
  hub_pid >/dev/null
  cat "$state/hub/access.log"
}

# Both servers go on running, behind a rule that refuses everyone.
lab_offline() {
  in_hub nft 'add table ip offline; add chain ip offline input { type filter hook input priority 0; };
    add rule ip offline input tcp dport { 443, 5000, 8080 } reject with tcp reset'
}

lab_online() { in_hub nft 'add table ip offline; delete table ip offline'; }

in_hub() { nsenter --net="$(hub_network)" chroot "$state/built/debian/tools" "$@"; }
