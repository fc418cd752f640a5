//! A command that was cut short, and whichever command comes next.

use crate::scripted::{CA, Reply, World};

const UP: &str = "up --master m1 w1 w2";
const SETUP_W1: &str = "setup-workers --master m1 w1";
const UPGRADE: &str = "upgrade --master m1 --yes --to 1.36.4";
const RENEW: &str = "renew-certs --master m1";
const REMOVE_W2: &str = "remove-node --master m1 --yes w2";
const BACKUP: &str = "backup --master m1 --output next.backup";
const REBOOT_W2: &str = "reboot --master m1 --yes w2";
const TOKEN: &str = "token --master m1";
const RESTORE: &str = "restore --master m1 --yes lab.backup";

/// Each of these is tried after each cut.
const NEXT: [&str; 9] = [
    UP, SETUP_W1, UPGRADE, RENEW, REMOVE_W2, REBOOT_W2, BACKUP, TOKEN, RESTORE,
];

/// A command whose connection is lost at `step`, after it has begun to change things.
struct Cut {
    command: &'static str,
    step: &'static str,
    /// The commands of `NEXT` that must then be refused because this one is unfinished.
    refuses: &'static [&'static str],
    /// Those that must be refused for another reason, with its words. Every other one must succeed.
    also_refuses: &'static [(&'static str, &'static str)],
}

const RESTORE_BEFORE_ETCD: Cut = Cut {
    command: RESTORE,
    step: "m1: restore the cluster",
    refuses: &[
        UP, SETUP_W1, UPGRADE, RENEW, REMOVE_W2, REBOOT_W2, BACKUP, TOKEN,
    ],
    also_refuses: &[],
};
const RESTORE_AFTER_ETCD: Cut = Cut {
    command: RESTORE,
    step: "m1: restart kube-proxy and CoreDNS",
    refuses: &[],
    also_refuses: &[],
};
const REMOVAL_BEFORE_WIPE: Cut = Cut {
    command: "remove-node --master m1 --yes w1",
    step: "w1: wipe the node",
    refuses: &[UP, SETUP_W1, UPGRADE, REBOOT_W2],
    also_refuses: &[],
};
const REMOVAL_AFTER_WIPE: Cut = Cut {
    command: "remove-node --master m1 --yes w1",
    step: "m1: delete its Node",
    refuses: &[REBOOT_W2],
    also_refuses: &[(UPGRADE, "take it out with remove-node")],
};
const RESET_AFTER_WIPE: Cut = Cut {
    command: "reset --master m1 --yes w1",
    step: "w1: note that it has left",
    refuses: &[],
    also_refuses: &[],
};
const UPGRADE_OF_MASTER: Cut = Cut {
    command: UPGRADE,
    step: "m1: drain",
    // A dead node would bar the upgrade, so `remove-node` must work. Its guards go by the live cluster.
    refuses: &[UP, RENEW, BACKUP, REBOOT_W2],
    also_refuses: &[],
};
const RENEWAL: Cut = Cut {
    command: RENEW,
    step: "m1: renew the certificates",
    refuses: &[UP, BACKUP, REBOOT_W2],
    also_refuses: &[],
};

impl Cut {
    fn world(&self) -> World {
        let world = World::built_a_minor_behind();
        world.run("backup --master m1 --output lab.backup").ok();
        world.reply_once(self.step, Reply::Disconnect);
        world.run(self.command).exits(1);
        world
    }

    fn refusal_of(&self, next: &str) -> Option<String> {
        if self.refuses.contains(&next) {
            return Some(self.message());
        }
        let mut others = self.also_refuses.iter();
        let (_, reason) = others.find(|(command, _)| *command == next)?;
        Some(reason.to_string())
    }

    fn message(&self) -> String {
        let name = self.command.split(' ').next().unwrap();
        format!("its {name} was not finished")
    }
}

/// A refused command changes nothing and says why. After any other, the first can still be finished.
fn every_command_after(cut: &Cut) {
    let start = cut.world();
    for next in NEXT {
        let world = start.copy(&["lab.backup"]);
        let run = world.run(next);
        world.log().assert_none("*: run kubeadm init");
        if let Some(reason) = cut.refusal_of(next) {
            run.exits(3).says(&reason);
            world.log().assert_no_change();
            continue;
        }
        run.ok();
        // One that has changed nothing leaves the start, which is checked below.
        if !world.log().changes("*").is_empty() {
            assert_can_be_finished(&world, cut.command);
        }
    }
    assert_can_be_finished(&start, cut.command);
}

fn assert_can_be_finished(world: &World, command: &str) {
    // A backup brings back the Node of a host that has been removed since.
    let advice = "remove-node --master m1 w2";
    if world.run(command).ok().stderr.contains(advice) {
        world.run(&format!("{advice} --yes")).ok();
    }
    world.run("status --master m1").ok();
}

