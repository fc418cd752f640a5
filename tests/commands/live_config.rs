//! What runs is compared with what is asked for, and hand edits are kept.

use crate::scripted::{Reply, Snapshot, World};

const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
const ASK: &str = "ask kubeadm what it writes";

/// The API server's manifest for 1.35 on m1, with these further flags and this repository.
fn manifest(flags: &str, repository: &str) -> &'static str {
    let text = format!(
        "metadata: {{name: kube-apiserver, annotations: {{kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: '192.0.2.11:6443'}}}}
spec:
  containers:
  - {{name: kube-apiserver, image: '{repository}/kube-apiserver:v1.35.4', command: [kube-apiserver, --a=1, {flags}],
     volumeMounts: [{{name: certs, mountPath: /certs}}]}}
  volumes: [{{name: certs, hostPath: {{path: /etc/keys}}}}]"
    );
    text.leak()
}

/// Gives m1 this manifest, where every kubeadm would write one with no further flags.
fn edit_manifest(world: &World, live: &'static str) {
    world.host("m1", |host| {
        host.facts.insert("manifest:kube-apiserver", live)
    });
    let written = vec![
        ("version".to_owned(), "v1.35.4".to_owned()),
        (
            "manifest:kube-apiserver".into(),
            manifest("", "registry.k8s.io").into(),
        ),
    ];
    for master in ["m1", "m2", "m3"] {
        world.reply(&format!("{master}: {ASK}"), Reply::Done(written.clone()));
    }
}

fn encrypted() -> &'static str {
    manifest(
        "--encryption-provider-config=/certs/keys.yaml",
        "registry.k8s.io",
    )
}

fn patches(world: &World, step: &str) -> String {
    world.log().step(step).list("PATCHES").join(" ")
}

fn write_flag(world: &World, value: &str) {
    let flags = format!("apiServer: {{extraArgs: [{{name: event-ttl, value: {value}}}]}}");
    world.write(
        "k.yaml",
        &format!("kind: ClusterConfiguration\napiVersion: kubeadm.k8s.io/v1beta4\n{flags}"),
    );
}

