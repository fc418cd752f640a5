//! `reboot`, on hosts that really shut down.

use crate::support::{CLUSTER, Lab};

fn boot_id(lab: &Lab, host: &str) -> String {
    lab.root(host, "cat /proc/sys/kernel/random/boot_id")
}

#[track_caller]
fn assert_in_service(lab: &Lab) {
    lab.sh("k8s-cluster status --master m1")
        .ok()
        .never_says("SchedulingDisabled");
}

#[test]
#[ignore = "needs the lab"]
fn a_killed_reboot_is_finished() {
    let lab = Lab::load(&CLUSTER);
    lab.sh("scp bin/k8s-cluster w1:; ssh w1 ./k8s-cluster reboot --master m1 w1")
        .exits(3)
        .says("is the machine that runs the command");
    let before = boot_id(&lab, "w1");
    lab.kill_at("reboot --master m1 w1", "w1: wait for the new boot", 2);
    lab.while_hosts_restart("k8s-cluster reboot --master m1 w1")
        .ok()
        .never_says("w1: drain");
    assert_ne!(boot_id(&lab, "w1"), before);
    assert_in_service(&lab);
}

mod faults {
    use super::*;

    fn reboot_all(lab: &Lab) {
        let boot_ids = || Vec::from_iter(lab.hosts().iter().map(|host| boot_id(lab, host)));
        let before = boot_ids();
        lab.while_hosts_restart("k8s-cluster reboot --master m1")
            .ok();
        assert!(boot_ids().iter().all(|id| !before.contains(id)));
        assert_in_service(lab);
        lab.verify();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_only_master_and_its_worker() {
        reboot_all(&Lab::load(&CLUSTER));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn three_masters() {
        let lab = Lab::up("m1 m2 m3");
        lab.sh("k8s-cluster up --master m1,m2,m3 --vip 10.77.0.250")
            .ok();
        reboot_all(&lab);
    }
}
