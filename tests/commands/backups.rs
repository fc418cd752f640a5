//! What a backup holds, which old ones `--keep` deletes, and who can open one.

#![expect(deprecated, reason = "most of age's users have X25519 keys")]

use crate::scripted::{Reply, Snapshot, World};
use crate::support::ROOT;
use serde_json::json;

const BACKUP: &str = "backup --master m1 --volumes -o lab.backup";
const RESTORE: &str = "restore --master m1 --yes lab.backup";
const DATA: &[u8] = b"the files of the shop's database";

fn add_volume(world: &World, name: &str, node: &str, source: serde_json::Value) {
    let rule = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    let mut spec = json!({
        "claimRef": {"namespace": "shop", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}},
    });
    spec.as_object_mut()
        .unwrap()
        .extend(source.as_object().unwrap().clone());
    world.apply(&json!({"kind": "PersistentVolume", "metadata": {"name": format!("pv-{name}")}, "spec": spec}).to_string());
}

/// The claim shop/db has its files on w1.
fn with_volume() -> World {
    let world = World::built();
    add_volume(&world, "db", "w1", json!({"local": {"path": "/data/db"}}));
    world.host("w1", |host| {
        host.volumes.insert("/data/db".into(), DATA.into())
    });
    world
}

fn data_on(world: &World, name: &str) -> Option<Vec<u8>> {
    world.host(name, |host| host.volumes.get("/data/db").cloned())
}

fn spoil_volume(world: &World) {
    world.host("w1", |host| {
        host.volumes.insert("/data/db".into(), b"later".into())
    });
}

fn backups_in(world: &World, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(world.path(folder)).unwrap();
    let mut paths =
        Vec::from_iter(entries.map(|entry| entry.unwrap().path().display().to_string()));
    paths.sort();
    paths
}

#[test]
fn a_volume_is_brought_before_anything_is_replaced_and_comes_back() {
    let world = with_volume();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run(BACKUP).ok();
    spoil_volume(&world);
    snapshot.run(&format!("{RESTORE} --no-wait")).ok();
    assert_eq!(data_on(&world, "w1").unwrap(), DATA);
    world.log().assert_order(&[
        "m1: unpack the backup",
        "w1: bring the volume shop/db",
        "m1: restore the cluster",
        "w1: put its volumes back",
        "m1: note that restore has ended",
    ]);
    snapshot.assert_matches("volumes");
}

#[test]
fn each_volume_that_is_left_out_is_named() {
    let world = with_volume();
    add_volume(&world, "etc", "w1", json!({"hostPath": {"path": "/etc"}}));
    add_volume(
        &world,
        "disk",
        "w1",
        json!({"local": {"path": "/dev/sdb"}, "volumeMode": "Block"}),
    );
    add_volume(
        &world,
        "lost",
        "w9",
        json!({"local": {"path": "/data/lost"}}),
    );
    world
        .run("backup --master m1")
        .ok()
        .says("shop/db, shop/lost; --volumes would add them");
    let found = world.run(&format!("{BACKUP} --json")).ok().json();
    assert_eq!(
        found["left-out"],
        json!(["shop/disk", "shop/etc", "shop/lost"])
    );
    assert_eq!(found["volumes"][0]["bytes"], DATA.len());
}

#[test]
fn a_volume_that_changed_meanwhile_is_named_by_backup_and_restore() {
    let world = with_volume();
    world.reply(
        "w1: copy the volume *",
        Reply::Data(DATA.into(), vec![("changed".into(), "yes".into())]),
    );
    for command in [BACKUP, &format!("{RESTORE} --dry-run")] {
        world
            .run(command)
            .ok()
            .says("shop/db changed while it was copied");
    }
}

#[test]
fn a_volume_that_cannot_be_read_leaves_the_earlier_backups_alone() {
    let world = with_volume();
    let command = "backup --master m1 --volumes -o all/ --keep 1";
    world.run(command).ok();
    let before = backups_in(&world, "all");
    world.fail("w1: copy the volume *");
    world.run(command).exits(1).says("w1: it went wrong");
    world.host("w1", |host| host.volumes.clear());
    world.run(command).exits(1).says("/data/db does not exist");
    world.host("w1", |host| host.is_down = true);
    world.run(command).exits(1).says("--skip-volume w1");
    assert_eq!(backups_in(&world, "all"), before);
    world
        .run(&format!("{command} --skip-volume w1"))
        .ok()
        .says("leaves out");
    assert_eq!(backups_in(&world, "all").len(), 2);
}

