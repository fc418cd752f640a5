//! The old script's way: on the master itself, with no --master.

use crate::support::{Lab, Run};

/// Types `answer` at a real terminal on m1 once the question has appeared.
fn setup_master_on_a_terminal(lab: &Lab, answer: &str) -> Run {
    lab.sh(&format!(
        r"rm -f screen
        {{ timeout 60 sh -c 'until grep -qs y/N screen; do sleep 0.1; done'; printf '{answer}\r'; }} |
            ssh -tt m1 TERM=xterm ./k8s-cluster setup-master | tee screen"
    ))
}

#[test]
#[ignore = "needs the lab"]
fn the_master_sets_up_itself_and_its_workers() {
    let lab = Lab::up("m1 w1 w2 m2");
    lab.sh("scp bin/k8s-cluster m1:").ok();
    setup_master_on_a_terminal(&lab, "n").exits(3).says("Turn this machine (m1) into a Kubernetes master?");
    lab.root("m1", "test ! -e /var/lib/k8s-cluster");
    setup_master_on_a_terminal(&lab, "y").ok().says("run kubeadm init");

    lab.sh(r#"ssh m1 './k8s-cluster setup-workers "m1 w1 w2" --json'"#)
        .ok()
        .outcomes("local=changed w1=changed w2=changed");
    lab.use_cluster("m1");
    assert_eq!(lab.nodes(), "m1=True w1=True w2=True");
    lab.sh("ssh m1 kubectl get node m1 -o jsonpath={.spec.taints}").ok().prints("");
    lab.sh("ssh m1 ./k8s-cluster wait-ready --json").ok().outcomes("m1=ok w1=ok w2=ok");

    a_worker_of_another_cluster_needs_force(&lab);
}

fn a_worker_of_another_cluster_needs_force(lab: &Lab) {
    lab.sh("k8s-cluster up --master m2 w1").exits(3).says("worker of another cluster");
    lab.sh("k8s-cluster up --master m2 m1 --force").exits(3).says("it is a master");
    lab.root("m2", "test ! -e /var/lib/k8s-cluster");

    lab.sh("k8s-cluster up --master m2 w1 --single-node --force").ok();
    lab.use_cluster("m2");
    assert_eq!(lab.nodes(), "m2=True w1=True");
    lab.sh("kubectl get node m2 -o jsonpath={.spec.taints}").ok().prints("");
}
