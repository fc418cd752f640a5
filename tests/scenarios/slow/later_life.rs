//! One cluster through an upgrade, the loss of its master's disk, and the expiry of its certificates.

use crate::support::Lab;

const UPGRADE: &str = "upgrade --master m1 --to 1.34";

#[test]
#[ignore = "needs the lab"]
fn a_cluster_is_upgraded_restored_and_renewed() {
    let lab = Lab::up("m1 w1 w2");
    lab.serve_also("1.33.4", "m1");
    lab.sh("k8s-cluster up --master m1 w1 w2 --kubernetes-version 1.33.4").ok();
    lab.use_cluster("m1");
    lab.sh(&format!(
        "kubectl apply -f {}; kubectl rollout status deployment/web --timeout 2m",
        Lab::fixture("web.yaml")
    ))
    .ok();
    what_cannot_work_is_refused(&lab);
    a_killed_upgrade_is_finished_while_a_service_answers(&lab);
    a_wiped_master_comes_back_from_a_backup(&lab);
    expired_certificates_are_renewed(&lab);
}

fn what_cannot_work_is_refused(lab: &Lab) {
    let before = lab.processes("m1 w1");
    lab.sh("k8s-cluster up --master m1 w1 w2").exits(3).says("k8s-cluster upgrade --master m1 --to 1.34.3");
    lab.sh("k8s-cluster upgrade --master m1 --to 1.35.0").exits(3).says("--to 1.34, then --to 1.35");
    lab.sh("k8s-cluster upgrade --master m1 --to 1.33.1").exits(3).says("cannot be downgraded");
    lab.sh("k8s-cluster setup-master --master m1 w2 --kubernetes-version 1.33")
        .exits(3)
        .says("built on one master's own address");

    let stamp = "/var/lib/k8s-cluster/installed/kubeadm";
    lab.root("w2", &format!("mv /usr/local/bin/kubeadm /usr/bin; mv {stamp} /root"));
    lab.sh(&format!("k8s-cluster {UPGRADE} --json"))
        .exits(3)
        .blames("w2", &["/usr/bin/kubeadm is the distribution's"]);
    lab.root("w2", &format!("mv /usr/bin/kubeadm /usr/local/bin; mv /root/kubeadm {stamp}"));

    lab.sh(&format!("k8s-cluster {UPGRADE} --dry-run --json"))
        .ok()
        .outcomes("m1=planned w1=planned w2=planned")
        .says("would drain");
    assert_eq!(lab.processes("m1 w1"), before);
}

fn a_killed_upgrade_is_finished_while_a_service_answers(lab: &Lab) {
    // The lab has one containerd, so w2's is made to look like an older one.
    lab.root(
        "w2",
        "cd /usr/local/bin; (cat containerd; echo) >old; chmod +x old; mv old containerd
        (echo 2.0.0; stat -c '%s %n' $PWD/containerd) >/var/lib/k8s-cluster/installed/containerd",
    );
    let runtime =
        || lab.root("w2", "systemctl show containerd -p InvocationID; stat -c %s /usr/local/bin/containerd");
    let old_runtime = runtime();
    lab.daemon("m1", "client", "while sleep 0.3; do curl -sS -m 5 10.96.0.80; done >/root/answers 2>&1");

    lab.kill_at(
        &format!("{UPGRADE} -v --backup upgrade.backup"),
        "Preparing for \"kube-apiserver\" upgrade",
        3,
    );
    lab.kill_at(UPGRADE, "w1: configure containerd and the kubelet", 0);
    lab.sh("k8s-cluster status --master m1").says("version drift: w2 runs v1.33.4");

    // A budget that allows nothing is named, and the cordon ends as it was.
    lab.sh("kubectl patch pdb web -p '{\"spec\": {\"minAvailable\": 2}}'").ok();
    lab.sh(&format!("k8s-cluster {UPGRADE} --drain-timeout 3s --json"))
        .exits(1)
        .outcomes("m1=unchanged w1=changed w2=failed")
        .blames("w2", &["web-", "disruption budget"]);
    lab.sh("kubectl get nodes; kubectl patch pdb web -p '{\"spec\": {\"minAvailable\": 1}}'")
        .ok()
        .never_says("SchedulingDisabled");

    lab.sh(&format!("k8s-cluster {UPGRADE} --backup upgrade.backup")).ok();
    lab.sh("tar -xOf upgrade.backup backup.json | grep kubernetesVersion").ok().says("v1.33.4");
    lab.sh("kubectl get nodes --no-headers | awk '{print $2, $5}' | uniq; kubectl version | grep Server")
        .prints("Ready v1.34.3\nServer Version: v1.34.3");
    assert!(runtime().lines().zip(old_runtime.lines()).all(|(now, before)| now != before));
    let answers = lab.root("m1", "systemctl stop client; cat /root/answers");
    assert!(answers.lines().count() > 100);
    assert_eq!(answers.lines().filter(|line| *line != "hello").collect::<Vec<_>>(), [""; 0]);
    for command in [UPGRADE, "up --master m1 w1 w2"] {
        lab.sh(&format!("k8s-cluster {command} --json"))
            .ok()
            .outcomes("m1=unchanged w1=unchanged w2=unchanged");
    }
}

