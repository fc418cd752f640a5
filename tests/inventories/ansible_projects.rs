//! Inventories as they lie in real projects: with other installers' groups, a bastion, and files beside them.

use super::{each, found, hosts};
use crate::scripted::World;
use crate::support::{Offline, Run};

const INVENTORY: &str = "[masters]\n192.0.2.10\n[workers]\n192.0.2.11\n";
const TWO: [&str; 2] = ["master 192.0.2.10", "worker 192.0.2.11"];

fn in_project(files: &[(&str, &str)], line: &str) -> Run {
    let tool = Offline::new();
    tool.shell
        .write_file("project/inventory/hosts.ini", INVENTORY)
        .unwrap();
    for (name, text) in files {
        tool.shell
            .write_file(format!("project/{name}"), text)
            .unwrap();
    }
    tool.run(&format!("{line} --json -f project/inventory/hosts.ini"))
}

#[test]
fn other_installers_groups_are_known() {
    for (masters, workers) in [
        ("server", "agent"),
        ("rke2_servers", "rke2_agents"),
        ("k3s_master", "k3s_node"),
        ("kubemaster", "kubeworkers"),
    ] {
        let file = format!(
            "lab: {{children: {{{masters}: {{hosts: {{192.0.2.10: }}}}, {workers}: {{hosts: {{192.0.2.11: }}}}}}}}"
        );
        assert_eq!(found(hosts(file, "--json")), TWO, "{masters}");
    }
    let others = format!("{INVENTORY}[servers]\ndb\n[agents]\nci\n[k3s_master]\nedge");
    assert_eq!(found(hosts(others, "--json").says("db, ci, edge")), TWO);
    hosts("[servers]\ndb", "")
        .exits(2)
        .says("no group has a usual name");
}

#[test]
fn several_groups_can_be_chosen() {
    let file = format!("{INVENTORY}[gpu_workers]\n192.0.2.12");
    for flags in [
        "--worker-group workers,gpu_workers",
        "--worker-group workers --worker-group gpu_workers",
    ] {
        assert_eq!(
            found(hosts(&file, &format!("--json {flags}")))[1..],
            ["worker 192.0.2.11", "worker 192.0.2.12"]
        );
    }
}

#[test]
fn in_a_file_without_roles_the_named_master_is_only_a_master() {
    let file = "head ansible_host=m1\nhand ansible_host=w1";
    hosts(file, "").ok().says("names no roles");
    let world = World::fresh();
    world.write(
        "vagrant.ini",
        "m1 ansible_user=ubuntu\nw1 ansible_user=ubuntu",
    );
    world
        .run("up -f vagrant.ini --master m1 --json")
        .ok()
        .outcomes("ubuntu@m1=changed ubuntu@w1=changed")
        .never_says("no roles");
    let init = world
        .log()
        .step("m1: run kubeadm init")
        .text("CONFIG")
        .to_owned();
    assert!(init.contains("NoSchedule"), "{init}");
}

#[test]
fn kubesprays_bastion_is_the_jump_host() {
    let file = "[kube_control_plane]\nm1 ansible_host=198.51.100.10\n[bastion]\ngate ansible_host=192.0.2.1 ansible_user=ops";
    let run = hosts(file, "--json").never_says("warning");
    assert_eq!(each(&run, "jump"), ["ops@192.0.2.1"]);
}

#[test]
fn only_ssh_arguments_that_matter_get_a_warning() {
    let with = |arguments: &str| {
        let variables =
            format!("ansible_become=true\nk8s_version=1\nansible_ssh_common_args={arguments}");
        hosts(format!("{INVENTORY}[all:vars]\n{variables}"), "--json").ok()
    };
    let run =
        with("-C -o StrictHostKeyChecking=no -o ProxyCommand=\"ssh -qW %h:%p -p 2200 ops@gate\"");
    assert_eq!(
        each(&run.never_says("warning"), "jump"),
        ["ops@gate:2200"; 2]
    );
    with("-i sesame -o CertificateFile=c")
        .says("-i in ansible_ssh_common_args, CertificateFile in")
        .never_says("sesame");
    with("-o ProxyCommand='ssh -i k -W %h:%p gate'").says("the jump host's key");
    hosts("[workers]\nw ansible_usr=ops", "").says("misspelt, and are not used: ansible_usr");
}

#[test]
fn ansible_cfg_gives_what_the_inventory_and_the_flags_do_not() {
    let config = "[defaults]\nremote_user = ops ; who\nprivate_key_file = lab.pem\n\n[ssh_connection]\nssh_args = -C -J gate\n";
    let files = [("ansible.cfg", config), ("lab.pem", "")];
    let run = in_project(&files, "hosts").never_says("warning");
    assert_eq!(
        [each(&run, "user"), each(&run, "jump")],
        [["ops"; 2], ["gate"; 2]]
    );
    assert!(each(&run, "key")[0].ends_with("/project/lab.pem"));
    assert_eq!(
        each(&in_project(&files, "hosts --user me"), "user"),
        ["me"; 2]
    );
    assert_eq!(
        each(&in_project(&files, "ANSIBLE_REMOTE_USER=me hosts"), "user"),
        ["me"; 2]
    );
    in_project(&files[..1], "hosts")
        .ok()
        .says("ansible.cfg")
        .says("lab.pem does not exist");
}

