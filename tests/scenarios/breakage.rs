//! A working cluster is broken in ways that no check names. `up` must then leave it working, or name the node.

use crate::support::Lab;

/// Where a fault is made.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// As root on a worker, which is then the node to blame.
    Worker,
    /// As root on the master, which is then the node to blame.
    Master,
    /// A command of the lab's, in which WORKER is a worker's name. That worker is to blame.
    Switch,
    /// On the operator's side. The fault is no one node's.
    Cluster,
}

/// A fault's place, the shell that makes it, and the shell that takes it away.
struct Breakage(Place, String, String);

const PODS: &str = "10.244.0.0/16";
const LARGE: &str = "-m length --length 1400:65535 -j DROP";

fn packet_rules() -> Vec<Breakage> {
    let rules = [
        format!("raw PREROUTING -i eth0 -s {PODS} -j DROP"),
        format!("raw PREROUTING -i eth0 -s {PODS} {LARGE}"),
        "raw PREROUTING -d 10.96.0.0/12 -j DROP".into(),
        "raw PREROUTING -i cni0 -j NOTRACK".into(),
        format!("mangle PREROUTING -i eth0 -d {PODS} -p tcp --syn -j DROP"),
        "mangle POSTROUTING -o cni0 -j DROP".into(),
        format!("mangle POSTROUTING -o eth0 -s {PODS} {LARGE}"),
        "nat PREROUTING -j ACCEPT".into(),
        "nat POSTROUTING -j ACCEPT".into(),
        "filter FORWARD -i eth0 -j DROP".into(),
        "filter FORWARD -o eth0 -j REJECT".into(),
        "filter FORWARD -i eth0 -p tcp --syn -j REJECT --reject-with tcp-reset".into(),
        "filter FORWARD -p udp -j DROP".into(),
        format!("filter FORWARD -o eth0 {LARGE}"),
        "filter FORWARD -d 10.77.0.1 -j DROP".into(),
        "filter FORWARD -p tcp --dport 6443 -j DROP".into(),
        format!("filter INPUT -s {PODS} -j DROP"),
        format!("filter INPUT -s {PODS} {LARGE}"),
        format!("filter OUTPUT -d {PODS} -j REJECT"),
    ];
    let with = |verb: &str, rule: &str| format!("iptables -w -t {}", rule.replacen(' ', verb, 1));
    Vec::from_iter(
        rules
            .iter()
            .map(|rule| Breakage(Place::Worker, with(" -I ", rule), with(" -D ", rule))),
    )
}

fn catalogue() -> Vec<Breakage> {
    let system = "kubectl -n kube-system";
    let new_dns = format!(
        "{system} delete pods -l k8s-app=kube-dns --force; {system} rollout status deployment/coredns"
    );
    let kubelet = |edit: &str| {
        format!("sed -i '{edit}' /var/lib/kubelet/config.yaml; systemctl restart kubelet")
    };
    let corefile = |edit: &str| {
        format!(
            "{system} get configmap coredns -o yaml | sed '{edit}' | kubectl replace -f -; {new_dns}"
        )
    };
    let read_only = |path: &str| {
        (
            Place::Worker,
            format!("mount --bind -o ro {path} {path}"),
            format!("umount {path}"),
        )
    };
    let deleted = |what: &str| {
        let make = format!(
            "{system} get {what} -o yaml | grep -v resourceVersion >deleted.yaml; {system} delete {what}"
        );
        (
            Place::Cluster,
            make,
            "kubectl replace --force -f deleted.yaml".to_owned(),
        )
    };
    let rule = |rule: &str| {
        (
            Place::Worker,
            format!("ip rule add {rule}"),
            format!("ip rule del {rule}"),
        )
    };
    let setting = |name: &str, bad: u8, good: u8| {
        let set = |value| format!("echo {value} >/proc/sys/net/ipv4/conf/{name}");
        (Place::Worker, set(bad), set(good))
    };
    let frozen = |place, name: &str| {
        (
            place,
            format!("kill -STOP $(pidof {name})"),
            format!("kill -CONT $(pidof {name}) || true"),
        )
    };
    let others = [
        rule(&format!("to {PODS} iif cni0 blackhole")),
        rule(&format!("from {PODS} iif eth0 prohibit")),
        (
            Place::Worker,
            "ip route add blackhole 10.244.0.0/25".into(),
            "ip route del 10.244.0.0/25".into(),
        ),
        (
            Place::Worker,
            "ip route add 10.244.0.0/25 via 10.77.0.1".into(),
            "ip route del 10.244.0.0/25".into(),
        ),
        setting("eth0/forwarding", 0, 1),
        setting("cni0/arp_ignore", 8, 0),
        (
            Place::Switch,
            "limit-mtu WORKER 1400".into(),
            "limit-mtu WORKER 1500".into(),
        ),
        read_only("/var/lib/cni"),
        read_only("/var/log/pods"),
        (
            Place::Worker,
            "mount --bind /bin/false /opt/cni/bin/bridge".into(),
            "umount /opt/cni/bin/bridge".into(),
        ),
        frozen(Place::Worker, "kube-proxy"),
        frozen(Place::Master, "kube-scheduler"),
        (
            Place::Worker,
            "iptables -w -t nat -F POSTROUTING".into(),
            "true".into(),
        ),
        (
            Place::Worker,
            "sed -i s/isDefaultGateway/other/ /etc/cni/net.d/10-*".into(),
            "true".into(),
        ),
        (
            Place::Worker,
            kubelet("s/10.96.0.10/10.96.0.11/"),
            kubelet("s/10.96.0.11/10.96.0.10/"),
        ),
        (
            Place::Worker,
            "echo search wild.test >>/etc/resolv.conf".into(),
            "echo nameserver 10.77.0.1 >/etc/resolv.conf".into(),
        ),
        deleted("service kube-dns"),
        deleted("daemonset kube-proxy"),
        deleted("deployment coredns"),
        (
            Place::Cluster,
            corefile("s#forward . /etc/resolv.conf#forward . 10.77.0.1:54#"),
            corefile("s#forward . 10.77.0.1:54#forward . /etc/resolv.conf#"),
        ),
    ];
    let others = others
        .into_iter()
        .map(|(place, make, mend)| Breakage(place, make, mend));
    packet_rules().into_iter().chain(others).collect()
}

