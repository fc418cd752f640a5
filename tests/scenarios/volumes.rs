//! Backups that hold the volumes' data.

use crate::support::{CLUSTER, Lab, ROOT};

/// Each file of the pod's volume with its owner, mode, links and checksum.
const CONTENTS: &str = "kubectl exec deployment/keeper -- sh -c \
    'cd /data; find . | sort | xargs stat -c \"%N %u:%g %a %h\"; find . -type f | sort | xargs md5sum'";

/// A pod on w1 with a `local` volume that holds this many megabytes, and a key in the file `key`.
fn with_volume(megabytes: u64) -> Lab {
    let lab = Lab::load(&CLUSTER);
    lab.root(
        "w1",
        &format!(
            "mkdir -p /srv/data/in; cd /srv/data; head -c {megabytes}M /dev/urandom >in/large
            echo text >small; ln small hard; ln -s in/large link; chown -hR 1234:5678 .; chmod 2750 . in; chmod 604 small"
        ),
    );
    lab.sh(&format!(
        "ssh-keygen -q -t ed25519 -N '' -f key; kubectl apply -f {}; kubectl rollout status deployment/keeper --timeout 2m",
        Lab::fixture("local-volume.yaml")
    ))
    .ok();
    lab
}

#[track_caller]
fn within_100_mb(lab: &Lab, command: &str) {
    let measured = format!("python3 {ROOT}/tests/bench/peak_memory.py peak k8s-cluster {command}");
    println!("{}", lab.sh(&measured).ok().stderr);
    let megabytes: f64 = lab.shell.read_file("peak").unwrap().parse().unwrap();
    println!("it took {megabytes} MB of memory");
    assert!(megabytes < 100.0);
}

/// LAB_VOLUME_MB sets the size. By default it is just more than the tool may keep in memory.
#[test]
#[ignore = "needs the lab"]
fn an_encrypted_backup_brings_a_volume_back_to_reimaged_hosts() {
    let lab = with_volume(std::env::var("LAB_VOLUME_MB").map_or(150, |size| size.parse().unwrap()));
    let before = lab.sh(CONTENTS).ok().stdout;
    within_100_mb(
        &lab,
        "backup --master m1 --volumes --encrypt-to key.pub -o lab.backup",
    );
    lab.control("reimage m1 w1");
    within_100_mb(
        &lab,
        "restore --master m1 --yes --replace-host-keys --decrypt-with key lab.backup w1",
    );
    lab.sh("k8s-cluster up --master m1 w1").ok();
    lab.eventually("kubectl exec deployment/keeper -- true");
    lab.sh(CONTENTS).ok().prints(&before);
}

mod faults {
    use super::*;

    const RESTORE: &str = "restore --master m1 --yes lab.backup";

    #[test]
    #[ignore = "needs the lab"]
    fn a_running_pod_gets_its_volume_back_after_a_restore_was_killed() {
        let lab = with_volume(200);
        let before = lab.sh(CONTENTS).ok().stdout;
        lab.sh("k8s-cluster backup --master m1 --volumes -o lab.backup")
            .ok()
            .says("nothing in it changed");
        lab.daemon(
            "w1",
            "writer",
            "while sleep 0.1; do date >/srv/data/later; done",
        );
        lab.sh("k8s-cluster backup --master m1 --volumes -o busy.backup")
            .ok()
            .says("changed while it was copied");
        lab.root("w1", "systemctl stop writer; rm /srv/data/small");

        lab.kill_at(RESTORE, "bring the volume", 0);
        lab.root("w1", "test -e /srv/data/later");
        lab.kill_at(RESTORE, "put its volumes back", 1);
        lab.sh("k8s-cluster up --master m1 w1")
            .exits(3)
            .says("its restore was not finished");
        lab.sh(&format!("k8s-cluster {RESTORE}")).ok();
        lab.eventually("kubectl exec deployment/keeper -- true");
        lab.sh(CONTENTS).ok().prints(&before);
        lab.root(
            "w1",
            "ls /srv/data.before-restore-*/later; ! ls /srv/*k8s-cluster*",
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_replacement_at_another_address_gets_the_volume() {
        let lab = with_volume(1);
        let before = lab.sh(CONTENTS).ok().stdout;
        lab.sh("k8s-cluster backup --master m1 --volumes -o lab.backup")
            .ok();
        lab.control("stop w1");
        lab.control("up w2");
        lab.sh(&format!("k8s-cluster {RESTORE}"))
            .exits(3)
            .says("it was not found");
        lab.root("w2", "hostname w1");
        let next = lab.sh(&format!("k8s-cluster {RESTORE} w2")).ok();
        next.says("k8s-cluster up --master m1 w2");
        lab.sh("k8s-cluster up --master m1 w2").ok();
        lab.eventually("kubectl exec deployment/keeper -- true");
        lab.sh(CONTENTS).ok().prints(&before);
    }
}