#[test]
fn keep_deletes_only_this_clusters_older_backups_of_the_same_kind() {
    let world = with_volume();
    let take = |more: &str| {
        world
            .run(&format!("backup --master m1 -o all/ {more}"))
            .ok()
            .stdout
    };
    let mut kept = vec![take("--volumes")];
    let renamed = world.path("all/k8s-cluster-backup-good.tar.gz");
    std::fs::rename(take(""), &renamed).unwrap();
    let dated = |year: u32| {
        world.path(&format!(
            "all/k8s-cluster-backup-{year}0101T000000.000Z.tar.gz"
        ))
    };
    std::fs::copy(
        format!("{ROOT}/tests/fixtures/stored/format-1.backup"),
        dated(2001),
    )
    .unwrap();
    std::fs::write(dated(2002), "not a backup").unwrap();
    kept.extend([renamed, dated(2001), dated(2002)].map(|path| path.display().to_string()));
    let oldest = take("");
    kept.push(take(""));

    world
        .run("backup --master m1 -o all --keep 2 --dry-run")
        .ok()
        .says(&format!("would delete the old backup {oldest}"));
    world
        .run("K8S_CLUSTER_KEEP=1 backup --master m1 -o all --dry-run")
        .ok()
        .never_says("delete");
    kept.push(take("--keep 2"));
    kept.sort();
    assert_eq!(backups_in(&world, "all"), kept);

    // The clock has gone back since that one.
    std::fs::rename(take(""), dated(2999)).unwrap();
    assert!(std::fs::exists(take("--keep 1")).unwrap());
    world
        .run("backup --master m1 -o one.backup --keep 2")
        .exits(2)
        .says("needs a folder");
}

#[test]
fn a_backup_without_volumes_does_not_overwrite_one_that_has_them() {
    let world = with_volume();
    world.run(BACKUP).ok();
    world.run(BACKUP).ok().never_says("saved as");
    world
        .run("backup --master m1 -o lab.backup")
        .ok()
        .says("saved as");
}

#[test]
fn a_restore_that_cannot_place_a_volume_replaces_nothing() {
    let world = with_volume();
    world.run(BACKUP).ok();
    spoil_volume(&world);
    let refuses = |more: &str, code: i32, text: &str| {
        world
            .run(&format!("{RESTORE} {more}"))
            .exits(code)
            .says(text);
        world.log().assert_none("m1: restore the cluster");
        world.log().assert_none("*: put its volumes back");
    };
    refuses("--skip-volume shop/bd", 2, "choose from: shop/db on w1");
    refuses("w3", 3, "it is named w3");
    world.reply_once(
        "w1: look at its volumes",
        Reply::value("trouble:/data/db", "the disk is too small"),
    );
    refuses("", 3, "the disk is too small");
    world.fail("w1: bring the volume *");
    refuses("", 1, "it went wrong");
    world.host("w1", |host| host.join_other_cluster());
    refuses("w1", 3, "another cluster");
    world.host("w1", |host| host.is_down = true);
    refuses("", 3, "--skip-volume w1");

    world
        .run(&format!("{RESTORE} --skip-volume w1 --dry-run"))
        .ok()
        .never_says("volumes back");
    assert_eq!(data_on(&world, "w1").unwrap(), b"later");
}

#[test]
fn a_restore_stays_unfinished_until_its_volumes_are_back() {
    let world = with_volume();
    world.run(BACKUP).ok();
    world.fail("w1: put its volumes back");
    world.run(RESTORE).exits(1).says("may be left in");
    world
        .run("up --master m1 w1")
        .exits(3)
        .says("its restore was not finished");
}

#[test]
fn a_replacement_at_another_address_gets_the_data_and_joins_with_one_up() {
    let world = with_volume();
    world.run(BACKUP).ok();
    world.host("w1", |host| host.is_down = true);
    world.write(
        "c.yaml",
        "masters: [m1]\nworkers: [{host: w3, node-name: w1}]",
    );
    world
        .run("restore -f c.yaml --yes lab.backup")
        .ok()
        .says("next, add the hosts that have the volumes");
    assert_eq!(data_on(&world, "w3").unwrap(), DATA);
    world.run("up -f c.yaml").ok();
}

fn ssh_key(world: &World, name: &str, arguments: &[&str]) {
    let command = std::process::Command::new("ssh-keygen")
        .arg("-qf")
        .arg(world.path(name))
        .args(arguments)
        .status();
    assert!(command.unwrap().success());
}

