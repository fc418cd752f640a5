# shellcheck shell=bash
# Sent ahead of the steps that give a master's certificates other names.
declare -g CERTIFICATES_CONFIG

# make_certificates NAME...: they are made beside the old ones, from which a repeated run takes their names.
make_certificates() (
  pki=/etc/kubernetes/pki new=/run/k8s-cluster.certificates
  trap 'rm -rf $new' EXIT
  rm -rf $new
  cp -pR $pki/. $new
  for name; do
    rm -f "$new/$name".{crt,key}
    printf '%s' "$CERTIFICATES_CONFIG" | kubeadm init phase certs "${name/\//-}" --config /dev/stdin || rm -f "$new/$name.crt"
    [[ -s $new/$name.crt ]] ||
      fail "kubeadm cannot make the certificate $name" "see that this master has its CA's key in $pki"
    install -m 600 "$new/$name.key" "$pki/$name.key.new~"
    install -m 644 "$new/$name.crt" "$pki/$name.crt.new~"
    sync -d "$pki/$name".{key,crt}.new~
    # A key is useless without its certificate, so nothing may end the step between the two.
    trap '' TERM
    mv "$pki/$name.key.new~" "$pki/$name.key"
    mv "$pki/$name.crt.new~" "$pki/$name.crt"
    trap - TERM
    sync -d "$pki/$name".{key,crt}
  done
)
