//! From one master to three and back, and from one endpoint to another.

use crate::scripted::{Reply, Snapshot, World};

const GROW: &str = "up --master m1,m2,m3";
const BALANCER: &str = "127.0.0.1:7446";
const UNIT: &str = "/etc/systemd/system/k8s-cluster-balancer.service";
const KEEPALIVED: &str = "/etc/keepalived/keepalived.conf";

fn server_of(world: &World, name: &str) -> String {
    world.host(name, |host| {
        host.files["/etc/kubernetes/kubelet.conf"].clone()
    })
}

fn has(world: &World, name: &str, path: &str) -> bool {
    world.host(name, |host| host.files.contains_key(path))
}

fn proxy_uses(world: &World, server: &str) -> bool {
    let cluster = world.cluster();
    let mut maps = cluster.all("ConfigMap");
    maps.any(|map| map["data"]["kubeconfig.conf"] == format!("server: https://{server}\n"))
}

#[track_caller]
fn assert_settled(world: &World, masters: &str, server: &str) {
    assert_eq!(
        [server_of(world, "w1"), server_of(world, "w2")],
        [server; 2]
    );
    assert!(proxy_uses(world, server));
    assert!(world.cluster().record()["endpoint-change"].is_null());
    world.run(&format!("up --master {masters} w1 w2")).ok();
    world.log().assert_no_change();
}

#[test]
fn one_master_gets_no_balancer_and_several_get_one_on_each_node() {
    assert!(!has(&World::built(), "w1", UNIT));
    assert_eq!(World::built().cluster().record()["format"], "1");
    let world = World::fresh();
    world.run(&format!("{GROW} w1 w2")).ok();
    world
        .log()
        .assert_order(&["m1: start its balancer", "m1: run kubeadm init"]);
    assert_eq!(
        world.log().step("w1: run kubeadm join").text("API_HOST"),
        "192.0.2.11"
    );
    assert_eq!(world.cluster().record()["format"], "2");
    assert_settled(&world, "m1,m2,m3", BALANCER);
    world
        .run("init --from-cluster --master m1 -o -")
        .ok()
        .never_says("7446");
}

#[test]
fn a_cluster_grows_gets_a_vip_and_goes_back_to_one_master() {
    let world = World::built();
    world
        .run(&format!("{GROW} w1 --dry-run"))
        .ok()
        .says("would follow the endpoint");
    world.log().assert_no_change();
    world.run(&format!("{GROW} w1")).ok();
    world.log().assert_order(&[
        "w2: start its balancer",
        "m1: add 127.0.0.1 to its certificate",
        "m1: store the new endpoint",
        "w2: follow the endpoint *",
        "m1: point kube-proxy *",
        "*: run kubeadm join",
    ]);
    assert_settled(&world, "m1,m2,m3", BALANCER);

    world.run("up --master m1 --vip 192.0.2.250").ok();
    assert!(!has(&world, "w2", UNIT) && has(&world, "m3", KEEPALIVED));
    assert_settled(&world, "m1,m2,m3", "192.0.2.250:6443");

    world.run("remove-node --master m1 m2 m3 --yes").ok();
    world.run("up --master m1 --vip none").ok();
    assert!(!has(&world, "m1", KEEPALIVED) && !has(&world, "m1", "/etc/k8s-cluster/peers.sh"));
    assert_eq!(world.cluster().record()["format"], "1");
    assert_settled(&world, "m1", "192.0.2.11:6443");
}

#[test]
fn the_steps_of_a_change() {
    let world = World::built();
    world.run("remove-node --master m1 w2 --yes").ok();
    let mut snapshot = Snapshot::of(&world);
    for change in [
        "--vip 192.0.2.250",
        &format!("--endpoint {BALANCER}"),
        "--endpoint none",
    ] {
        snapshot
            .run(&format!("up --master m1 w1 {change} --no-wait"))
            .ok();
    }
    snapshot.assert_matches("endpoint");
}

#[test]
fn a_growth_that_fails_at_any_step_is_finished_by_the_same_command() {
    for step in [
        "w1: start its balancer",
        "m1: add 127.0.0.1 *",
        "m1: update the cluster's record",
        "m1: point new nodes *",
        "m1: store the new endpoint",
        "m1: follow the endpoint *",
        "w2: follow the endpoint *",
        "m1: point kube-proxy *",
        "m1: restart kube-proxy",
    ] {
        let world = World::built();
        world.fail(step);
        world.run("up --master m1,m2 w1").exits(1);
        world.release(step);
        world.run("up --master m1,m2 w1").ok();
        assert_eq!(world.log().count("m1: restart kube-proxy"), 1, "{step}");
        assert_settled(&world, "m1,m2", BALANCER);
    }
}

#[test]
fn a_change_that_never_reached_the_record_is_undone_by_a_plain_up() {
    let world = World::built();
    world.fail("w2: start its balancer");
    world
        .run(GROW)
        .exits(1)
        .says("the cluster keeps its endpoint");
    assert!(has(&world, "w1", UNIT));
    world.run("up --master m1").ok();
    assert!(!has(&world, "w1", UNIT));
    assert_settled(&world, "m1", "192.0.2.11:6443");
}

