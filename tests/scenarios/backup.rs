//! `backup` and `restore`, with one master.

use crate::support::{CLUSTER, Lab};

const LOGIN: &str = "k8s-cluster kubeconfig --master m1 --namespace shop --for";

#[test]
#[ignore = "needs the lab"]
fn a_wiped_master_comes_back_from_a_backup() {
    let lab = Lab::load(&CLUSTER);
    let objects =
        "kubectl get configmaps,secrets,deployments,services -o custom-columns=:metadata.uid,:data";
    lab.sh("for n in {1..10}; do kubectl create secret generic s$n --from-literal n=$n; done")
        .ok();
    lab.sh(&format!(
        "for name in ada bob cy dee; do {LOGIN} $name -o $name.conf; done; k8s-cluster token --master m1"
    ))
    .ok();
    let before = lab.sh(objects).ok().stdout;
    lab.sh("k8s-cluster backup --master m1 --output lab.backup; stat -c %a lab.backup")
        .ok()
        .says("\n600");
    lab.control("reimage m1");

    let restore = "k8s-cluster restore --master m1 --replace-host-keys";
    lab.sh(&format!(
        "head -c -100 lab.backup >cut.backup; {restore} --yes cut.backup"
    ))
    .exits(3)
    .says("is damaged");
    lab.sh(&format!("{restore} lab.backup"))
        .exits(2)
        .says("pass --yes");
    lab.sh("k8s-cluster restore --master w1 --yes lab.backup")
        .exits(3)
        .says("it is a worker");
    lab.root("m1", "[[ ! -e /var/lib/k8s-cluster ]]");

    // From a bundle, whose images the workers get too.
    lab.sh("k8s-cluster bundle --output lab.bundle").ok();
    lab.control("offline");
    lab.sh(&format!(
        "{restore} --yes lab.backup --bundle lab.bundle --json"
    ))
    .ok()
    .says("the login ada.shop, the login bob.shop")
    .outcomes("m1=changed w1=changed");
    lab.sh(objects).ok().prints(&before);
    revocations_outlast_a_second_restore(&lab);
    assert_eq!(lab.nodes(), "m1=True w1=True");
    lab.sh("k8s-cluster verify --master m1 --bundle lab.bundle")
        .ok();
}

fn revocations_outlast_a_second_restore(lab: &Lab) {
    let tokens = "kubectl -n kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token -o name";
    lab.sh(&format!(
        "kubectl --kubeconfig ada.conf get pods
        {LOGIN} ada --revoke
        {LOGIN} bob --revoke
        {LOGIN} bob -o new-bob.conf
        {LOGIN} cy --role view -o new-cy.conf
        kubectl -n kube-system delete $({tokens})"
    ))
    .ok();
    // The old cluster is gone by then, so the second run has only the first one's notes.
    let restore = "restore --master m1 --yes lab.backup --bundle lab.bundle";
    lab.kill_at(restore, "run kubeadm init", 0);
    lab.sh(&format!("k8s-cluster {restore}"))
        .ok()
        .says("not brought back: the join token")
        .never_says("are valid");

    lab.sh(tokens).ok().prints("");
    for (name, verb, answer) in [
        ("ada", "get", "Unauthorized"),
        ("bob", "get", "Unauthorized"),
        ("new-bob", "create", "yes"),
        ("cy", "get", "yes"),
        ("cy", "create", "no"),
        ("dee", "create", "yes"),
    ] {
        let asked = lab.sh(&format!(
            "kubectl --kubeconfig {name}.conf auth can-i {verb} pods"
        ));
        assert_eq!(asked.code == 0, answer == "yes", "{name} {verb}");
        asked.says(answer);
    }
}

mod faults {
    use super::*;

    const RESTORE: &str = "restore --master m1 --yes lab.backup";

    fn backed_up() -> Lab {
        let lab = Lab::load(&CLUSTER);
        lab.sh("k8s-cluster backup --master m1 --output lab.backup")
            .ok();
        lab
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_killed_restore_is_named_and_a_second_one_leaves_no_stale_pod() {
        let lab = backed_up();
        lab.kill_at(RESTORE, "run kubeadm init", 3);
        lab.sh("k8s-cluster up --master m1 w1")
            .exits(3)
            .says("its restore was not finished");
        lab.sh(&format!("k8s-cluster {RESTORE}")).ok();

        lab.assert_pod_reaches_service("w1", "w1");
        let revision = || -> u64 {
            let list = "kubectl get --raw /api/v1/namespaces?limit=1 | grep -oP '(?<=\"resourceVersion\":\")[0-9]+' | sed -n 1p";
            lab.sh(list).ok().stdout.parse().unwrap()
        };
        let before = revision();
        lab.sh(&format!("k8s-cluster {RESTORE}")).ok();
        assert!(revision() > before);
        lab.eventually("! ssh w1 pgrep -f 'sleep 360[0]'");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_node_that_was_removed_since_the_backup_is_named() {
        let lab = backed_up();
        let remove = "k8s-cluster remove-node --master m1 w1";
        lab.sh(&format!("{remove} --yes")).ok();
        lab.sh(&format!("k8s-cluster {RESTORE}"))
            .ok()
            .says("restart kube-proxy and CoreDNS")
            .says(remove);
        lab.sh(&format!("{remove} --yes")).ok();
        lab.verify();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_full_disk_is_named_with_its_folder() {
        let lab = backed_up();
        lab.control("up w2");
        lab.root("w2", "mount -t tmpfs -o size=20m small /usr/local");
        lab.sh("k8s-cluster setup-workers --master m1 w2 --skip-check disk")
            .exits(1)
            .says("/usr/local: the disk is full");
        // The operator may mount nothing, so the master runs the tool itself.
        lab.sh("scp bin/k8s-cluster lab.backup m1:").ok();
        lab.root(
            "m1",
            "mkdir /small; mount -t tmpfs -o size=20k,mode=1777 small /small",
        );
        for command in [
            "TMPDIR=/small ./k8s-cluster restore --yes lab.backup",
            "TMPDIR=/small ./k8s-cluster backup",
            "./k8s-cluster backup --output /small/lab.backup",
            "XDG_CACHE_HOME=/small ./k8s-cluster bundle --output lab.bundle",
        ] {
            lab.sh(&format!("ssh m1 {command}"))
                .exits(1)
                .says("the disk that holds /small");
        }
    }
}
