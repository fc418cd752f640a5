//! kubeadm configurations as people have them.

use crate::scripted::World;
use crate::support::Run;
use serde_json::{Value, json};

const V3: &str = "apiVersion: kubeadm.k8s.io/v1beta3";
const V4: &str = "apiVersion: kubeadm.k8s.io/v1beta4";

fn set_up(world: &World, config: &str) -> Run {
    world.write("kubeadm.yaml", config);
    world.run("setup-master m1 --kubeadm-config kubeadm.yaml")
}

/// The documents that `kubeadm init` was given: init, cluster, kubelet and kube-proxy.
fn given_to_kubeadm(world: &World) -> Vec<Value> {
    serde_saphyr::from_multiple(world.log().step("m1: run kubeadm init").text("CONFIG")).unwrap()
}

#[test]
fn the_tools_own_values_pass_and_the_master_takes_its_name_and_address() {
    let world = World::fresh();
    let config = format!(
        "{V4}\nkind: InitConfiguration\nbootstrapTokens: [{{token: sesame.0123456789abcdef}}]\ncertificateKey: sesame
localAPIEndpoint: {{advertiseAddress: 192.0.2.11}}
nodeRegistration: {{name: head, criSocket: 'unix:///var/run/containerd/containerd.sock', taints: null}}
---\n{V4}\nkind: ClusterConfiguration\ncertificatesDir: /etc/kubernetes/pki\netcd: {{local: {{dataDir: /var/lib/etcd}}}}"
    );
    set_up(&world, &config)
        .ok()
        .says("InitConfiguration.bootstrapTokens, InitConfiguration.certificateKey")
        .never_says("sesame");
    let init = &given_to_kubeadm(&world)[0];
    assert_eq!(init["nodeRegistration"]["name"], "head");
    assert_eq!(
        init["nodeRegistration"]["taints"][0]["effect"],
        "NoSchedule"
    );
    let record = world.cluster().record().to_string();
    assert!(
        !record.contains("sesame") && !record.contains("advertiseAddress"),
        "{record}"
    );

    world.write("lab.yaml", "masters: [m1]\nkubeadm-config: kubeadm.yaml");
    let master = &world.run("hosts -f lab.yaml --json").ok().json()[0];
    assert_eq!(
        [&master["node_name"], &master["node_address"]],
        ["head", "192.0.2.11"]
    );
    world.write(
        "lab.yaml",
        "masters: [{host: m1, node-name: other}]\nkubeadm-config: kubeadm.yaml",
    );
    world
        .run("check -f lab.yaml --master m1")
        .exits(2)
        .says("set it in one place");
    world.write(
        "lab.yaml",
        "masters: [m2, m3]\nkubeadm-config: kubeadm.yaml",
    );
    world
        .run("check -f lab.yaml")
        .exits(2)
        .says("not clear whose");
}

#[test]
fn v1beta3_is_read_as_it_is() {
    let world = World::fresh();
    let config = format!(
        "{V3}\nkind: InitConfiguration\nlocalAPIEndpoint: {{advertiseAddress: 1.2.3.4}}
nodeRegistration: {{name: node, kubeletExtraArgs: {{v: 2}}}}
---\n{V3}\nkind: ClusterConfiguration\nkubernetesVersion: stable-1.36\ncontrolPlaneEndpoint: ''\ndns: {{type: CoreDNS}}
apiServer: {{timeoutForControlPlane: 4m0s, extraArgs: {{audit-log-maxage: '30', profiling: false}}}}
---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 200"
    );
    set_up(&world, &config).ok().never_says("kubeadm.yaml");
    let [init, cluster, kubelet, _] = &given_to_kubeadm(&world)[..] else {
        panic!()
    };
    assert_eq!(init["nodeRegistration"]["name"], "m1");
    assert_eq!(
        init["nodeRegistration"]["kubeletExtraArgs"],
        json!([{"name": "v", "value": "2"}])
    );
    assert_eq!(init["timeouts"]["controlPlaneComponentHealthCheck"], "4m0s");
    assert_eq!(cluster["apiVersion"], "kubeadm.k8s.io/v1beta4");
    assert!(
        cluster["kubernetesVersion"]
            .as_str()
            .unwrap()
            .starts_with("v1.36.")
    );
    assert_eq!(
        cluster["apiServer"]["extraArgs"],
        json!([{"name": "audit-log-maxage", "value": "30"}, {"name": "profiling", "value": "false"}])
    );
    assert_eq!(kubelet["maxPods"], 200);
}

#[test]
fn all_mistakes_come_in_one_message_before_any_host_is_reached() {
    let world = World::fresh();
    let config = format!(
        "{V4}\nkind: ClusterConfiguration\napiServer:\n  extraArgs: {{audit-log-maxage: '30'}}\nnetwrking: {{}}
kubernetesVersion: v1.24.0\netcd: {{local: {{dataDir: /data}}}}
---\n{V4}\nkind: InitConfiguration\nnodeRegistration: {{criSocket: /var/run/crio/crio.sock}}
---\nkind: KubeletConfiguration\nmaxPod: 5\nfieldOfALaterRelease: 1"
    );
    set_up(&world, &config)
        .exits(2)
        .says("has 6 mistakes")
        .says("kubeadm.yaml:4:3: ClusterConfiguration.apiServer.extraArgs: v1beta4 needs a list")
        .says("kubeadm.yaml:5:1: ClusterConfiguration.netwrking: kubeadm has no such field; did you mean `networking`")
        .says("v1.24.0 is not supported")
        .says("always uses /var/lib/etcd")
        .says("always installs containerd")
        .says("did you mean `maxPods`");
    world.log().assert_none("*: probe");
}

#[test]
fn with_no_taints_the_master_runs_workloads() {
    let world = World::fresh();
    set_up(
        &world,
        &format!("{V4}\nkind: InitConfiguration\nnodeRegistration: {{taints: []}}"),
    )
    .ok();
    assert_eq!(
        given_to_kubeadm(&world)[0]["nodeRegistration"]["taints"],
        json!([])
    );
}

#[test]
fn a_mistake_stops_only_the_commands_that_would_apply_the_file() {
    let world = World::built();
    world.write(
        "kubeadm.yaml",
        &format!("{V4}\nkind: ClusterConfiguration\ndns: {{type: CoreDNS}}"),
    );
    world.write("lab.yaml", "masters: [m1]\nkubeadm-config: kubeadm.yaml");
    world.run("status -f lab.yaml").ok().says("no such field");
    world.run("up -f lab.yaml").exits(2).says("no such field");
    world
        .run("hosts -f lab.yaml")
        .exits(2)
        .says("no such field");
}

#[test]
fn an_argument_cannot_be_a_list() {
    let config =
        format!("{V3}\nkind: ClusterConfiguration\nscheduler:\n  extraArgs:\n    v: [1, 2]");
    set_up(&World::fresh(), &config)
        .exits(2)
        .says("kubeadm.yaml:5:5:")
        .says("must be one value");
}

#[test]
fn only_the_users_own_network_may_go_without_kube_proxy() {
    for config in [
        "kind: ClusterConfiguration\nproxy: {disabled: true}",
        "kind: InitConfiguration\nskipPhases: [addon/kube-proxy]",
    ] {
        let world = World::fresh();
        set_up(&world, config)
            .exits(3)
            .says("calico has no Services");
        world
            .run("check --master m1 --kubeadm-config kubeadm.yaml --cni none")
            .ok();
    }
}
