# shellcheck shell=bash
# Returns `lines`: what on this host could stop packets, and is none of Kubernetes' or its networks' doing.
set +e

suspects() {
  local save
  for save in iptables-save iptables-legacy-save; do
    has $save && within 5 $save -c
  done 2>/dev/null | grep -E '^\[[1-9].* -j (DROP|REJECT)|^:.* DROP \[[1-9]' | grep -vE -- '-A (KUBE-|cali-|CILIUM)' |
    sort -u | sed -n '1,3s/^/iptables has stopped packets with: /p'
  has nft && within 5 nft list ruleset 2>/dev/null |
    awk '$1 == "table" { table = $2 " " $3 } /(^|[ \t])(drop|reject)( |;|$)/ && table !~ /^ip6? (filter|nat|mangle|raw|kube-proxy|calico)$/ {
      $1 = $1; print "the nftables table " table " has: " $0 }' | sed -n 1,3p
  ip rule | grep -vE 'from all lookup (local|main|default) *$' | sed -n '1,2s/^/there is a routing rule: /p'
  ip route | grep -E '^(blackhole|unreachable|prohibit)' | grep -vE 'proto (80|bird)' | sed -n '1,2s/^/there is a route: /p'
}

result lines suspects || true
