# shellcheck shell=bash
# Deletes the copies of a cluster's credentials that earlier runs have kept on a host that has left it.
declare -g STATE CA

ca_data=$(printf '%s\n' "$CA" | base64 -w 0)
for folder in "$STATE"/backup/*; do
  etc=$folder/etc/kubernetes
  # A key that was copied alone is the API server's, from a change of its names.
  [[ -f $etc/pki/ca.crt || $folder == */kept ]] || rm -f "$etc/pki/apiserver.key"
  if [[ -f $etc/pki/ca.crt && $(<"$etc/pki/ca.crt") == "$CA" ]]; then
    rm -rf "$etc/tmp"
    for path in "$etc"/pki/{,etcd/}*.key; do
      if is_kubeadms_key "$path"; then rm -f "$path"; fi
    done
  fi
  if [[ -d $folder/var/lib/etcd ]]; then
    warn "$folder/var/lib/etcd holds etcd data that was set aside, with its Secrets; delete it before giving the host away"
  fi
  [[ ! -d $folder ]] || find "$folder" -type f \( -name '*.conf' -o -path '*/.kube/config' \) \
    -exec grep -qF "$ca_data" {} ';' -delete
done