fn run_at(lab: &Lab, place: Place, worker: &str, script: &str) {
    match place {
        Place::Worker => drop(lab.root(worker, script)),
        Place::Master => drop(lab.root("m1", script)),
        Place::Switch => drop(lab.control(&script.replace("WORKER", worker))),
        Place::Cluster => drop(lab.sh(script).ok()),
    }
}

mod faults {
    mod strikes {
        use super::super::*;
        use crate::support::chosen_part;

        const UP: &str = "k8s-cluster up --master m1 w1 w2";

        /// LAB_SEED chooses the order of the faults and each one's worker, and LAB_STRIKES a part of them.
        #[test]
        #[ignore = "needs the lab"]
        fn unnamed_faults() {
            let lab = Lab::up("m1 w1 w2");
            lab.serve_names();
            for host in ["m1", "w1", "w2"] {
                lab.send_single_packets(host);
            }
            lab.sh(UP).ok();
            lab.use_cluster("m1");
            let judge = format!("{} {} m1 w1 w2", Lab::fixture("judge-cluster"), Lab::IMAGE);
            lab.sh(&judge).ok();

            let seed = std::env::var("LAB_SEED").map_or(1, |seed| seed.parse().unwrap());
            let mut random = fastrand::Rng::with_seed(seed);
            let mut all = catalogue();
            random.shuffle(&mut all);
            let is_chosen = chosen_part();
            let (mut named, mut working, mut wrong) = (0, 0, Vec::new());
            for (index, Breakage(place, make, mend)) in all.iter().enumerate() {
                let worker = ["w1", "w2"][random.usize(..2)];
                if !is_chosen(index) {
                    continue;
                }
                // No command in the lab lasts as long as this scenario.
                lab.serve_names();
                run_at(&lab, *place, worker, make);
                let run = lab.sh(&format!("{UP} --timeout 12s --json"));
                let hosts = run.json()["hosts"].as_array().unwrap().clone();
                let failed = hosts.iter().filter(|host| host["error"].is_object());
                let failed = Vec::from_iter(failed.map(|host| host["host"].as_str().unwrap()));
                let is_right = match (run.code, place) {
                    (0, _) => lab.sh(&judge).code == 0,
                    (_, Place::Cluster) => !failed.is_empty(),
                    (_, Place::Master) => failed == ["m1"],
                    // Where only the two cannot reach each other, nothing tells them apart.
                    _ => failed == [worker] || failed == ["m1", worker],
                };
                let said = hosts
                    .iter()
                    .find_map(|host| host["error"]["message"].as_str());
                println!(
                    "fault {index} on {worker}: exit {}, {failed:?} {said:?}",
                    run.code
                );
                if !is_right {
                    wrong.push(format!("{make} ({worker}):\n{}", run.stderr));
                } else if run.code == 0 {
                    working += 1;
                } else {
                    named += 1;
                }
                run_at(&lab, *place, worker, mend);
                // CoreDNS, for one, takes a while to notice that it reaches the API server again.
                lab.eventually(UP);
            }
            println!(
                "{named} named, {working} left working, {} wrong",
                wrong.len()
            );
            assert!(
                wrong.is_empty() && named + working > 0,
                "{}",
                wrong.join("\n\n")
            );
        }
    }
}
