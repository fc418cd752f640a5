# shellcheck shell=bash
# A host's part of the diagnosis archive. Credentials are never read, and the rest is redacted afterwards.
set +e

keep() { value "$1" "$(within 15 "${@:2}" 2>&1)"; }

keep services.txt systemctl status --no-pager --lines 0 containerd kubelet k8s-cluster-{routes,peers}
for unit in kubelet containerd; do keep "$unit.log" journalctl -q --no-pager -u "$unit" -n 1000; done
keep kernel.log journalctl -q --no-pager -k -n 200
keep disk.txt df -h /var/lib /var/lib/kubelet /var/lib/containerd
keep packet-rules.txt iptables-save
keep containers.txt ctr -n k8s.io tasks ls
keep cni.txt grep -r '' /etc/cni/net.d --include '*.conf*' --include '*.json'
keep kubelet-config.yaml cat /var/lib/kubelet/config.yaml
for log in /var/log/pods/kube-system_*/*/*.log; do
  [[ -f $log ]] || continue
  name=${log#/var/log/pods/kube-system_}
  keep "pods/${name%%_*}.$(tr / . <<<"${name#*/}")" tail -n 200 "$log"
done
true
