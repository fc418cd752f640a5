//! What wipe.sh removes of a pod network, given the lists that `reset` sends.

use super::sandbox::{Sandbox, inputs};
use super::sent::RESET;

/// Every host has these. A file named `mounted` makes its folder a mount point.
const BASICS: &str = r#"
    ip() { if [[ $1 == link ]]; then note ip "$@"; fi; }
    mountpoint() { [[ -e $2/mounted ]]; }
    umount() { note umount "$1"; rm "$1/mounted"; }"#;

const IPSET_AND_NFT: &str = r#"
    real_ipset() { if [[ $1 == list ]]; then printf '%s\n' cali40this-host california; else note ipset "$@"; fi; }
    real_nft() {
      if [[ $1 == list ]]; then printf 'table %s\n' 'inet filter' 'ip calico' 'ip calico-own' 'ip6 flannel-ipv6'
      else note nft "$@"; fi
    }"#;

const REMOVALS: [&str; 3] = [
    "nft delete table ip calico",
    "nft delete table ip6 flannel-ipv6",
    "ipset destroy cali40this-host",
];

fn remove_pod_network(host: &Sandbox, programs: &str) -> Vec<String> {
    let before = format!("{}{BASICS}\n{programs}", inputs(&RESET));
    let lines = host.run(&before, &["wipe"], "remove_pod_network");
    assert_eq!(lines.last().unwrap(), "end 0", "{lines:?}");
    lines
}

#[test]
fn calicos_leftovers_go_and_their_lookalikes_stay() {
    let gone = [
        "/etc/cni/net.d/10-calico.conflist",
        "/etc/cni/net.d/calico-kubeconfig",
        "/var/lib/cni/networks/k8s-pod-network/",
        "/run/calico/cgroup/mounted",
        "/run/calico/",
    ];
    let kept = [
        "/etc/cni/net.d/87-podman.conflist",
        "/var/lib/cni/networks/podman/10.88.0.2",
    ];
    let links = [
        "/sys/class/net/cali0123456789a",
        "/sys/class/net/calibration",
        "/sys/class/net/lxcbr0",
        "/sys/class/net/vxlan.calico",
    ];
    let host = Sandbox::with(&[&gone[..], &kept, &links].concat());
    let own = r#"ipset() { real_ipset "$@"; }; nft() { real_nft "$@"; }"#;
    remove_pod_network(&host, &format!("{IPSET_AND_NFT}\n{own}"));
    let links = [
        "ip link delete cali0123456789a",
        "ip link delete vxlan.calico",
    ];
    assert_eq!(
        host.calls(),
        [&links[..], &REMOVALS, &["umount /run/calico/cgroup"]].concat()
    );
    for path in gone {
        assert!(!host.path(path).exists(), "{path}");
    }
    for path in kept {
        assert!(host.path(path).exists(), "{path}");
    }
}

#[test]
fn a_host_without_ipset_and_nft_uses_those_in_kube_proxys_image() {
    let host = Sandbox::with(&[]);
    let ctr = r#"ctr() {
      if [[ $3 == images ]]; then printf '%s\n' k8s.test/pause:3 k8s.test/kube-proxy:v1 k8s.test/kube-proxy:v2
      elif [[ $8 == k8s.test/kube-proxy:v1 ]]; then "real_${10}" "${@:11}"; fi
    }"#;
    remove_pod_network(&host, &format!("{IPSET_AND_NFT}\n{ctr}"));
    assert_eq!(host.calls(), REMOVALS);
}

#[test]
fn ciliums_pins_go_only_after_its_filters() {
    let map = "/sys/fs/bpf/tc/globals/cilium_calls_netdev_00002";
    let other = "/sys/fs/bpf/tc/globals/own_map";
    let link = "/sys/fs/bpf/cilium/socketlb/links/cgroup/cil_sock4_connect";
    let host = Sandbox::with(&[map, other, link, "/sys/class/net/eth0"]);
    let lines = remove_pod_network(&host, "");
    assert!(lines[0].contains("the host has no tc"), "{lines:?}");
    assert!(host.path(map).exists());

    let tc = format!(
        r#"tc() {{
          if [[ $2 == delete && -e {map} ]]; then note tc "$@"
          elif [[ $2 == show && $5 == ingress ]]; then
            echo 'filter protocol all pref 1 bpf chain 0'
            echo 'filter protocol all pref 1 bpf chain 0 handle 0x1 cil_from_netdev-eth0 direct-action not_in_hw id 9'
            echo 'filter protocol all pref 2 bpf chain 0 handle 0x1 own_program direct-action not_in_hw id 10'
          fi
        }}"#
    );
    remove_pod_network(&host, &tc);
    assert_eq!(
        host.calls(),
        ["tc filter delete dev eth0 ingress pref 1 handle 0x1 bpf"]
    );
    assert!(!host.path(map).exists() && !host.path("/sys/fs/bpf/cilium").exists());
    assert!(host.path(other).exists());
}

