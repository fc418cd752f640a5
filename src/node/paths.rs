//! Every file on a host that this tool reads or manages, apart from its markers.

/// The first line of every managed file whose format allows comments.
pub const HEADER: &str =
    "# Managed by k8s-cluster, which keeps a copy of any edit before replacing it.\n";

pub const CRI_SOCKET: &str = "unix:///run/containerd/containerd.sock";

pub const MODULES: &str = "/etc/modules-load.d/k8s-cluster.conf";
/// Sorts after 99-sysctl.conf, which often turns forwarding off.
pub const SYSCTLS: &str = "/etc/sysctl.d/99-zz-k8s-cluster.conf";
pub const NETWORK_MANAGER: &str = "/etc/NetworkManager/conf.d/k8s-cluster.conf";
pub const CONTAINERD_UNIT: &str = "/etc/systemd/system/containerd.service";
pub const CONTAINERD_PROXY: &str =
    "/etc/systemd/system/containerd.service.d/k8s-cluster-proxy.conf";
/// On an adopted host, it points the owner's unit at the copy of containerd.
pub const CONTAINERD_PROGRAM: &str = "/etc/systemd/system/containerd.service.d/zz-k8s-cluster.conf";
pub const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
pub const REGISTRY_MIRROR: &str = "/etc/containerd/certs.d/_default/hosts.toml";
pub const CRICTL: &str = "/etc/crictl.yaml";
pub const KUBELET_UNIT: &str = "/etc/systemd/system/kubelet.service";
pub const KUBELET_DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf";
pub const BRIDGE: &str = "/etc/cni/net.d/10-k8s-cluster.conflist";
pub const ROUTES: &str = "/etc/k8s-cluster/routes";
pub const ROUTES_SCRIPT: &str = "/etc/k8s-cluster/routes.sh";
pub const ROUTES_UNIT: &str = "/etc/systemd/system/k8s-cluster-routes.service";
pub const PEERS_SCRIPT: &str = "/etc/k8s-cluster/peers.sh";
pub const PEERS_UNIT: &str = "/etc/systemd/system/k8s-cluster-peers.service";
pub const BALANCER_UNIT: &str = "/etc/systemd/system/k8s-cluster-balancer.service";
/// The peers service writes it.
pub const BALANCER_CONFIG: &str = "/etc/k8s-cluster/balancer.cfg";
pub const SERVICE_ROUTE_UNIT: &str = "/etc/systemd/system/k8s-cluster-service-route.service";
pub const KUBEADM_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
pub const CA_CERT: &str = "/etc/kubernetes/pki/ca.crt";
pub const KEEPALIVED: &str = "/etc/keepalived/keepalived.conf";
pub const ADMIN: &str = "/etc/kubernetes/admin.conf";
pub const MACHINE_ID: &str = "/etc/machine-id";
pub const SYSTEM_UUID: &str = "/sys/class/dmi/id/product_uuid";
pub const ENVIRONMENT: &str = "/etc/environment";

/// The files in which the host's admin can give the kubelet more flags.
pub const KUBELET_DEFAULTS: [&str; 2] = ["/etc/default/kubelet", "/etc/sysconfig/kubelet"];

/// The protocol number that marks the `bridge` network's routes.
pub const BRIDGE_ROUTE_PROTOCOL: &str = "133";
/// The protocol number that marks the route to the service range as this tool's.
pub const SERVICE_ROUTE_PROTOCOL: &str = "134";

/// In order of preference; the later ones list the real servers behind a loopback stub.
pub const RESOLVERS: [&str; 5] = [
    "/etc/resolv.conf",
    "/run/systemd/resolve/resolv.conf",
    "/run/NetworkManager/no-stub-resolv.conf",
    "/run/dnsmasq/resolv.conf",
    "/run/connman/resolv.conf",
];

/// The kernel settings that Kubernetes needs switched on, under /proc/sys.
pub const KERNEL_SETTINGS: [&str; 3] = [
    "net/ipv4/ip_forward",
    "net/bridge/bridge-nf-call-iptables",
    "net/bridge/bridge-nf-call-ip6tables",
];

#[rustfmt::skip]
pub const PROBED: &[&str] = &[
    MODULES, SYSCTLS, NETWORK_MANAGER, CONTAINERD_UNIT, CONTAINERD_PROXY, CONTAINERD_CONFIG,
    REGISTRY_MIRROR, CRICTL, KUBELET_UNIT, KUBELET_DROP_IN, BRIDGE, ROUTES, ROUTES_SCRIPT, ROUTES_UNIT,
    KUBEADM_FLAGS, CA_CERT, ADMIN, KEEPALIVED, MACHINE_ID, ENVIRONMENT, "/etc/os-release",
    "/proc/meminfo", "/proc/swaps", "/proc/filesystems", "/proc/1/status", "/proc/1/uid_map",
    "/sys/fs/selinux/enforce", SYSTEM_UUID, SERVICE_ROUTE_UNIT, PEERS_SCRIPT, PEERS_UNIT, KUBELET_CONFIG,
    CONTAINERD_PROGRAM, BALANCER_UNIT, BALANCER_CONFIG,
];
