//! `exec`, `ssh`, `load-image`, limited logins and `tunnel`.

use crate::support::{CLUSTER, Lab, archive};

/// One lab serves all, since each takes only seconds.
#[test]
#[ignore = "needs the lab"]
fn people_can_work_on_a_cluster() {
    let lab = Lab::load(&CLUSTER);
    run_commands(&lab);
    load_images(&lab);
    use_a_limited_login(&lab);
    use_a_tunnel(&lab);
}

fn run_commands(lab: &Lab) {
    let exec = "k8s-cluster exec --master m1";
    lab.sh(&format!(
        r"{exec} -- printf '%s\n\n%s' '$(id) *' 'no line end' | sort -s -k 1,1"
    ))
    .ok()
    .prints("m1: $(id) *\nm1: \nm1: no line end\nw1: $(id) *\nw1: \nw1: no line end");
    let who = r#"sh -c 'echo "$(whoami) $PWD" >&2; exit 3'"#;
    lab.sh(&format!("{exec} --on w1 -- {who}"))
        .exits(1)
        .prints("w1: ubuntu /home/ubuntu");
    let run = lab
        .sh(&format!("{exec} --on masters --sudo --json -- {who}"))
        .exits(1);
    assert_eq!(
        run.json()["results"],
        serde_json::json!({"m1": {"status": 3, "output": "root /root"}})
    );
    lab.sh(&format!("{exec} --on w1 --timeout 1s -- sleep 987"))
        .exits(4);
    lab.root("w1", "! pgrep -f 'sleep 98[7]'");
    lab.sh("echo 'hostname; exit 5' | k8s-cluster ssh --master m1 w1")
        .exits(5)
        .says("w1");
}

fn load_images(lab: &Lab) {
    let architecture = lab.root("w1", "dpkg --print-architecture");
    lab.shell
        .write_file("old.tar", archive::docker(&["shop:1"], &architecture, "a"))
        .unwrap();
    lab.shell
        .write_file("new.tar", archive::oci("shop:2", &architecture, "b"))
        .unwrap();
    let load = "gzip <old.tar | k8s-cluster load-image --master m1 --json - new.tar";
    lab.sh(load).ok().outcomes("m1=changed w1=changed");
    lab.sh(load).ok().outcomes("m1=unchanged w1=unchanged");
    lab.root(
        "w1",
        "ctr -n k8s.io images check --quiet | grep -cx 'docker.io/library/shop:[12]' | grep -x 2",
    );

    let pinned = || {
        let list = r#"ctr -n k8s.io images ls 'labels."io.cri-containerd.pinned"==pinned'"#;
        lab.root(
            "w1",
            &format!("{list} | awk '/^sha256|shop|previous/ {{ print $1, $3 }}'"),
        )
    };
    let first = pinned();
    let (first_shop_1, shop_2) = first.split_once('\n').unwrap();
    assert!(
        first_shop_1.contains("shop:1 ") && shop_2.contains("shop:2 "),
        "{first}"
    );
    let load = |content: Vec<u8>| {
        lab.shell.write_file("next.tar", content).unwrap();
        lab.sh("k8s-cluster load-image --master m1 --json next.tar")
    };
    load(archive::with_unusable_layer("shop:1", &architecture))
        .exits(1)
        .blames("w1", &["containerd cannot import"]);
    assert_eq!(pinned(), first);

    load(archive::docker(&["shop:1"], &architecture, "c")).ok();
    let replaced = pinned();
    let (_, old_digest) = first_shop_1.split_once(' ').unwrap();
    assert!(
        replaced.contains("shop:1 ") && !replaced.contains(old_digest),
        "{replaced}"
    );
}

fn use_a_limited_login(lab: &Lab) {
    let login = "k8s-cluster kubeconfig --master m1 --for ada --namespace shop";
    // This address is in no certificate.
    lab.root("m1", "ip address add 10.77.0.250/32 dev eth0");
    lab.sh(&format!(
        "{login} --ttl 10m --server https://10.77.0.250:6443 -o ada.conf"
    ))
    .ok();
    let ada = "kubectl --kubeconfig ada.conf";
    lab.sh(&format!("{ada} create configmap own")).ok();
    for forbidden in [
        "get secrets -n kube-system",
        "get nodes",
        "create token ada.shop -n k8s-cluster-logins",
        "run root --image x --privileged",
    ] {
        lab.sh(&format!("{ada} {forbidden}"))
            .exits(1)
            .says("orbidden");
    }
    lab.sh(&format!(
        "{login} --role view >/dev/null; {ada} get configmap own"
    ))
    .ok();
    lab.sh(&format!("{ada} delete configmap own")).exits(1);
    lab.sh(&format!("{login} --revoke")).ok();
    lab.sh(&format!("{ada} get configmap own")).exits(1);
}

fn use_a_tunnel(lab: &Lab) {
    // From now on the operator reaches m1 only with ssh, and only through w1.
    lab.root(
        "m1",
        "iptables -I INPUT -s 10.77.0.1 -p tcp -m multiport --dports 22,6443 -j REJECT",
    );
    let way = "--master m1 --ssh-option ProxyJump=w1";
    lab.sh(&format!("k8s-cluster kubeconfig {way} -o lab.conf"))
        .ok()
        .says("k8s-cluster tunnel --master m1");
    lab.sh(&format!(
        "k8s-cluster tunnel {way} --port 16443 -o tunnel.conf &
        until [ -e tunnel.conf ]; do kill -0 $!; sleep 0.1; done
        kubectl --kubeconfig tunnel.conf get nodes -o name
        kill -INT $!; wait $!
        test ! -e tunnel.conf -a -z \"$(ss -Hltn sport = 16443)\""
    ))
    .ok()
    .prints("node/m1\nnode/w1");

    lab.root(
        "m1",
        "sed -i '1i AllowTcpForwarding no' /etc/ssh/sshd_config; systemctl restart ssh",
    );
    lab.sh(&format!("k8s-cluster tunnel {way}"))
        .exits(1)
        .says("AllowTcpForwarding yes");
}
