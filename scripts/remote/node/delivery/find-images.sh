# shellcheck shell=bash
# For each image that containerd has whole and pinned, returns its digest and its manifest, under its name.
declare -ga IMAGES

whole=$(ctr -n k8s.io images check --quiet) || fail "containerd does not list its images"
pinned=$(ctr -n k8s.io images ls 'labels."io.cri-containerd.pinned"==pinned')
while read -r name _ digest _; do
  [[ " ${IMAGES[*]} " == *" $name "* && $'\n'$whole$'\n' == *$'\n'"$name"$'\n'* ]] || continue
  value "$name" "$digest $(ctr -n k8s.io content get "$digest")"
done <<<"$pinned"