fn a_wiped_master_comes_back_from_a_backup(lab: &Lab) {
    let objects = "kubectl get configmaps,secrets,deployments,services -o custom-columns=:metadata.uid,:data";
    lab.sh("for n in {1..10}; do kubectl create secret generic s$n --from-literal n=$n; done").ok();
    let before = lab.sh(objects).ok().stdout;
    lab.sh("k8s-cluster backup --master m1 --output lab.backup; stat -c %a lab.backup").ok().says("\n600");
    lab.control("reimage m1");

    let restore = "k8s-cluster restore --master m1 --replace-host-keys";
    lab.sh(&format!("head -c -100 lab.backup >cut.backup; {restore} --yes cut.backup"))
        .exits(3)
        .says("is damaged");
    lab.sh(&format!("{restore} lab.backup")).exits(2).says("pass --yes");
    lab.sh("k8s-cluster restore --master w1 --yes lab.backup").exits(3).says("it is a worker");
    lab.root("m1", "[[ ! -e /var/lib/k8s-cluster ]]");

    // From a bundle, whose images the workers get too.
    lab.sh("k8s-cluster bundle --output lab.bundle").ok();
    lab.control("offline");
    lab.sh(&format!("{restore} --yes lab.backup --bundle lab.bundle --json"))
        .ok()
        .outcomes("m1=changed w1=changed w2=changed");
    lab.sh(objects).ok().prints(&before);
    assert_eq!(lab.nodes(), "m1=True w1=True w2=True");
    lab.sh("k8s-cluster verify --master m1 --bundle lab.bundle").ok();
}

fn expired_certificates_are_renewed(lab: &Lab) {
    let sign_for = |time: &str| {
        lab.root("m1", &format!(
            "printf '%s\n' 'apiVersion: kubeadm.k8s.io/v1beta4' 'kind: ClusterConfiguration' 'kubernetesVersion: v1.34.3' 'certificateValidityPeriod: {time}' >/root/short.yaml
            kubeadm certs renew all --config /root/short.yaml"
        ))
    };
    sign_for("240h");
    lab.sh("k8s-cluster status --master m1").says("in 9 days").says("k8s-cluster renew-certs");

    // As after a year switched off, when the kubelet's own certificate has expired too.
    sign_for("1s");
    lab.root(
        "m1",
        "kubeadm kubeconfig user --config /root/short.yaml --org system:nodes --client-name system:node:m1 --validity-period 1s |
            sed -n 's/^ *client-.*-data: //p' | base64 -d >/var/lib/kubelet/pki/kubelet-client-current.pem; sleep 2",
    );
    lab.control("stop m1");
    lab.control("start m1");
    lab.sh("k8s-cluster status --master m1").exits(1).says("expired at").says("k8s-cluster renew-certs");

    lab.sh("k8s-cluster renew-certs --master m1").ok().says("renew the kubelet's certificate");
    let in_a_year = lab.sh("date -u +%FT%T -d '360 days'").stdout;
    assert!(lab.served_expiry("m1", 6443) > in_a_year && lab.served_expiry("m1", 2379) > in_a_year);
    lab.sh("k8s-cluster wait-ready --master m1; ssh m1 kubectl get nodes").ok();
}
