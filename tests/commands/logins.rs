//! Limited logins, and the operator's own kubeconfig.

use crate::scripted::{LOGIN_TOKEN, World, mirror_address};
use std::fs;

const KUBECONFIG: &str = "kubeconfig --master m1 --server https://lab.test:7443";

#[test]
fn a_login_gets_a_token_a_role_and_a_guarded_namespace() {
    let world = World::built();
    let login = format!("{KUBECONFIG} --for ada --namespace shop");
    world
        .run(&format!("{login} --dry-run"))
        .ok()
        .never_says("token:");
    world.log().assert_no_change();

    let run = world.run(&format!("{login} --json -v")).ok();
    let config = &run.json()["kubeconfig"];
    assert_eq!(
        config["users"][0]["user"],
        serde_json::json!({"token": LOGIN_TOKEN})
    );
    assert_eq!(config["contexts"][0]["context"]["namespace"], "shop");
    assert_eq!(
        config["clusters"][0]["cluster"]["server"],
        "https://lab.test:7443"
    );
    assert!(!run.stderr.contains(LOGIN_TOKEN) && run.stderr.contains("--revoke"));
    let cluster = world.cluster();
    let shop = cluster
        .all("Namespace")
        .find(|one| one["metadata"]["name"] == "shop");
    assert_eq!(
        shop.unwrap()["metadata"]["labels"]["pod-security.kubernetes.io/enforce"],
        "baseline"
    );
    assert_eq!(
        cluster.all("RoleBinding").next().unwrap()["roleRef"]["name"],
        "edit"
    );

    world.run(&format!("{login} --role view")).ok();
    world.log().assert_order(&[
        "m1: take its old role away",
        "m1: give ada the role view in shop",
    ]);
    world.run(&format!("{login} --revoke")).ok();
    assert_eq!(world.cluster().names("ServiceAccount"), [""; 0]);
    world
        .run(&format!("{login} --revoke"))
        .exits(3)
        .says("there is no login ada");
}

#[test]
fn a_login_gets_privileged_pods_only_where_the_admin_has_allowed_them() {
    let world = World::built();
    let login = format!("{KUBECONFIG} --for ada --namespace shop");
    world.apply("{kind: Namespace, metadata: {name: shop}}");
    world
        .run(&login)
        .exits(3)
        .says("admits privileged pods")
        .says("kubectl label namespace shop");
    world.log().assert_no_change();
    world.run(&format!("{login} --role view")).ok();

    world.apply("{kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: privileged}}}");
    world.run(&login).ok().says("admits privileged pods");
}

#[test]
fn half_a_login_never_gives_the_admins_kubeconfig() {
    let world = World::built();
    for (words, said) in [
        ("--namespace shop", "--for NAME"),
        ("--ttl 1h", "--for NAME"),
        ("--for ada", "--namespace NAME"),
        ("--for Ada --namespace shop", "a login's name"),
        (
            "--for ada --namespace shop --role root",
            "view, edit or admin",
        ),
        ("--for ada --namespace shop --ttl 1m", "10 minutes"),
        ("--for ada --namespace kube-system", "would not be limited"),
    ] {
        world
            .run(&format!("{KUBECONFIG} {words}"))
            .exits(2)
            .says(said)
            .prints("");
    }
    world
        .run("kubeconfig --master m1 --server http://lab.test")
        .exits(2)
        .says("https");
    world
        .run(&format!("{KUBECONFIG} --for ada --namespace shop -o ."))
        .exits(2)
        .says("not a regular file");
    world.log().assert_no_change();
    // These are set for `token` and `demo`, and in hooks.
    world
        .run(&format!(
            "K8S_CLUSTER_TTL=1m K8S_CLUSTER_NAMESPACE=shop K8S_CLUSTER_ROLE=master {KUBECONFIG}"
        ))
        .ok()
        .says("client-key-data");
}

#[test]
fn a_login_does_not_replace_the_admins_file_or_entry() {
    let world = World::built();
    let login = format!("{KUBECONFIG} --for ada --namespace shop");
    world.run(&format!("{KUBECONFIG} -o own.conf")).ok();
    world
        .run(&format!("{login} -o own.conf"))
        .ok()
        .says("held something else");
    world
        .run(&format!("{login} -o own.conf"))
        .ok()
        .never_says("something else");
    world.run(&format!("{KUBECONFIG} --merge -o own.conf")).ok();
    let text = fs::read_to_string(world.path("own.conf")).unwrap();
    assert!(
        text.contains(LOGIN_TOKEN) && text.contains("client-key-data"),
        "{text}"
    );
}

#[test]
fn a_build_names_a_dead_entry_or_replaces_it() {
    let world = World::fresh();
    let endpoint = mirror_address();
    let up = format!("KUBECONFIG=own.conf up --master m1 --endpoint {endpoint}");
    world.write("own.conf", "[not a kubeconfig]");
    world
        .run(&format!("{up} --merge-kubeconfig"))
        .exits(2)
        .says("left as it is");
    world.log().assert_no_change();

    world.write(
        "own.conf",
        &format!(
            "clusters: [{{name: k8s-cluster, cluster: {{server: 'https://{endpoint}'}}}}]
users: [{{name: k8s-cluster-admin}}]
contexts: [{{name: k8s-cluster, context: {{cluster: k8s-cluster, user: k8s-cluster-admin}}}}]"
        ),
    );
    world
        .run(&format!("{up} --merge-kubeconfig --dry-run"))
        .ok()
        .says("would add the context");
    world
        .run(&up)
        .ok()
        .says("no longer works; run: k8s-cluster kubeconfig --master m1 --merge");
    world
        .run(&format!("{up} --merge-kubeconfig"))
        .ok()
        .says("now has the context")
        .never_says("no longer works");
    world.run(&up).ok().never_says("no longer works");
}

#[test]
fn a_tunnel_refuses_a_port_that_is_taken() {
    let world = World::built();
    let port = mirror_address().port();
    world
        .run(&format!("tunnel --master m1 --port {port}"))
        .exits(3)
        .says("choose another --port");
    world.run("tunnel --master m1 --port 0").exits(2);
    world
        .run("tunnel --master m1 --dry-run")
        .ok()
        .says("to 192.0.2.11:6443");
}