#[test]
fn only_the_named_keys_open_an_encrypted_backup() {
    use age::secrecy::ExposeSecret;
    let world = with_volume();
    ssh_key(&world, "ssh", &["-t", "ed25519", "-N", ""]);
    ssh_key(&world, "other", &["-t", "ed25519", "-N", ""]);
    ssh_key(
        &world,
        "locked",
        &["-t", "ed25519", "-N", "a passphrase", "-a", "1"],
    );
    let own = age::x25519::Identity::generate();
    let secret = own.to_string().expose_secret().to_owned();
    world.write("age", &format!("\u{feff}# a comment\r\n{secret}\r\n"));
    world
        .run(&format!(
            "{BACKUP} --encrypt-to ssh.pub --encrypt-to {}",
            own.to_public()
        ))
        .ok();

    let file = std::fs::File::open(world.path("lab.backup")).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(file));
    let names = archive
        .entries()
        .unwrap()
        .map(|entry| entry.unwrap().path().unwrap().display().to_string());
    assert_eq!(
        Vec::from_iter(names),
        ["backup.json", "encrypted.age.000001"]
    );

    world
        .run(RESTORE)
        .exits(3)
        .says("is encrypted")
        .says("--decrypt-with");
    for (key, code, text) in [
        ("other", 3, "to another key"),
        ("ssh.pub", 2, "not a private key"),
        ("locked", 2, "has a passphrase"),
    ] {
        world
            .run(&format!("{RESTORE} --decrypt-with {key}"))
            .exits(code)
            .says(text);
    }
    world
        .run(&format!("{RESTORE} --decrypt-with age --dry-run"))
        .ok();
    spoil_volume(&world);
    world.run(&format!("{RESTORE} --decrypt-with ssh")).ok();
    assert_eq!(data_on(&world, "w1").unwrap(), DATA);

    for given in [&secret, "age", "ssh", "no-such-file"] {
        world
            .run(&format!("{BACKUP} --encrypt-to {given}"))
            .exits(2)
            .never_says(&secret);
    }
}

#[test]
fn a_post_quantum_key_works_alone() {
    use age::secrecy::ExposeSecret;
    let world = World::built();
    let own = age::pq::Identity::generate();
    world.write("key", own.to_string().expose_secret());
    let backup = format!(
        "backup --master m1 -o lab.backup --encrypt-to {}",
        own.to_public()
    );
    world.run(&backup).ok();
    world
        .run(&format!("{RESTORE} --decrypt-with key --dry-run"))
        .ok();
    let classic = age::x25519::Identity::generate().to_public();
    world
        .run(&format!("{backup} --encrypt-to {classic}"))
        .exits(2)
        .says("cannot be mixed");
}

#[test]
fn a_volume_inside_another_is_refused_and_twins_are_copied_once() {
    let world = with_volume();
    add_volume(&world, "all", "w1", json!({"local": {"path": "/data"}}));
    world.host("w1", |host| {
        host.volumes.insert("/data".into(), b"all".into())
    });
    for more in ["", "--skip-volume shop/db"] {
        world
            .run(&format!("{BACKUP} {more}"))
            .exits(1)
            .says("shop/db lies in its folder")
            .says("--skip-volume shop/all");
    }
    let copied = |more: &str| {
        world.run(&format!("{BACKUP} {more}")).ok();
        world.log().count("w1: copy the volume *")
    };
    assert_eq!(copied("--skip-volume shop/all"), 1);
    world.reply_once(
        "w1: look at its volumes",
        Reply::value("real:/data/db", "/ssd/db"),
    );
    assert_eq!(copied(""), 2);
    world.reply_once(
        "w1: look at its volumes",
        Reply::value("real:/data", "/data/db"),
    );
    assert_eq!(copied(""), 1);
    world.run(&format!("{RESTORE} --no-wait")).ok();
    assert_eq!(
        world.log().step("w1: put its volumes back").list("NAMES"),
        ["pv-all", "pv-db"]
    );
}

#[test]
fn the_last_copy_of_a_volume_that_is_left_out_is_neither_pruned_nor_overwritten() {
    let world = with_volume();
    add_volume(&world, "log", "w2", json!({"local": {"path": "/data/log"}}));
    world.host("w2", |host| {
        host.volumes.insert("/data/log".into(), b"log".into())
    });
    let command = "backup --master m1 --volumes --output=~/all/ --keep 1";
    let whole = world.run(command).ok().stdout;
    for _ in 0..2 {
        world
            .run(&format!("{command} --skip-volume w1"))
            .ok()
            .says("the last copy of the volume pv-db");
    }
    let left = std::fs::read_dir(std::path::Path::new(&whole).parent().unwrap()).unwrap();
    assert!(left.count() == 2 && std::fs::exists(&whole).unwrap());
    world.run(command).ok();
    assert!(!std::fs::exists(whole).unwrap());

    world.run(BACKUP).ok();
    world
        .run(&format!("{BACKUP} --skip-volume w1"))
        .ok()
        .says("saved as");
}

#[test]
fn a_private_key_in_place_of_its_file_is_not_shown() {
    let run = World::fresh().run(&format!("{RESTORE} --decrypt-with AGE-SECRET-KEY-1XYZ"));
    run.exits(2).says("takes a file").never_says("1XYZ");
}
