# shellcheck shell=bash
# The copies in the backup folder. Sent once, with the session.
# A file that the tool replaced is copied to a dated folder, where it stays. A cluster's keys and data are copied to
# a numbered folder, `cluster.*`. Only a few of those are kept, and a wipe deletes them.
declare -g STATE

new_copy=$STATE/backup/cluster.unfinished

# The place, unique to this moment, where a copy of a path is kept.
backup_path() {
  local folder
  printf -v folder '%s/backup/%(%Y%m%dT%H%M%S)T.%s' "$STATE" -1 "$RANDOM"
  mkdir -p "$folder${1%/*}"
  chmod 700 "$STATE/backup"
  printf '%s\n' "$folder$1"
}

# A file that has a copy already is not copied again.
back_up() {
  local copy
  [[ -e $1 ]] || return 0
  for copy in "$STATE"/backup/[0-9]*"$1"; do
    if cmp -s "$1" "$copy"; then return; fi
  done
  copy=$(backup_path "$1")
  cp -pRL "$1" "$copy"
  echo "kept the old $1 as $copy"
}

# Starts a copy of the cluster with /etc/kubernetes. A wipe that was cut short goes on with the copy that it began,
# so that the keys and the data stay together.
begin_cluster_copy() {
  if [[ -d $new_copy && ! -e $STATE/resetting ]]; then finish_cluster_copy; fi
  install -d -m 700 "$STATE/backup" "$new_copy"
  add_to_cluster_copy /etc/kubernetes
}

# The path arrives whole or not at all. /etc/kubernetes/tmp is left out, since it holds kubeadm's own copies of etcd.
add_to_cluster_copy() {
  local part=$new_copy/part
  [[ -e $1 && ! -e $new_copy$1 ]] || return 0
  rm -rf "$part"
  mkdir -p "$new_copy${1%/*}"
  if [[ -d $1 ]]; then
    mkdir "$part" && find "$1/" -mindepth 1 -maxdepth 1 ! -path /etc/kubernetes/tmp -exec cp -pRL -t "$part" {} +
  else
    cp -pL "$1" "$part"
  fi || {
    rm -rf "$part"
    fail "cannot keep a copy of $1, so it was not changed" "check the disk space in $STATE, then run the same command again"
  }
  sync -f "$new_copy"
  mv "$part" "$new_copy$1"
}

# Gives the copy its lasting name, which it leaves in `cluster_copy`, and deletes the oldest copies.
# They are numbered, since a host's clock may go back.
finish_cluster_copy() {
  local number=1 copies=("$STATE"/backup/cluster.[0-9]*)
  if [[ ${copies[-1]} =~ /cluster\.([0-9]+)\.[^/]*$ ]]; then number=$((10#${BASH_REMATCH[1]} + 1)); fi
  printf -v cluster_copy '%s/backup/cluster.%06d.%(%Y%m%dT%H%M%S)T' "$STATE" "$number" -1
  if [[ -e $STATE/unfinished-restore && -d $new_copy/var/lib/etcd ]]; then protect_data_from_before_restore; fi
  mv "$new_copy" "$cluster_copy"
  sync -f "$cluster_copy"
  echo "kept a copy of the node's cluster files in $cluster_copy"
  delete_old_cluster_copies
}

# Only the first of several tries at a restore finds the original data. `restore` clears the marker once it succeeds.
# A master that has worked for a week since the last try has new data to protect, however that restore was finished.
protect_data_from_before_restore() {
  local marker=$STATE/copy-before-restore
  if [[ -s $marker && -d $(<"$marker") && (-e $STATE/initialising || -z $(find "$marker" -mtime +6)) ]]; then
    touch "$marker"
  else
    set_marker copy-before-restore "$cluster_copy"
  fi
}

# Keeps the three newest copies that have etcd's data, and the three newest that do not.
delete_old_cluster_copies() {
  local index folder ca protected='' with_data=0 without_data=0 copies=("$STATE"/backup/cluster.[0-9]*)
  ca=$(text_of "$cluster_copy/etc/kubernetes/pki/ca.crt")
  protected=$(text_of "$STATE/copy-before-restore")
  for ((index = ${#copies[@]} - 1; index >= 0; index--)); do
    folder=${copies[index]}
    if [[ $folder == "$protected" ]] || is_another_clusters "$folder" "$ca"; then continue; fi
    if [[ -d $folder/var/lib/etcd ]]; then
      ((++with_data > 3)) || continue
    else
      ((++without_data > 3)) || continue
    fi
    rm -rf "$folder"
    echo "deleted the old copy $folder"
  done
}

# Lists the copies of clusters. The release 421f52f put them in dated folders, where their contents give them away.
cluster_copies() {
  local folder etc
  for folder in "$STATE"/backup/{cluster.*,[0-9]*}; do
    etc=$folder/etc/kubernetes
    [[ -d $folder ]] || continue
    if [[ ${folder##*/} == cluster.* || -d $folder/var/lib/etcd/member || (-d $etc/manifests && -d $etc/pki) ||
      -e $etc/kubelet.conf || -e $etc/pki/apiserver.key ]]; then
      printf '%s\n' "$folder"
    fi
  done
}

# Whether the cluster whose files are below this folder ever came up, so that someone may have used it.
# kubeadm stores its configuration as soon as the API server answers, and then points the kubelet at a new certificate.
# Data that cannot be read counts as used.
may_have_been_used() {
  local status=0
  if grep -qsF kubelet-client-current.pem "$1/etc/kubernetes/kubelet.conf"; then return; fi
  [[ -d $1/var/lib/etcd/member ]] || return 1
  grep -rqF /registry/configmaps/kube-system/kubeadm-config "$1/var/lib/etcd"/member* || status=$?
  ((status != 1))
}

# is_another_clusters FOLDER CA: whether the copy has data or keys worth keeping that are not known to be this CA's.
is_another_clusters() {
  local pki=$1/etc/kubernetes/pki line
  [[ -d $1/var/lib/etcd || -e $pki/ca.key ]] || return 1
  if [[ -n $2 && -s $pki/ca.crt ]]; then
    [[ $(<"$pki/ca.crt") != "$2" ]] || return 1
  elif [[ -n $2 && -d $1/var/lib/etcd ]]; then
    # Each namespace holds the CA's certificate. Its last full line is part of the signature.
    line=$(grep -m 1 -B 2 -e -----END <<<"$2" | sed -n 1p)
    if [[ -n $line ]] && grep -rqF -e "$line" "$1/var/lib/etcd"; then return 1; fi
  fi
  may_have_been_used "$1"
}