#[test]
fn a_file_of_variables_is_named_if_it_sets_something_that_matters() {
    for name in [
        "group_vars/all.yml",
        "inventory/group_vars/workers/ssh.yaml",
        "host_vars/192.0.2.10",
    ] {
        let shown = name.trim_start_matches("inventory/");
        in_project(&[(name, "ansible_user: ops\nport: 1")], "hosts")
            .ok()
            .says(&format!("{shown} (ansible_user)"));
        in_project(&[(name, "port: 1")], "hosts")
            .ok()
            .never_says("warning");
    }
    in_project(
        &[("group_vars/databases.yml", "ansible_user: dba")],
        "hosts",
    )
    .ok()
    .never_says("warning");
}

#[test]
fn the_host_limit_counts_only_the_clusters_hosts() {
    assert_eq!(
        found(hosts(format!("{INVENTORY}[desks]\nd[1:9000]"), "--json")),
        TWO
    );
}

#[test]
fn another_installers_hosts_are_left_out_beside_the_usual_groups() {
    let terraform = r#"{"worker_ips": {"value": ["192.0.2.11"]}, "k3s_agent_ips": {"value": ["192.0.2.8"]},
        "k3s_server_ip": {"value": "192.0.2.9"}}"#;
    for file in ["[workers]\n192.0.2.11\n[k3s_server]\n192.0.2.9", terraform] {
        assert_eq!(
            found(hosts(file, "--json")),
            ["worker 192.0.2.11"],
            "{file}"
        );
    }
}

#[test]
fn an_ssh_option_overrides_the_route_in_ansible_cfg() {
    let config = "[defaults]\nremote_port = 2222\n[ssh_connection]\nssh_args = -J gate\n";
    let files = [("ansible.cfg", config)];
    let world = World::built();
    world.write("ansible.cfg", files[0].1);
    world.write("hosts.ini", "[masters]\nm1");
    world
        .run("status -f hosts.ini --master m1 --ssh-option Port=22 --ssh-option ProxyJump=none")
        .ok();
    let logins = format!("{:?}", world.log().logins("m1"));
    assert!(logins.contains("Port=22"), "{logins}");
    assert!(
        !logins.contains("2222") && !logins.contains("gate"),
        "{logins}"
    );
    assert_eq!(in_project(&files, "hosts").ok().json()[0]["port"], 2222);
}

#[test]
fn a_file_of_variables_that_could_lead_elsewhere_is_refused() {
    let direct = "hosts --ssh-option ProxyJump=none";
    for text in ["ansible_host: 192.0.2.9", "ansible_port: 2222"] {
        in_project(&[("host_vars/192.0.2.10", text)], direct)
            .exits(2)
            .says("ansible-inventory -i");
    }
    for text in ["ansible_ssh_common_args: -J gate", "$ANSIBLE_VAULT;1.1\n00"] {
        let files = [("group_vars/all/a.yml", text)];
        in_project(&files, "hosts").exits(2).says("other machines");
        in_project(&files, direct).ok();
    }
    let harmless = [
        (
            "group_vars/all/a.yml",
            "ansible_ssh_args: -C\nansible_port: 22",
        ),
        ("group_vars/all/README.md", "Our variables."),
    ];
    in_project(&harmless, "hosts").ok();
}

#[test]
fn private_ip_is_the_nodes_address() {
    let run = hosts("[workers]\nw1 private_ip=198.51.100.1", "--json");
    assert_eq!(each(&run, "node_address"), ["198.51.100.1"]);
}

#[test]
fn a_no_break_space_is_named_even_where_the_yaml_is_valid() {
    for line in ["    ansible_user:\u{a0}ops", "    \u{a0}ansible_user: ops"] {
        hosts(format!("all:\n  vars:\n{line}\n  hosts: {{w1: }}"), "")
            .exits(2)
            .says("line 3 has a no-break space");
    }
}

#[test]
fn a_host_that_asks_for_no_jump_host_gets_none() {
    let file = "bastion ansible_host=192.0.2.1\n[workers]\nw1\nw2 ansible_ssh_common_args='-o ProxyJump=none'";
    let listed = hosts(file, "--json").never_says("warning").json();
    assert_eq!(listed[0]["jump"], "192.0.2.1");
    assert!(listed[1]["jump"].is_null(), "{listed}");

    let config = "Host w1\n ProxyCommand none\nHost *\n ProxyJump gate\n";
    let listed = hosts(config, "--json").never_says("not used").json();
    assert_eq!(listed[0]["address"], "w1");
    assert!(listed[0]["jump"].is_null(), "{listed}");
}
