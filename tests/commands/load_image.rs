//! `load-image`: what is loaded where, and what is refused first.

use crate::scripted::World;
use crate::support::archive;
use flate2::{Compression, write::GzEncoder};
use rustix::process::Signal;
use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

#[test]
fn only_nodes_without_the_digest_get_the_archive() {
    let world = World::built();
    let save = |text| {
        fs::write(
            world.path("a b.tar"),
            archive::docker(&["shop:1"], "amd64", text),
        )
        .unwrap()
    };
    let load = |more: &str| {
        world
            .run(&format!("load-image --master m1 'a b.tar' --json {more}"))
            .ok()
    };
    save("first");
    load("--dry-run").outcomes("m1=planned w1=planned w2=planned");
    load("--on w1")
        .outcomes("w1=changed")
        .says("a host that joins later");
    let run = load("").outcomes("m1=changed w1=unchanged w2=changed");
    assert_eq!(run.json()["images"][0], "docker.io/library/shop:1");
    save("second");
    load("--on workers").outcomes("w1=changed w2=changed");
}

fn with_compressed_archive() -> World {
    let world = World::built();
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed
        .write_all(&archive::docker(&["shop:latest"], "amd64", ""))
        .unwrap();
    fs::write(world.path("shop.tgz"), packed.finish().unwrap()).unwrap();
    world
}

fn files_in_cache(world: &World) -> usize {
    fs::read_dir(world.path(".cache/k8s-cluster"))
        .unwrap()
        .count()
}

#[test]
fn a_compressed_archive_is_unpacked_and_its_copy_deleted() {
    let world = with_compressed_archive();
    world
        .run("load-image --master m1 shop.tgz")
        .ok()
        .says("imagePullPolicy");
    assert_eq!(world.log().count("*: load shop.tgz"), 3);
    assert_eq!(files_in_cache(&world), 0);
}

#[test]
fn the_copy_is_deleted_however_the_run_ends() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = with_compressed_archive();
        world.hold("m1: load shop.tgz");
        let load = world.start("load-image --master m1 --on m1 shop.tgz");
        load.wait_for("m1: load shop.tgz");
        assert_eq!(files_in_cache(&world), 1);
        load.signal(signal);
        world.release("m1: load shop.tgz");
        load.finish();
        let deadline = Instant::now() + Duration::from_secs(60);
        while files_in_cache(&world) > 0 {
            assert!(Instant::now() < deadline, "the copy outlived {signal:?}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
fn a_copy_that_a_power_cut_left_is_deleted_once_no_run_has_one() {
    let world = with_compressed_archive();
    let cache = world.path(".cache/k8s-cluster");
    fs::create_dir_all(&cache).unwrap();
    fs::write(cache.join("image-a1b2c3"), "private").unwrap();
    let other_run = fs::File::open(&cache).unwrap();
    other_run.lock_shared().unwrap();
    world.run("load-image --master m1 shop.tgz").ok();
    assert_eq!(files_in_cache(&world), 1);
    other_run.unlock().unwrap();
    world.run("load-image --master m1 shop.tgz").ok();
    assert_eq!(files_in_cache(&world), 0);
}

#[test]
fn a_bad_archive_changes_nothing_even_beside_a_good_one() {
    let world = World::built();
    let good = archive::docker(&["shop:1"], "amd64", "");
    fs::write(world.path("good.tar"), &good).unwrap();
    for (content, code, said) in [
        (
            archive::docker(&["a:1"], "arm64", ""),
            3,
            "for linux/arm64, and m1 is linux/amd64",
        ),
        (
            archive::oci("a:1", "arm64", ""),
            3,
            "for linux/arm64, and m1",
        ),
        (archive::docker(&[], "amd64", ""), 2, "no image with a name"),
        (archive::oci("1.0", "amd64", ""), 2, "no image with a name"),
        (
            archive::damaged(archive::docker(&["a:1"], "amd64", "content"), "content"),
            2,
            "damaged: 1/layer.tar",
        ),
        (
            archive::damaged(archive::oci("a:1", "amd64", "content"), "content"),
            2,
            "damaged: blobs/sha256/",
        ),
        (archive::with_circular_index("a:1"), 2, "lists itself"),
        (good[..2000].to_vec(), 2, "cut short"),
        (b"FROM scratch\n".repeat(100), 2, "not a whole tar archive"),
        (vec![0x1f, 0x8b, 8], 2, "cut short"),
        (Vec::new(), 2, "docker save"),
    ] {
        fs::write(world.path("bad.tar"), content).unwrap();
        world
            .run("load-image --master m1 good.tar bad.tar")
            .exits(code)
            .says(said);
        world.log().assert_no_change();
    }
    world
        .run("load-image --master m1 shop:1")
        .exits(2)
        .says("docker save NAME:TAG |");
}
