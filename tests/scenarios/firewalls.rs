//! Who reaches a node that has ufw or firewalld.

use crate::support::{CLUSTER, Lab};

const UFW_RULES: &str = "ufw show added";
const FIREWALLD_RULES: &str =
    "firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones
    firewall-cmd --permanent --get-policies";

/// A script that prints those of a host's listening TCP ports that `from` can connect to.
fn scan(lab: &Lab, from: &str, host: &str) -> String {
    let address = lab.address(host);
    let ports = lab.root(
        host,
        "ss -Hltn | awk '{ sub(/.*:/, \"\", $4); print $4 }' | sort -u | xargs",
    );
    format!(
        "ssh {from} 'for port in {ports}; do timeout 2 bash -c \": >/dev/tcp/{address}/$port\" 2>/dev/null && echo $port & done; wait' |
        sort -n | xargs"
    )
}

/// Gives m1's ufw and w1's firewalld the rules and the records that release 421f52f made.
fn open_as_the_last_release_did(lab: &Lab) {
    let ports = "10250/tcp 10256/tcp 30000-32767/tcp 30000-32767/udp";
    let pods = "10.244.0.0/16";
    lab.root(
        "m1",
        &format!(
            r#"for port in {ports} 6443/tcp 7946/tcp; do ufw allow "${{port/-/:}}" comment k8s-cluster; done
            for rule in 'allow from' 'route allow from' 'route allow to'; do ufw $rule {pods} comment k8s-cluster; done
            cd /var/lib/k8s-cluster
            printf '# Managed\nufw: %s and all traffic of {pods}\n' '{ports} 6443/tcp' >firewall
            printf '# Managed\nufw: %s and all traffic of {pods}\n' 7946/tcp >firewall-load-balancer"#
        ),
    );
    lab.root(
        "w1",
        &format!(
            r#"for lasting in --permanent --quiet; do
              firewall-cmd $lasting $(printf -- '--add-port=%s ' {ports} 3300/tcp)
              firewall-cmd $lasting --zone=trusted --add-source={pods}
            done
            cd /var/lib/k8s-cluster
            printf '# Managed\nfirewalld: %s and all traffic of {pods}, in the zone of eth0\n' '{ports}' >firewall
            printf '# Managed\nfirewalld: %s and all traffic of {pods}, in the zone of eth0\n' 3300/tcp >firewall-ceph"#
        ),
    );
}

#[test]
#[ignore = "needs the lab"]
fn only_nodes_reach_the_ports_between_nodes() {
    let lab = Lab::load(&CLUSTER);
    lab.control("up w2");
    lab.enable_ufw("m1");
    lab.enable_ufw("w2");
    lab.install("w1", "firewalld");
    // The user's own rules. The second is one that the tool would make too.
    lab.root(
        "m1",
        &format!("ufw allow 8080/tcp; ufw allow from {}", lab.address("w1")),
    );
    lab.root(
        "w1",
        "systemctl start firewalld; firewall-cmd --add-port=8080/tcp; firewall-cmd --permanent --add-port=8080/tcp",
    );
    let rules = || {
        [
            lab.root("m1", UFW_RULES),
            lab.root("w1", FIREWALLD_RULES),
            lab.root("w2", UFW_RULES),
        ]
    };
    let users_rules = rules();
    for host in ["m1", "w1"] {
        let listen = "exec systemd-socket-activate -l 3300 -l 7946 -l 8080 -l 30080 --accept true";
        lab.daemon(host, "listeners", listen);
    }
    open_as_the_last_release_did(&lab);
    let [m1, w1] = ["m1", "w1"].map(|host| scan(&lab, "w2", host));
    lab.sh(&m1).prints("22 6443 7946 8080 10250 10256 30080");
    lab.sh(&w1).prints("22 3300 8080 10250 10256 30080");
    let shuts_out_w2 = || {
        lab.eventually(&format!("[[ $({m1}) == '22 6443 8080 30080' ]]"));
        lab.eventually(&format!("[[ $({w1}) == '22 8080 30080' ]]"));
    };

    lab.sh("k8s-cluster up --master m1 w1").ok();
    shuts_out_w2();
    lab.sh("k8s-cluster up --master m1 w1 --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged");

    lab.sh("k8s-cluster token --master m1 | k8s-cluster join --token-file - w2")
        .ok();
    lab.sh("kubectl get --raw /api/v1/nodes/w2/proxy/healthz")
        .prints("ok");
    for scan in [&m1, &w1] {
        lab.eventually(&format!("[[ $({scan}) == *3300*7946*10250* ]]"));
    }

    lab.sh("k8s-cluster remove-node --master m1 --yes w2").ok();
    shuts_out_w2();

    lab.sh("k8s-cluster reset --yes m1 w1").ok();
    assert_eq!(rules(), users_rules);
    for host in ["m1", "w1", "w2"] {
        let left = "find /etc/systemd /etc/k8s-cluster /var/lib/k8s-cluster -maxdepth 3 -name '*peers*' -o -name 'firewall-*'";
        assert_eq!(
            lab.root(host, &format!("{left} | grep -v written/ || true")),
            ""
        );
    }
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn the_rules_follow_moves_and_leave_a_firewalld_that_is_stopped() {
        let lab = Lab::load(&CLUSTER);
        lab.enable_ufw("m1");
        lab.install("w1", "firewalld");
        lab.root("w1", "systemctl enable --now firewalld");
        let stored = "firewall-offline-cmd --list-all-zones; firewall-offline-cmd --get-policies";
        let users_rules = lab.root("w1", stored);
        lab.sh("k8s-cluster up --master m1 w1").ok();

        lab.control("move m1 10.77.0.101");
        lab.control("move w1 10.77.0.102");
        lab.sh("k8s-cluster up --readdress --master m1 w1").ok();
        lab.eventually(
            "[[ $(ssh m1 sudo ufw show added | grep -o '10\\.77[.0-9]*') == 10.77.0.102 ]]",
        );
        lab.eventually(
            "[[ $(ssh w1 sudo firewall-cmd --zone=trusted --list-sources | grep -o '10\\.77[.0-9]*') == 10.77.0.101 ]]",
        );

        lab.root("w1", "systemctl stop firewalld");
        lab.sh("k8s-cluster reset --yes w1").ok();
        assert_eq!(lab.root("w1", stored), users_rules);
    }
}
