//! Which hosts get the peers service, what it starts from, and what the cluster tells it.

use crate::scripted::World;

const KEEPALIVED: &str = "/etc/keepalived/keepalived.conf";

fn turn_ufw_on(world: &World, name: &str) {
    world.host(name, |host| host.facts.insert("firewall", "ufw"));
}

fn address(world: &World, name: &str) -> String {
    world.host(name, |host| host.address.clone())
}

#[test]
fn hosts_without_a_firewall_get_nothing() {
    let world = World::fresh();
    world
        .run("up --master m1,m2 w1 --endpoint api.test:6443")
        .ok();
    let log = world.log();
    for step in [
        "open ports*",
        "follow the other*",
        "let nodes*",
        "announce*",
    ] {
        log.assert_none(&format!("*: {step}"));
    }
}

#[test]
fn a_firewall_that_is_turned_on_later_lets_in_nodes_that_the_run_does_not_name() {
    let world = World::built();
    turn_ufw_on(&world, "w1");
    world.run("setup-workers --master m1 w1").ok();
    let log = world.log();
    log.step("m1: let nodes list each other");
    let step = log.step("w1: open ports in ufw");
    assert_eq!(step.list("PORTS"), ["30000-32767/tcp", "30000-32767/udp"]);
    assert_eq!(
        Vec::from_iter(step.text("NODES").split_terminator(',')),
        [address(&world, "m1"), address(&world, "w2")]
    );
    world.run("setup-workers --master m1 w1").ok();
    world.log().assert_no_change();

    world.run("remove-node --master m1 w1 --yes").ok();
    world
        .log()
        .assert_order(&["w1: wipe the node", "w1: close its ports"]);
}

#[test]
fn reset_closes_what_an_earlier_release_left_open_on_a_host_that_is_no_node() {
    let world = World::built();
    world.host("w3", |host| host.set_marker("firewall", ""));
    world.run("reset --master m1 w3 --yes").ok();
    assert_eq!(world.log().changes("w3"), ["close its ports"]);
}

#[test]
fn a_further_address_is_published_once_though_the_run_names_no_firewall() {
    let world = World::built();
    turn_ufw_on(&world, "w2");
    world.run("up --master m1 w2").ok();
    let links = format!(
        r#"[{{"ifname": "eth0", "addr_info": [{{"local": "{}", "prefixlen": 24}}]}},
            {{"ifname": "virbr0", "addr_info": [{{"local": "192.168.122.1", "prefixlen": 24}}]}},
            {{"ifname": "eth1", "addr_info": [{{"local": "198.51.100.7", "prefixlen": 24}}]}}]"#,
        address(&world, "w1")
    );
    world.host("w1", |host| host.facts.insert("addresses", links.leak()));
    world.run("up --master m1 w1").ok();
    let log = world.log();
    let step = log.step("*: tell the other nodes its addresses");
    let expected = "annotate node w1 --overwrite k8s-cluster/other-addresses=198.51.100.7";
    assert_eq!(step.list("ARGUMENTS").join(" "), expected);
    world.run("up --master m1 w1").ok();
    world.log().assert_no_change();
}

/// m1 and m2 behind a VIP. m3 is ready to become a master too.
fn behind_a_vip() -> World {
    let world = World::fresh();
    for name in ["m1", "m2", "m3"] {
        world.host(name, |host| {
            host.tools.extend(["keepalived".into(), "curl".into()])
        });
    }
    world.run("setup-master m1 m2 --vip 192.0.2.250").ok();
    world
}

#[test]
fn a_joining_master_is_announced_until_its_join_ends() {
    let world = behind_a_vip();
    let first = world.log().step("m1: follow the other masters").clone();
    assert_eq!(first.text("MASTERS"), "");

    world.fail("m3: run kubeadm join");
    world.run("setup-master --master m1 m3").exits(1);
    let log = world.log();
    log.assert_order(&[
        "*: announce it to the masters",
        "m3: run kubeadm join",
        "*: end the announcement",
    ]);
    let masters = log.step("m3: follow the other masters").text("MASTERS");
    assert!(masters.contains(&address(&world, "m2")), "{masters}");
}

#[test]
fn multicast_masters_switch_all_together_or_not_at_all() {
    let world = behind_a_vip();
    for name in ["m1", "m2"] {
        world.host(name, |host| {
            let config = host.files[KEEPALIVED].replace("unicast_peer", "");
            host.write(KEEPALIVED, &config);
        });
    }
    // Two masters have no quorum without the one, so only its ssh is away.
    let lose_ssh = || {
        world.host("m2", |host| {
            host.ssh_errors = ["Permission denied (publickey).".to_owned()]
                .into_iter()
                .cycle()
                .take(4)
                .collect()
        })
    };
    lose_ssh();
    world
        .run("up --master m1")
        .ok()
        .says("m2 cannot be reached");
    world.log().assert_none("*: set up keepalived");
    lose_ssh();
    world
        .run("setup-master --master m1 m3")
        .exits(3)
        .says("m2 cannot be reached");
    world.log().assert_no_change();
    world.host("m2", |host| host.ssh_errors.clear());

    world.hold("*: set up keepalived");
    let setup = world.start("setup-master --master m1 m3");
    setup.wait_for_several(2, "*: set up keepalived");
    world.log().assert_none("m3: run kubeadm join");
    world.release("*: set up keepalived");
    setup.finish().ok();
}
