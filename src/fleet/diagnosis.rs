//! From a failure's raw output to its cause. docs/troubleshooting.md lists each recognised failure.

use crate::failure::{Diagnose, Failure, Kind};
use crate::remote::{Host, Step, script};
use crate::report::redact;
use regex::Regex;
use std::sync::LazyLock;

const LINES_SHOWN: usize = 8;
const LINE_START: usize = 140;
const LINE_END: usize = 360;

/// A pattern, the cause it shows, and the fix. The first that matches wins, so roots come before symptoms.
#[rustfmt::skip]
pub const KNOWN: [(&str, &str, &str); 35] = [
    ("(?i)no space left on device", "the disk is full", "free some space under /var/lib and /usr/local"),
    ("(?i)(nf_conntrack_max|nf_conntrack/parameters/hashsize): (permission denied|read-only|operation not supported|no such file)",
        "kube-proxy may not set the kernel's conntrack limit",
        "run `k8s-cluster setup-workers` for this host, with no conntrack.maxPerCore other than 0 in the cluster's --kubeadm-config"),
    ("database space exceeded|ALARM NOSPACE", "etcd is over its quota", "run `k8s-cluster up` for the master, which frees etcd's space"),
    ("^etcd has none of the cluster's data|^etcd: .*has already been bootstrapped", "etcd is empty",
        "if /var/lib/etcd has a disk of its own, mount it and reboot; otherwise bring a backup back with `k8s-cluster restore FILE`, \
         or with several masters, remove this one with remove-node and add it again"),
    ("is in /etc/fstab, but is not mounted", "etcd's disk is not mounted",
        "mount it and reboot; if the disk is lost, take it out of /etc/fstab, and bring a backup back with `k8s-cluster restore FILE`"),
    ("the kubelet has waited [0-9]+ s for its certificate", "the controller manager does not sign certificates",
        "on the master, see: kubectl get csr; kubectl -n kube-system logs -l component=kube-controller-manager"),
    (r#"^etcd: .*(failed to (open database|recover|find database snapshot)|invalid database|checksum error|crc mismatch|freepages|page [0-9]+|assertion failed|walpb|invalid page|unexpected fault address|snapshot file doesn't exist)"#,
        "etcd's database is damaged",
        "bring a backup back with `k8s-cluster restore FILE`; with several masters, remove this one with remove-node and add it again"),
    ("failed to mount rootfs|not supported as upperdir", "containerd cannot mount an image",
        "put /var/lib/containerd on a file system such as ext4 or xfs"),
    ("CreatePodSandbox.*(OCI runtime|runc)", "runc cannot start a container", "see what runc says in that line; --runc-version installs another"),
    ("Read-only file system", "a file system is read-only", "mount it writable, or use another host"),
    ("unknown flag|flag provided but not defined", "it was given a flag that it does not know",
        "remove that flag from the kubelet's arguments or from --kubeadm-config"),
    ("running with swap on", "swap is on", "turn it off with: swapoff -a"),
    ("address already in use|Port [0-9]+ is in use", "a port that it needs is taken", "stop the program that holds it: ss -ltnp"),
    ("certificate has expired or is not yet valid", "a certificate is outside its dates",
        "set the hosts' clocks; if the cluster is over a year old, run: k8s-cluster renew-certs"),
    ("unable to load bootstrap kubeconfig: stat", "the kubelet's certificate is lost or has expired",
        "for a master, run `k8s-cluster renew-certs`; for a worker, `k8s-cluster reset HOST` and then `setup-workers HOST`"),
    ("certificate signed by unknown authority", "a certificate is not trusted",
        "give a registry's `ca` under `registries` in the cluster file, or add a proxy's to the host's trusted certificates"),
    ("proxyconnect", "the proxy does not answer", "check --proxy, or the host's /etc/environment"),
    ("(?i)(failed to resolve|pull).*(not found|manifest unknown)", "the registry does not have the image",
        "check the version and --registry-mirror, or push the image there"),
    ("(?i)429 Too Many Requests|toomanyrequests", "the registry limits how often this address may pull",
        "wait for the limit to end, give a login under `registries` in the cluster file, or use a --registry-mirror"),
    ("(?i)pull access denied|401 Unauthorized|403 Forbidden|no basic auth", "the registry refuses the pull",
        "give its login under `registries` in the cluster file, or use a --registry-mirror that serves it"),
    ("(?i)(failed to resolve|pull).*(dial tcp|no such host|i/o timeout)", "the registry cannot be reached",
        "check the host's DNS and route, or name a --proxy or --registry-mirror"),
    ("failed to load TOML|toml: |failed to load plugin.*cri", "containerd's configuration is wrong",
        "fix your own files in /etc/containerd/conf.d, which it imports"),
    ("^containerd is (stopped|not running)|container runtime is (down|not running)", "containerd is not running",
        "run the setup command again, which starts it; if it fails, see: journalctl -u containerd"),
    ("failed to validate kubelet configuration|failed to load [kK]ubelet config|invalid configuration", "its configuration is invalid",
        "fix that setting in --kubeadm-config"),
    ("already exists in the cluster", "the cluster still has a Ready node of this name", "delete it first: k8s-cluster remove-node HOST"),
    (r"\[ERROR [A-Za-z]", "a preflight check of kubeadm failed", "fix what the ERROR line names, then run the same command again"),
    ("^kubelet is stopped", "the kubelet is stopped", "on that host, run: systemctl start kubelet"),
    (r"plugin/loop: Loop", "CoreDNS forwards to itself", "give the host a name server that is not on loopback"),
    ("failed to find plugin", "a CNI plugin is missing from /opt/cni/bin", "install the plugin that the pod network's file names"),
    ("Kubelet stopped posting node status", "the kubelet has stopped reporting",
        "check that the host is on, and reaches the master's port 6443"),
    (r"^log: .*dial tcp [0-9.]+:443: (i/o timeout|connect: )", "a pod cannot reach the API server by its Service",
        "run `k8s-cluster up` for this host, which adds a missing route to the service range, and see the log of its kube-proxy"),
    (r"^pod \S+ is (CrashLoopBackOff|Error|RunContainerError|StartError)", "a container fails as it starts",
        "see why with: kubectl logs -n NAMESPACE POD --all-containers"),
    (r"^pod \S+ is (ErrImagePull|ImagePullBackOff)", "an image cannot be pulled",
        "see what the registry answered; a --registry-mirror or a --bundle can take its place"),
    ("failed while waiting for the control plane to start", "the control plane did not become healthy in time",
        "fix what these lines show; on a slow host, raise the InitConfiguration's timeouts.controlPlaneComponentHealthCheck in --kubeadm-config"),
    ("cni plugin not initialized", "the node has no pod network", "install one: --cni calico, flannel, cilium or bridge, or your own manifest"),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    KNOWN
        .iter()
        .map(|(pattern, ..)| Regex::new(pattern).expect("a valid pattern"))
        .collect()
});