#[test]
fn every_command_after_a_restore_that_has_not_started_etcd() {
    every_command_after(&RESTORE_BEFORE_ETCD);
}

#[test]
fn every_command_after_a_restore_that_has() {
    every_command_after(&RESTORE_AFTER_ETCD);
}

#[test]
fn every_command_after_a_removal_before_its_wipe() {
    every_command_after(&REMOVAL_BEFORE_WIPE);
}

#[test]
fn every_command_after_a_removal_after_its_wipe() {
    every_command_after(&REMOVAL_AFTER_WIPE);
}

#[test]
fn every_command_after_a_reset() {
    every_command_after(&RESET_AFTER_WIPE);
}

#[test]
fn every_command_after_an_upgrade() {
    every_command_after(&UPGRADE_OF_MASTER);
}

#[test]
fn every_command_after_a_renewal() {
    every_command_after(&RENEWAL);
}

#[test]
fn status_and_up_name_what_is_unfinished() {
    for cut in [
        RESTORE_BEFORE_ETCD,
        REMOVAL_BEFORE_WIPE,
        UPGRADE_OF_MASTER,
        RENEWAL,
    ] {
        let world = cut.world();
        world
            .run("status --master m1")
            .exits(1)
            .says(&cut.message());
        world.run("up --master m1 w1").exits(3).says(&cut.message());
    }
}

#[test]
fn up_builds_no_new_cluster_over_a_restore_that_was_killed_in_kubeadm() {
    let world = RESTORE_BEFORE_ETCD.world();
    world.host("m1", |host| {
        host.wipe();
        host.set_marker("initialising", "");
    });
    world
        .run("up --master m1 w1")
        .exits(3)
        .says("its restore was not finished");
    world.log().assert_no_change();
    world.run("reset --master m1 --yes m1 w1 w2").ok();
    world.run("up --master m1 w1").ok();
}

#[test]
fn a_half_wiped_host_is_wiped_to_the_end_also_with_only_the_marker_of_an_earlier_release() {
    for has_own_marker in [true, false] {
        let world = REMOVAL_BEFORE_WIPE.world();
        world.host("w1", |host| {
            host.files
                .retain(|path, _| !path.starts_with("/etc/kubernetes/pki"));
            host.set_marker("resetting", "");
            if !has_own_marker {
                host.clear_marker("unfinished-remove-node");
            }
        });
        world.run(REMOVAL_BEFORE_WIPE.command).ok();
        assert_eq!(world.host("w1", |host| host.state()), "fresh");
        assert_eq!(world.cluster().names("Node"), ["m1", "w2"]);
    }
}

#[test]
fn a_drain_that_fails_leaves_nothing_unfinished() {
    let world = World::built();
    world.fail("m1: drain");
    world.run("remove-node --master m1 --yes w1").exits(1);
    world.run("status --master m1").ok();
}

#[test]
fn a_master_whose_join_was_cut_makes_no_second_cluster_behind_the_endpoint() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| {
        host.set_marker("joining", "");
        host.set_marker("initialising", CA);
    });
    world
        .run("setup-master m3 --endpoint api.test:6443")
        .exits(3)
        .says("a cluster already answers");
    world.log().assert_no_change();
}

#[test]
fn the_loser_of_two_runs_looks_again() {
    for (range, code) in [("10.244.0.0/16", 0), ("10.200.0.0/16", 3)] {
        let world = World::fresh();
        world.hold("m1: run kubeadm init");
        let loser = world.start(&format!("up --master m1 --pod-cidr {range}"));
        loser.wait_for("m1: run kubeadm init");
        world.become_like(&World::built());
        world.release("m1: run kubeadm init");
        let run = loser.finish().exits(code).says("looking again");
        if code == 3 {
            run.says("the pod range is 10.244.0.0/16");
        }
    }
}

#[test]
fn a_host_with_an_etcd_of_its_own_becomes_only_a_worker() {
    let world = World::fresh();
    world.host("w1", |host| host.facts.insert("foreign-etcd", "yes"));
    world
        .run("setup-master w1")
        .exits(3)
        .says("an etcd that kubeadm did not set up");
    world.run("up --master m1 w1").ok();
}

#[test]
fn a_restore_finishes_without_a_node_that_has_been_removed_since() {
    let world = World::built();
    world.run("backup --master m1 --output lab.backup").ok();
    world.run("remove-node --master m1 --yes w2").ok();
    world
        .run("restore --master m1 --yes lab.backup")
        .ok()
        .says("k8s-cluster remove-node --master m1 w2");
    assert_eq!(
        world
            .log()
            .step("m1: restart kube-proxy and CoreDNS")
            .list("ABSENT_NODES"),
        ["w2"]
    );
    world.run("remove-node --master m1 --yes w2").ok();
    world.run("status --master m1").ok();
}