#[test]
fn an_upgrade_gives_kubeadm_the_hand_edits() {
    let world = World::built_a_minor_behind();
    edit_manifest(&world, encrypted());
    world.host("w1", |host| host.write(KUBELET_CONFIG, "maxPods: 250"));
    let mut snapshot = Snapshot::of(&world);
    snapshot
        .run("upgrade --master m1 --to 1.36 --backup lab.backup")
        .ok();
    assert!(
        patches(&world, "m1: keep its hand edits")
            .contains("--encryption-provider-config=/certs/keys.yaml")
    );
    assert!(patches(&world, "w1: keep its hand edits").contains(r#"{"maxPods":250}"#));
    world
        .log()
        .assert_order(&["m1: keep its hand edits", "m1: note that upgrade has begun"]);
    world.log().assert_none("w2: keep its hand edits");
    snapshot.assert_matches("hand-edits");
}

#[test]
fn an_upgrade_refuses_what_it_cannot_keep_before_any_change() {
    for (fact, text, words) in [
        (
            "manifest:kube-apiserver",
            manifest("", "own.test"),
            "the image of kube-apiserver was changed by hand",
        ),
        (
            "manifest:kube-apiserver",
            "spec: [",
            "the manifest of kube-apiserver is not YAML",
        ),
        (
            "edited-drop-in",
            "yes",
            "10-kubeadm.conf was edited by hand",
        ),
    ] {
        let world = World::built_a_minor_behind();
        edit_manifest(&world, encrypted());
        world.host("m1", |host| host.facts.insert(fact, text));
        world
            .run("upgrade --master m1 --to 1.36")
            .exits(3)
            .says(words);
        world.log().assert_no_change();
    }
}

#[test]
fn a_restore_keeps_the_edits_and_needs_their_files() {
    let world = World::built_a_minor_behind();
    edit_manifest(&world, encrypted());
    world.run("backup --master m1 --output lab.backup").ok();
    let restore = "restore --master m1 --yes lab.backup";
    world
        .run(restore)
        .says("need /etc/keys/keys.yaml, which this host lacks");
    world.log().assert_none("m1: restore the cluster");
    world.host("m1", |host| host.write("/etc/keys/keys.yaml", "a key"));
    // The run that resumes finds no manifest any more.
    world.fail("m1: restore the cluster");
    world.run(restore).exits(1).says("--skip-check edits");
    world.release("m1: restore the cluster");
    world.host("m1", |host| host.facts.remove("manifest:kube-apiserver"));
    let without = world.copy(&["lab.backup"]);
    without.run(&format!("{restore} --skip-check edits")).ok();
    assert_eq!(patches(&without, "m1: restore the cluster"), "");

    world.run(restore).ok();
    assert_eq!(
        world
            .log()
            .step("m1: restore the cluster")
            .list("KEPT_FILES"),
        ["/etc/keys/keys.yaml"]
    );
    assert!(patches(&world, "m1: restore the cluster").contains("--encryption-provider-config"));
}

#[test]
fn a_restore_refuses_a_file_that_describes_another_cluster() {
    let world = World::built();
    world.run("backup --master m1 --output lab.backup").ok();
    world.write("c.yaml", "masters: [m1]\nvip: 192.0.2.250");
    world
        .run("restore -f c.yaml --yes lab.backup")
        .exits(3)
        .says("the vip of the cluster in the backup is none, and a restore cannot change it to 192.0.2.250");
    world.log().assert_no_change();
}

#[test]
fn a_new_master_gets_the_leads_edits() {
    let world = World::fresh();
    world
        .run("setup-master m1 --endpoint api.test:6443 --kubernetes-version 1.35.4")
        .ok();
    edit_manifest(&world, encrypted());
    world
        .run("setup-master m1 m2")
        .exits(1)
        .says("need /etc/keys/keys.yaml");
    world.host("m2", |host| host.write("/etc/keys/keys.yaml", "a key"));
    world.run("setup-master m1 m2").ok();
    assert!(patches(&world, "m2: run kubeadm join").contains("--encryption-provider-config"));
}

#[test]
fn a_flag_that_the_process_lacks_fails_status_and_up_applies_it_again() {
    let world = World::built_a_minor_behind();
    write_flag(&world, "2h");
    world.run("up --master m1 --kubeadm-config k.yaml").ok();
    edit_manifest(
        &world,
        manifest("--event-ttl=1h, --own=1", "registry.k8s.io"),
    );
    world.host("m1", |host| {
        host.facts
            .insert("command:kube-apiserver", "kube-apiserver\n--event-ttl=1h")
    });
    let fault = "its kube-apiserver runs without --event-ttl=2h";
    world.run("status --master m1").exits(1).says(fault);
    world
        .run("upgrade --master m1 --to 1.36")
        .exits(3)
        .says(fault);
    // The made-up process keeps its flags, so the read-back fails.
    world
        .run("up --master m1 --timeout 1s")
        .exits(1)
        .says(fault);
    let kept = patches(&world, "m1: reconfigure kube-apiserver");
    assert!(
        kept.contains("--own=1") && !kept.contains("event-ttl"),
        "{kept}"
    );
}

#[test]
fn another_tools_node_is_refused_a_setting_and_nothing_is_recorded() {
    let world = World::built();
    world.host("m1", |host| {
        host.clear_marker("node-name");
        host.facts
            .insert("command:kube-apiserver", "kube-apiserver");
    });
    let record = world.cluster().record().clone();
    write_flag(&world, "2h");
    world.write("c.yaml", "masters: [m1]\nkubelet-args: {max-pods: 60}");
    for (line, fix) in [
        (
            "up --master m1 --kubeadm-config k.yaml",
            "/etc/kubernetes/manifests/kube-apiserver.yaml",
        ),
        ("up -f c.yaml", "KUBELET_EXTRA_ARGS"),
    ] {
        world
            .run(line)
            .exits(3)
            .says("another tool set this node up")
            .says(fix);
    }
    assert_eq!(*world.cluster().record(), record);
    world.run("status --master m1").ok();
}

#[test]
fn up_names_the_upgrade_that_changes_a_program_and_that_works() {
    let world = World::built();
    let up = "up --master m1 w1 w2 --runc-version 1.9.9";
    let command = world.run(up).exits(3).advised_command();
    world.log().assert_no_change();
    assert_eq!(
        command,
        "k8s-cluster upgrade --master m1 --runc-version 1.9.9"
    );
    world.run(command.trim_start_matches("k8s-cluster ")).ok();
    assert_eq!(
        world.host("w2", |host| host.programs["runc"].clone()),
        "1.9.9"
    );
    world.run(up).ok();
}

#[test]
fn an_upload_restarts_only_what_reads_it() {
    let world = World::built();
    world.host("m1", |host| {
        host.facts.insert("manifest:kube-apiserver", encrypted());
        let command = "kube-apiserver\n--encryption-provider-config=/certs/keys.yaml";
        host.facts.insert("command:kube-apiserver", command);
    });
    world.write("keys.yaml", "a key");
    world.write(
        "c.yaml",
        "masters: [m1]\nfiles: [{from: keys.yaml, to: /etc/keys/keys.yaml}, {from: keys.yaml, to: /etc/keys/other.yaml},
          {from: keys.yaml, to: /etc/containerd/conf.d/own.toml}]",
    );
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("up -f c.yaml").ok().says("kubectl replace");
    snapshot.assert_matches("read-files");
    let log = world.log();
    log.assert_order(&[
        "m1: upload /etc/keys/other.yaml",
        "m1: restart kube-apiserver",
    ]);
    assert_eq!(
        log.step("m1: upload /etc/keys/keys.yaml")
            .list("COMPONENTS"),
        ["kube-apiserver"]
    );
    assert!(
        log.step("m1: upload /etc/keys/other.yaml")
            .list("COMPONENTS")
            .is_empty()
    );
    assert_eq!(
        log.step("m1: upload /etc/containerd/*").text("SERVICE"),
        "containerd"
    );
    log.step("m1: configure containerd and the kubelet");

    world.host("m1", |host| host.set_marker("restart-kube-apiserver", ""));
    world.run("up -f c.yaml").ok();
    assert_eq!(world.log().changes("m1"), ["restart kube-apiserver"]);
}

#[test]
fn a_plugin_that_does_not_know_its_version_is_not_refused() {
    let world = World::built();
    world.host("w1", |host| {
        host.facts.insert("installed:cni-plugins", "");
        let said = "/opt/cni/bin/bridge\nCNI bridge plugin version unknown\nCNI protocol versions supported: 0.1.0";
        host.facts.insert("found:cni-plugins", said);
    });
    let version = world.host("m1", |host| host.programs["cni-plugins"].clone());
    world
        .run(&format!(
            "up --master m1 w1 --cni-plugins-version {version}"
        ))
        .ok();
}

#[test]
fn a_setting_that_the_running_kubelet_does_not_have_fails_up_and_status_alike() {
    let world = World::built();
    world.write(
        "k.yaml",
        "kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\nmaxPods: 60",
    );
    world
        .run("up --master m1 w1 w2 --kubeadm-config k.yaml")
        .ok();
    world.host("w1", |host| host.write(KUBELET_CONFIG, "maxPods: 60"));
    let effective = Reply::value("w1", r#"{"kubeletconfig": {"maxPods": 9}}"#);
    world.reply("m1: ask the kubelets for their settings", effective);
    for command in ["status", "up w1 --timeout 1s"] {
        world
            .run(&format!("{command} --master m1"))
            .exits(1)
            .says("its kubelet runs without maxPods: 60, though its file has that");
    }
    world.write(
        "c.yaml",
        "masters: [m1]\nworkers: [{host: w1, kubelet-args: {max-pods: 9}}]",
    );
    world.run("up -f c.yaml").ok();
}

#[test]
fn an_import_that_undoes_containerds_settings_fails_up_and_status() {
    let world = World::fresh();
    world
        .run("up --master m1 --registry-mirror https://images.test")
        .ok();
    for (settings, said) in [
        (
            "SystemdCgroup = true\nconfig_path = '/etc/other'",
            "does not read /etc/containerd/certs.d",
        ),
        (
            "SystemdCgroup = false\nconfig_path = '/etc/containerd/certs.d'",
            "does not use the systemd cgroup driver",
        ),
    ] {
        world.host("m1", |host| {
            host.facts.insert("containerd-settings", settings)
        });
        for line in ["up --master m1 --timeout 0", "status --master m1"] {
            world.run(line).exits(1).says(said);
        }
    }
    let right = "config_path = ''\nSystemdCgroup = true\nconfig_path = \"/etc/containerd/certs.d:/etc/other\"";
    world.host("m1", |host| host.facts.insert("containerd-settings", right));
    world.run("status --master m1").ok();
}

#[test]
fn the_tools_own_flags_do_not_pass_for_edits_by_hand() {
    let world = World::built_a_minor_behind();
    edit_manifest(&world, manifest("", "registry.k8s.io"));
    world.run("upgrade --master m1 --to 1.36.4").ok();
    let log = world.log();
    let unedited = log.step(&format!("m1: {ASK}")).text("CONFIG");
    assert!(unedited.contains("kube-api-qps"), "{unedited}");
}