/// Returns `lines`: what the host's services say about their trouble.
pub fn evidence() -> Step {
    Step::reads("gather evidence", script!("health/evidence"))
        .using(script!("kube/components"))
        .within(30)
}

/// The failure with its cause named, from its step's output and if need be from the host's services.
pub fn on_host(host: &Host, failure: Failure) -> Failure {
    if failure.diagnose == Diagnose::No || !matches!(failure.kind, Kind::Failed | Kind::TimedOut) {
        return failure;
    }
    let mut gathered = Vec::new();
    if failure.diagnose == Diagnose::FromServices && host.is_connected() {
        let found = host.run(evidence()).unwrap_or_default();
        gathered.extend(found.text("lines").lines().map(String::from));
    }
    explain(failure, gathered)
}

/// Names the cause, if it is a known one, and cuts the evidence down to the lines that decide.
pub fn explain(mut failure: Failure, mut gathered: Vec<String>) -> Failure {
    // Every new host logs this until its pod network comes. It is a cause only where the Node or a pod reports it.
    gathered.retain(|line| {
        !crate::config::pattern!("^(kubelet|containerd): .*cni plugin not initialized")
            .is_match(line)
    });
    let is_chatter = |line: &String| {
        crate::config::pattern!(r"^(\[[a-z-]+\] |[IW][0-9]{4} |To see the stack trace|Job for |See .systemctl|restarting |\s*\[WARNING)")
            .is_match(line)
            && !line.contains("ERROR")
    };
    let own: Vec<String> = std::mem::take(&mut failure.evidence)
        .into_iter()
        .filter(|line| !is_chatter(line))
        .collect();
    let mut shown: Vec<String> = own[own.len().saturating_sub(LINES_SHOWN / 2)..].to_vec();
    shown.extend(gathered.iter().take(LINES_SHOWN).cloned());

    let lines = || own.iter().rev().chain(&gathered).chain([&failure.message]);
    let known = PATTERNS.iter().zip(KNOWN).find_map(|(pattern, known)| {
        Some((lines().find(|line| pattern.is_match(line))?.clone(), known))
    });
    if let Some((line, (_, cause, fix))) = known {
        if line != failure.message && !shown.contains(&line) {
            shown.insert(0, line);
        }
        if !failure.message.contains(cause) {
            failure.message = format!("{}: {cause}", failure.message);
        }
        failure.hint.get_or_insert_with(|| fix.to_owned());
    }
    shown.dedup();
    failure.diagnose = Diagnose::No;
    let last_resort = if shown.is_empty() {
        "for the logs behind this, run: k8s-cluster diagnose"
    } else {
        "fix what these lines show, then run the same command again"
    };
    failure.hint.get_or_insert_with(|| last_resort.to_owned());
    failure.evidence(shown.iter().map(|line| shorten(&redact(line.trim()))))
}

