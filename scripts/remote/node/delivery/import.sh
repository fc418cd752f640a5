# shellcheck shell=bash
# Imports a copied archive, and gives each image the whole name by which the kubelet asks for it. It pins them, since
# the kubelet could not pull them again after its garbage collection. A pin belongs to the name, so it leaves an image
# that is replaced. If the import fails, each name keeps the image that it had.
declare -g INCOMING ARCHIVE PLATFORM
declare -ga IMAGES IMPORTED_AS

# containerd moves a name before it unpacks the layers, so the old images are held under this one meanwhile.
previous=k8s-cluster.invalid/previous
flags=()
if [[ $(ctr images import --help) == *--local* ]]; then flags+=(--local); fi

images() { ctr -n k8s.io images "$@"; }
tag() { images tag "${flags[@]}" --force "$1" "$2" >/dev/null; }
was_there() { [[ $'\n'$before$'\n' == *$'\n'"$1"$'\n'* ]]; }

put_names_back() {
  local index
  for index in "${!IMAGES[@]}"; do
    if was_there "${IMAGES[index]}"; then
      tag "$previous:$index" "${IMAGES[index]}"
    else
      images rm "${IMAGES[index]}" &>/dev/null
    fi
  done
}

# It also takes those that a power cut left.
release_previous() {
  local name
  for name in $(images ls --quiet); do
    if [[ $name == "$previous":* ]]; then images rm "$name" >/dev/null; fi
  done
}

trap 'rm -f "$INCOMING/$ARCHIVE"' EXIT
before=$(images ls --quiet)
for index in "${!IMAGES[@]}"; do
  if was_there "${IMAGES[index]}"; then tag "${IMAGES[index]}" "$previous:$index"; fi
done

# The archive goes first, since the cause may be a full disk.
trap 'rm -f "$INCOMING/$ARCHIVE"; put_names_back; release_previous' EXIT
images import "${flags[@]}" --platform "$PLATFORM" "$INCOMING/$ARCHIVE" || fail "containerd cannot import the images"
for index in "${!IMAGES[@]}"; do
  if [[ ${IMAGES[index]} != "${IMPORTED_AS[index]}" ]]; then tag "${IMPORTED_AS[index]}" "${IMAGES[index]}"; fi
  images label "${IMAGES[index]}" io.cri-containerd.pinned=pinned >/dev/null
done
trap 'rm -f "$INCOMING/$ARCHIVE"' EXIT
release_previous