#[test]
fn a_fresh_host_loses_the_empty_folder_that_would_stall_calico() {
    let leases = "/var/lib/cni/networks/k8s-pod-network/";
    let host = Sandbox::with(&[leases, "/var/lib/calico/nodename"]);
    let before = format!("{}NETWORK_CONFIGS=() KNOWS_NETWORK=yes", inputs(&RESET));
    let lines = host.run(&before, &["wipe", "kubeadm"], "clear_the_way init");
    assert_eq!(lines, ["end 0"]);
    assert!(!host.path(leases).exists());
    assert!(host.path("/var/lib/calico/nodename").exists());
}

#[test]
fn only_the_clusters_volumes_are_unmapped_and_only_their_pods_end() {
    let control = "/sys/bus/rbd/remove_single_major";
    let host = Sandbox::with(&[
        control,
        "/var/lib/kubelet/pods/database/volumes/kubernetes.io~csi/",
        "/var/lib/kubelet/pods/raw/volumeDevices/kubernetes.io~csi/",
        "/var/lib/kubelet/pods/osd/volumes/kubernetes.io~secret/",
    ]);
    host.write("/sys/bus/rbd/devices/0/name", "own-image\n");
    host.write("/sys/bus/rbd/devices/1/name", "csi-vol-1234\n");
    let before = r#"systemctl() { note systemctl "$@"; }
        ctr() { if [[ $3 == containers ]]; then echo "of-${6##*==}"; else note "${@:3}"; fi; }"#;
    assert_eq!(host.run(before, &["wipe", "unmap-volumes"], ""), ["end 0"]);
    assert_eq!(
        host.calls(),
        [
            "systemctl stop kubelet",
            "systemctl kill --signal KILL cri-containerd-of-database.scope",
            "tasks delete --force of-database",
            "systemctl kill --signal KILL cri-containerd-of-raw.scope",
            "tasks delete --force of-raw"
        ]
    );
    assert_eq!(
        std::fs::read_to_string(host.path(control)).unwrap(),
        "1 force\n"
    );
}

#[test]
fn a_networks_file_stays_if_it_cannot_be_backed_up() {
    let host = Sandbox::with(&["/etc/cni/net.d/10-own.conflist"]);
    let before = format!(
        "{}{BASICS}\nSTATE=/state; cp() {{ false; }}",
        inputs(&RESET)
    );
    let lines = host.run(&before, &["wipe"], "remove_pod_network");
    assert_eq!(lines.last().unwrap(), "end 1", "{lines:?}");
    assert!(host.path("/etc/cni/net.d/10-own.conflist").exists());
}

#[test]
fn no_volume_is_unmapped_if_containerd_cannot_say_who_uses_it() {
    let control = "/sys/bus/rbd/remove";
    let host = Sandbox::with(&[
        control,
        "/var/lib/kubelet/pods/database/volumes/kubernetes.io~csi/",
    ]);
    host.write("/sys/bus/rbd/devices/1/name", "csi-vol-1234\n");
    let before = "systemctl() { :; }; ctr() { false; }";
    let lines = host.run(before, &["wipe", "unmap-volumes"], "");
    assert!(
        lines[0].starts_with("fail containerd does not say"),
        "{lines:?}"
    );
    assert_eq!(host.read(control), "");
}

#[test]
fn the_bridge_keeps_its_leases_if_containerd_cannot_list_its_pods() {
    let lease = "/var/lib/cni/networks/k8s-cluster/10.244.0.2";
    let host = Sandbox::with(&[lease]);
    let before = "write_files() { :; }; readlink() { echo net; }; ctr() { false; }";
    assert_eq!(host.run(before, &["replace-bridge"], ""), ["end 1"]);
    assert!(host.has(lease));
}

#[test]
fn chains_and_sets_that_only_start_like_those_of_kubernetes_stay() {
    let host = Sandbox::with(&[]);
    let programs = r#"
        iptables-save() {
          echo '*nat'
          printf ':%s - [0:0]\n' KUBE-{ADMINS,SERVICES,SERVICES-OLD,SVC-NPX46M4PTMTKRN6Y,SVC-MINE} CNI-{OFFICE,DN-0a1b}
          printf -- '-A INPUT -j %s\n' KUBE-{ADMINS,SERVICES}
          echo COMMIT
        }
        iptables-restore() { grep '^-' >>/calls; }
        ipset() { if [[ $1 == list ]]; then printf '%s\n' KUBE-{ADMINS,CLUSTER-IP,6-LOAD-BALANCER-SOURCE-CID}; else note "$@"; fi; }"#;
    remove_pod_network(&host, programs);
    let expected = [
        "-D INPUT -j KUBE-SERVICES",
        "-X KUBE-SERVICES",
        "-X KUBE-SVC-NPX46M4PTMTKRN6Y",
        "-X CNI-DN-0a1b",
        "destroy KUBE-CLUSTER-IP",
        "destroy KUBE-6-LOAD-BALANCER-SOURCE-CID",
    ];
    assert_eq!(host.calls(), expected);
}
