//! Bad input gets a clear error and exit 2, before any host is contacted.

use crate::support::Offline;

#[test]
fn each_mistake_is_named() {
    let tool = Offline::new();
    tool.shell
        .write_file(
            "old.yaml",
            "apiVersion: kubeadm.k8s.io/v1alpha3\nkind: InitConfiguration",
        )
        .unwrap();
    tool.shell
        .write_file(
            "range.yaml",
            "kind: ClusterConfiguration\nnetworking: {podSubnet: 10.1.0.0/16}",
        )
        .unwrap();
    for (line, message) in [
        ("setup-workers --master m ''", "empty"),
        ("setup-workers --master m", "no workers"),
        (
            "setup-workers --master m -- -oProxyCommand=x",
            "cannot start with '-'",
        ),
        (
            "setup-workers --master m -oProxyCommand=x",
            "cannot start with '-'",
        ),
        ("setup-workers --master m 'w1;reboot'", "is not a host"),
        ("setup-workers --master m 'w[9:1]'", "reversed"),
        (
            "setup-workers --master m 'a[1:3000]' 'b[1:3000]'",
            "more than 5000",
        ),
        ("setup-workers --master '' w", "--master"),
        ("setup-master ''", "empty"),
        (
            "setup-master m --pod-cidr 10.244.0.0",
            "--pod-cidr: \"10.244.0.0\" is not an IPv4 range",
        ),
        (
            "setup-master m --pod-cidr=10.244.0.1/16",
            "write 10.244.0.0/16",
        ),
        ("setup-master m --kubernetes-version latest", "such as 1.36"),
        (
            "setup-master m --kubernetes-version 1.29.3",
            "from 1.31 to 1.37",
        ),
        ("setup-master m --cni calco", "did you mean `calico`"),
        ("setup-master m --cni missing.yaml", "missing.yaml"),
        ("setup-master m --identity ~/no-key", "/no-key"),
        (
            "setup-master m --kubeadm-config old.yaml",
            "write kubeadm.k8s.io/v1beta4",
        ),
        (
            "setup-master m --kubeadm-config range.yaml --pod-cidr 10.2.0.0/16",
            "disagrees",
        ),
        ("setup-master m --timeout soon", "such as 90s"),
        ("up --master m --parallel 0", "from 1 up"),
        (
            "setup-master m --skip-check membership",
            "cannot be skipped",
        ),
        (
            "setup-master m --singel-node",
            "did you mean `--single-node`",
        ),
        ("setup master m", "did you mean `setup-master`"),
        ("help upp", "did you mean `up`"),
        ("status m", "did you mean `--master m`"),
        ("upgrade --master m 1.35", "did you mean `--to 1.35`"),
        ("bundle", "bundle needs --output"),
        ("setup-mastr m", "did you mean `setup-master`"),
        (
            "K8S_CLUSTER_SERVICE_CIDR=x setup-master m",
            "K8S_CLUSTER_SERVICE_CIDR: ",
        ),
        (
            "K8S_CLUSTER_WORKERS=w[2:1] workers --master m",
            "K8S_CLUSTER_WORKERS: ",
        ),
        ("PATH=/nowhere setup-master m", "ssh and scp not found"),
        (
            "K8S_CLUSTER_WORKERS=w K8S_CLUSTER_MASTER=m reset --yes",
            "no hosts were named",
        ),
        (
            "ceph --master m w 10.0.0.0/24 10.0.0.0/24",
            "which Rook no longer can",
        ),
        (
            "K8S_CLUSTER_DEVICE=sdb all --master m w 10.0.0.0/24 10.0.0.0/24 baremetal",
            "no DEVICE was named",
        ),
        (
            "ceph --master m w 10.0.0.0/24 10.0.0.0/24 docker sdb",
            "MODE: \"docker\" is not helm or baremetal",
        ),
        (
            "ceph --master m w1 w2 10.0.0.0/24 10.0.0.0/24 sdb",
            "commas between nodes",
        ),
        (
            "ceph --master m w 10.0.0.0/24 --device sdb",
            "PUBLIC-NET is missing",
        ),
        (
            "ceph --master m w 10.0.0.0/24 10.0.0.0/24 helm ../etc/passwd",
            "is not a disk",
        ),
        (
            "ceph --master m w 10.0.0.0/24 10.0.0.0/24 helm sdb --device sdc",
            "one argument too many",
        ),
        ("demo begin --master m", "is not start or stop"),
        (
            "demo start oci://charts.test/web --master m",
            "needs a version",
        ),
        ("demo start --values range.yaml --master m", "need a CHART"),
        (
            "helm --master m --helm-version 3.21.4",
            "choose a version 4",
        ),
        ("backup --master m -o -", "cannot go to stdout"),
        ("bundle -o b --arch riscv64", "is not amd64 or arm64"),
        ("bundle -o b --image UPPER", "is not an image"),
        (
            "up --master m --bundle missing.bundle",
            "cannot read the bundle",
        ),
        ("K8S_CLUSTER_YES=1 clean w", "pass --yes"),
    ] {
        tool.run(line).exits(2).says(message).prints("");
        assert!(!tool.contacted_a_host(), "{line}");
    }
}

#[test]
fn a_usage_error_is_json_too() {
    for line in [
        "setup-workers --json --master m 'w[2:1]'",
        "status --json --bogus",
        "K8S_CLUSTER_JSON=1 status --master ''",
    ] {
        let json = Offline::new().run(line).exits(2).json();
        assert_eq!(
            (&json["ok"], &json["error"]["kind"]),
            (&false.into(), &"usage".into()),
            "{line}"
        );
    }
}

#[test]
fn help_has_examples_and_exit_codes() {
    let tool = Offline::new();
    tool.run("--version")
        .ok()
        .prints(concat!("k8s-cluster ", env!("CARGO_PKG_VERSION")));
    tool.run("--help")
        .ok()
        .says("setup-workers --master m1 w1 w2 w3")
        .says("130 interrupted");
    tool.run("K8S_CLUSTER_USER=me workers w1 -h --json")
        .ok()
        .says("Examples:")
        .says("--parallel");
    for command in ["", "up", "all", "demo", "upgrade"] {
        let help = tool.run(&format!("help {command}")).ok().stdout;
        assert!(
            help.lines()
                .all(|line| line.len() <= 80 || line.starts_with("  k8s-cluster ")),
            "{help}"
        );
    }
    tool.run("help ceph")
        .ok()
        .says("Usage: k8s-cluster setup-ceph");
}
