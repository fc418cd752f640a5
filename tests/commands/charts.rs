//! A chart that names no version, while its repository moves on.

use crate::scripted::{World, mirror_address};
use crate::support::Run;
use serde_json::Value;

/// The repository `first` has 1.0.0, `later` has 2.0.0 too, and `pruned` has only that.
fn up(world: &World, repository: &str, keys: &str) -> Run {
    let repo = format!("http://{}/{repository}", mirror_address());
    let file = format!("masters: [m1]\naddons: [{{chart: web, repo: '{repo}', {keys}}}]");
    world.write("lab.yaml", &file);
    world.run("up -f lab.yaml")
}

fn version(world: &World) -> Value {
    let (_, release) = world.cluster().deployed.pop_first().unwrap();
    release["chart"]["metadata"]["version"].clone()
}

#[test]
fn it_keeps_the_installed_version_until_one_is_named() {
    let world = World::built();
    up(&world, "first", "values: {a: 1}").ok();
    for repository in ["later", "pruned"] {
        up(&world, repository, "values: {a: 1}")
            .ok()
            .says("web stays at version 1.0.0");
        world.log().assert_no_change();
    }
    up(&world, "pruned", "values: {a: 2}").says("name the version that you want");
    world.log().assert_no_change();

    up(&world, "later", "values: {a: 2}").ok();
    assert_eq!(world.cluster().deployed["web"]["config"]["a"], 2);
    assert_eq!(version(&world), "1.0.0");
    up(&world, "later", "version: 2.0.0").ok();
    assert_eq!(version(&world), "2.0.0");
}

#[test]
fn the_demo_keeps_it_too_and_does_not_guess_when_it_cannot_ask() {
    let world = World::built();
    let start = |repository: &str| {
        let repo = format!("http://{}/{repository}", mirror_address());
        world.run(&format!("demo start web --repo {repo} --master m1"))
    };
    start("first").ok();
    start("later").ok();
    for question in ["m1: look for the release", "m1: read the release's version"] {
        world.fail(question);
        start("later").exits(1);
        world.release(question);
    }
    assert_eq!(version(&world), "1.0.0");
}