#[test]
fn kube_proxy_and_the_first_master_wait_for_a_worker_that_is_off() {
    let world = World::built();
    world.host("w2", |host| host.is_down = true);
    world
        .run(GROW)
        .ok()
        .says("w2 still uses the former endpoint")
        .says("kube-proxy uses 192.0.2.11");
    assert!(proxy_uses(&world, "192.0.2.11:6443"));
    world.run(GROW).ok();
    world.log().assert_no_change();
    for command in ["remove-node", "reset"] {
        world
            .run(&format!("{command} --master m2 m1 --yes"))
            .exits(3)
            .says("some node still needs m1");
    }

    world.host("w2", |host| host.is_down = false);
    world
        .run("status --master m1")
        .says("some nodes still use the former endpoint");
    world
        .run("upgrade --master m1 --runc-version 1.9.0")
        .exits(3)
        .says("former endpoint");
    world.run("setup-workers --master m1 w2").ok();
    assert_settled(&world, "m1,m2,m3", BALANCER);
}

#[test]
fn kube_proxy_stops_waiting_once_the_first_master_is_lost() {
    let world = World::built();
    world.host("w2", |host| host.is_down = true);
    world.run(GROW).ok();
    world.host("m1", |host| host.is_down = true);
    world.run("up --master m2").ok();
    assert!(proxy_uses(&world, BALANCER));
}

#[test]
fn a_former_vip_stays_until_the_last_node_has_left_it() {
    let world = World::built();
    let kept = || world.host("m1", |host| host.files[KEEPALIVED].matches("/32").count());
    world.run("up --master m1 --vip 192.0.2.250").ok();
    world.host("w2", |host| host.is_down = true);
    world.run("up --master m1 --vip 192.0.2.251").ok();
    assert_eq!(kept(), 2);
    world.host("w2", |host| host.is_down = false);
    world.run("up --master m1").ok();
    assert_eq!(kept(), 1);
    assert_settled(&world, "m1", "192.0.2.251:6443");
}

#[test]
fn a_vip_is_not_taken_from_a_cluster_that_has_only_lost_its_record() {
    let world = World::built();
    world.run("up --master m1 --vip 192.0.2.250").ok();
    world.forget_record();
    world.run("up --master m1 w1 w2").ok();
    assert!(has(&world, "m1", KEEPALIVED));
}

#[test]
fn a_worker_without_ssh_follows_by_a_join_string() {
    let world = World::built();
    let old = world.run("token --master m1").ok().stdout;
    let lose_ssh = || {
        world.host("w2", |host| {
            host.ssh_errors = vec!["Permission denied (publickey).".to_owned(); 4].into()
        })
    };
    lose_ssh();
    world
        .run(GROW)
        .ok()
        .says("w2 still uses the former endpoint");
    world.host("w2", |host| host.ssh_errors.clear());
    let new = world.run("token --master m1").ok().stdout;
    assert!(new.starts_with(
        "k8s-cluster-join-2,masters=192.0.2.11+192.0.2.12+192.0.2.13,endpoint=192.0.2.11:6443,"
    ));

    world
        .run(&format!("K8S_CLUSTER_TOKEN={old} join w3"))
        .exits(1)
        .says("present endpoint");
    world
        .run(&format!("K8S_CLUSTER_TOKEN={new} join w2 w3"))
        .ok();
    world
        .run(&format!("K8S_CLUSTER_TOKEN={old} join w2"))
        .ok()
        .says("keeps its own");
    lose_ssh();
    world.run(GROW).ok().never_says("former endpoint");
    world.host("w2", |host| host.ssh_errors.clear());
    assert_settled(&world, "m1,m2,m3", BALANCER);
}

#[test]
fn what_cannot_work_changes_nothing() {
    let refuses = |prepare: &dyn Fn(&World), command: &str, text: &str| {
        let world = World::built();
        prepare(&world);
        world.run(command).exits(3).says(text);
        world.log().assert_no_change();
    };
    refuses(
        &|_| {},
        "up --master m1 --endpoint nowhere.test",
        "does not lead it to the cluster",
    );
    refuses(
        &|_| {},
        "up --master m1 --vip 192.0.2.22",
        "is in use already",
    );
    refuses(
        &|world| world.host("w2", |host| host.clear_marker("node-name")),
        GROW,
        "k8s-cluster adopt",
    );
    refuses(
        &|world| world.host("w2", |host| host.set_marker("upgrading", "")),
        GROW,
        "upgrade was not finished",
    );
    let listener = r#"LISTEN 0 1 127.0.0.1:7446 *:* users:(("nginx",pid=1,fd=3))"#;
    refuses(
        &|world| world.host("w2", |host| host.facts.extend([("listening", listener)])),
        GROW,
        "nginx already listens",
    );
    refuses(
        &|world| world.write("c.yaml", "masters: [m1]\nvip: 192.0.2.250"),
        "setup-workers -f c.yaml w3",
        "give it to `up`",
    );

    let world = World::built_with_three_masters();
    world.host("m3", |host| host.is_down = true);
    world
        .run("up --master m1 --endpoint none")
        .exits(3)
        .says("m3 cannot be reached");
    world.log().assert_no_change();
}

