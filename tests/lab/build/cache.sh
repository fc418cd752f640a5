# Fills the build cache: one folder a recipe, in it one entry a part, each whole or absent.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/..
source "$(dirname "${BASH_SOURCE[0]}")/../doctor.sh"
source "$parts/build/debian.sh"
source "$parts/build/releases.sh"
source "$parts/build/images.sh"

# Prints the Kubernetes versions to serve, oldest first: those that are named, or else those that LAB_UPSTREAM has.
kubernetes_versions() {
  local version wanted=${LAB_KUBERNETES_VERSIONS:-} releases=${LAB_UPSTREAM:-/nowhere}/files/dl.k8s.io/release
  if [[ -z $wanted && -d $releases ]]; then wanted=$(find "$releases/" -maxdepth 1 -name 'v1.*' -printf '%f,' | tr -d v); fi
  wanted=${wanted:-1.34.3}
  for version in ${wanted//,/ }; do
    [[ $version =~ ^1\.[0-9]+\.[0-9]+$ ]] || die "LAB_KUBERNETES_VERSIONS: '$version' is not like 1.34.3"
    echo "$version"
  done | sort -uV
}

# The cache folder for this recipe, architecture and source of binaries.
recipe_folder() {
  local key
  key=$({ cat "$parts"/build/* && architecture && binary_source; } | sha256sum)
  realpath -m "$cache/${key:0:12}"
}

# Usage: cached FOLDER BUILDER ARGUMENT...  The builder fills its current folder.
cached() {
  local entry=$1
  [[ ! -d $entry ]] || return 0
  say "building ${entry##*/}"
  remove_tree "$entry.partial"
  mkdir "$entry.partial"
  (
    cd "$entry.partial"
    "${@:2}"
  ) </dev/null >&2
  mv "$entry.partial" "$entry"
}

lab_build() (
  local built versions version jobs=()
  umask 022
  versions=$(kubernetes_versions)
  install_prerequisites
  built=$(recipe_folder)
  lock_folder "$built"
  [[ -d $built/debian && -d $built/containerd || -n $(debian_mirror) ]] || refresh_apt_lists

  cached "$built/debian" build_debian &
  jobs+=($!)
  {
    cached "$built/containerd" build_containerd_release forky
    [[ -z ${LAB_OLD_CONTAINERD:-} ]] || cached "$built/old-containerd" build_containerd_release trixie
    cached "$built/testing" build_testing_repository
    cached "$built/node" build_node_releases
    for version in $versions; do
      cached "$built/kubernetes-$version" build_kubernetes_release "$version"
    done
  } &
  jobs+=($!)
  wait_for_jobs "${jobs[@]}" || die "the build failed"

  for version in $versions; do
    cached "$built/images-$version" build_images "$built" "$version"
  done
)