/// Cuts out the middle of a long line. Go programs put the deepest cause at its end.
fn shorten(line: &str) -> String {
    let characters: Vec<char> = line.chars().collect();
    if characters.len() <= LINE_START + LINE_END {
        return line.to_owned();
    }
    let start = String::from_iter(&characters[..LINE_START]);
    let end = String::from_iter(&characters[characters.len() - LINE_END..]);
    format!("{start} ... {end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_keeps_its_end_and_no_lines_are_pointed_at_in_vain() {
        let line = format!("kubelet: {} the cause", "é".repeat(900));
        let explained = explain(Failure::failed("it failed"), vec![line]);
        let shown = &explained.evidence[0];
        assert!(shown.starts_with("kubelet: ") && shown.ends_with(" the cause"));
        assert!(shown.chars().count() < 600 && explained.hint.unwrap().contains("these lines"));
        let bare = explain(Failure::failed("it failed"), Vec::new());
        assert!(bare.hint.unwrap().contains("k8s-cluster diagnose"));
    }

    #[test]
    fn a_network_whose_image_does_not_come_is_not_called_absent() {
        let explained = explain(
            Failure::timed_out("gave up after 5m: cni plugin not initialized"),
            vec!["pod kube-system/calico-node-4rdcz is ImagePullBackOff: 400 Bad Request".into()],
        );
        assert!(explained.message.ends_with("an image cannot be pulled"));
    }

    #[test]
    fn a_new_hosts_missing_network_is_not_blamed_for_another_failure() {
        let logged = r#"kubelet: "Container runtime network not ready" networkReady="cni plugin not initialized""#;
        let explained = explain(Failure::failed("kubeadm init failed"), vec![logged.into()]);
        assert_eq!(explained.message, "kubeadm init failed");
    }

    #[test]
    fn the_root_cause_wins_over_its_symptom_and_survives_a_long_tail() {
        let mut output = vec!["write /var/lib/x: no space left on device".to_owned()];
        output.extend((0..30).map(|n| format!("noise {n}")));
        let explained = explain(
            Failure::failed("kubeadm join failed").evidence(output),
            vec!["kubelet is stopped".into()],
        );
        assert_eq!(explained.message, "kubeadm join failed: the disk is full");
        assert!(explained.evidence[0].contains("no space") && explained.evidence.len() < 10);
    }
}