#[test]
fn a_name_for_the_vip_does_not_take_the_vips_place() {
    let world = World::built();
    world.run("up --master m1 --vip 192.0.2.250").ok();
    world.reply(
        "*: try the endpoint",
        Reply::value("addresses", "192.0.2.250 STREAM api.test"),
    );
    world
        .run("up --master m1 --endpoint api.test")
        .exits(3)
        .says("which the masters would give up");
    world.log().assert_no_change();
}

#[test]
fn an_endpoint_that_is_the_only_masters_own_address_gives_way_to_balancers() {
    let world = World::fresh();
    world.run("up --master m1 w1 w2 --endpoint 192.0.2.11").ok();
    world.run(GROW).ok();
    assert_settled(&world, "m1,m2,m3", BALANCER);
}

#[test]
fn a_restore_takes_the_workers_back_to_the_backups_endpoint() {
    let world = World::built();
    world.run("backup --master m1 -o lab.backup").ok();
    world.run("up --master m1 --vip 192.0.2.250").ok();
    world.run("restore --master m1 lab.backup --yes").ok();
    assert!(!has(&world, "m1", KEEPALIVED));
    assert_settled(&world, "m1", "192.0.2.11:6443");

    world.run("restore --master m1,m2,m3 lab.backup --yes").ok();
    assert_settled(&world, "m1,m2,m3", BALANCER);
}

#[test]
fn status_names_a_balancer_that_is_down_and_up_repairs_it() {
    let world = World::fresh();
    world.run("up --master m1,m2 w1").ok();
    world.host("w1", |host| host.services.remove("k8s-cluster-balancer"));
    world
        .run("status --master m1")
        .exits(1)
        .says("its balancer is not running");
    world
        .run("up --master m1 w1")
        .ok()
        .says("repaired: its balancer");
}

#[test]
fn the_first_master_stays_and_no_other_joins_while_a_node_has_not_followed_to_a_vip() {
    let world = World::built();
    world.host("w2", |host| host.is_down = true);
    world.run("up --master m1 --vip 192.0.2.250").ok();
    // The Nodes' times are in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    world.run(GROW).ok();
    world
        .run("remove-node --master m2 m1 --yes")
        .exits(3)
        .says("some node still needs m1");

    world.run("remove-node --master m1 m3 --yes").ok();
    world
        .run(&format!("{GROW} --vip 192.0.2.251"))
        .exits(1)
        .says("the former VIP 192.0.2.250");
    world.log().assert_none("m3: run kubeadm join");
}

#[test]
fn a_change_that_is_undone_ends_once_the_worker_without_ssh_has_said_so() {
    let world = World::built();
    let up_without_w2 = |flags: &str| {
        world.host("w2", |host| {
            host.ssh_errors = vec!["Permission denied (publickey).".to_owned(); 4].into()
        });
        let run = world.run(&format!("up --master m1 {flags}")).ok();
        world.host("w2", |host| host.ssh_errors.clear());
        run
    };
    up_without_w2("--vip 192.0.2.250");
    up_without_w2("--vip none").says("w2 still uses");
    let string = world.run("token --master m1").ok().stdout;
    world
        .run(&format!("K8S_CLUSTER_TOKEN={string} join w2"))
        .ok();
    up_without_w2("").never_says("w2 still uses");
    assert!(!has(&world, "m1", KEEPALIVED));
}

#[test]
fn another_tools_node_that_was_off_during_a_growth_waits_for_its_adoption() {
    let world = World::built();
    world.host("w2", |host| host.clear_marker("node-name"));
    world.host("w2", |host| host.is_down = true);
    world.run(GROW).ok();
    world.host("w2", |host| host.is_down = false);
    world.run(GROW).ok().says("k8s-cluster adopt");
    assert!(proxy_uses(&world, "192.0.2.11:6443"));
}

#[test]
fn a_cluster_without_kube_proxy_keeps_its_former_vip_for_one_run() {
    let world = World::fresh();
    world.write("k.yaml", "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nskipPhases: [addon/kube-proxy]");
    world
        .run("up --master m1 --vip 192.0.2.250 --kubeadm-config k.yaml --cni none --no-wait")
        .ok();
    world
        .run("up --master m1 --vip none --no-wait")
        .ok()
        .says("before the next `up`");
    assert!(has(&world, "m1", KEEPALIVED));
    world.run("up --master m1 --no-wait").ok();
    assert!(!has(&world, "m1", KEEPALIVED));
}

#[test]
fn a_worker_whose_balancer_serves_another_cluster_is_not_taken_over() {
    let world = World::fresh();
    world.run("up --master m1,m2 w1").ok();
    world.host("w1", |host| host.join_other_cluster());
    world
        .run("setup-workers --master m1 w1 --force --yes")
        .exits(3)
        .says("serves another cluster");
    world.log().assert_no_change();
}
