//! The steps that concern one host alone, and not the cluster.

use super::endpoint;
use super::host::{ADMIN_CONF, API_SERVER, CLIENT, Host};
use super::mirror::{self, sha256};
use super::session::Reply;
use super::step::Step;

pub fn answer(host: &mut Host, step: &Step) -> Reply {
    look_at_host(host, step).unwrap_or_else(|| change_host(host, step))
}

fn look_at_host(host: &Host, step: &Step) -> Option<Reply> {
    let file = |key: &str, path: &str| {
        host.files
            .get(path)
            .map_or(Reply::done(), |text| Reply::value(key, text))
    };
    Some(match step.name.as_str() {
        "connect" | "look at the kubelet" => Reply::done(),
        "list the images" => {
            let digest = sha256(mirror::image_manifest().as_bytes());
            let pinned = host
                .images
                .iter()
                .map(|name| format!("{name} manifest sha256:{digest}\n"));
            Reply::Done(vec![
                ("whole".into(), host.images.join("\n")),
                ("pinned".into(), pinned.collect()),
            ])
        }
        "find the images" => Reply::Done(host.loaded_images.clone().into_iter().collect()),
        "run the command" => Reply::Done(vec![
            ("output".into(), step.list("COMMAND").join("|")),
            ("status".into(), "0".into()),
        ]),
        "probe" => Reply::Done(host.probe(step)),
        "make room" => Reply::value("folder", "/usr/local/k8s-cluster.tmp/incoming.1"),
        "read the admin credentials" => admin_credentials(host),
        "read the cluster's name" => file("name", "/var/lib/k8s-cluster/kubeconfig-entry"),
        "gather evidence" => Reply::value("lines", ""),
        "read the certificates" => Reply::Done(vec![
            ("pki/apiserver.crt".into(), CLIENT.into()),
            ("kubelet".into(), host.kubelet_certificate.into()),
        ]),
        "look at its volumes" => {
            let missing = step
                .list("PATHS")
                .iter()
                .filter(|path| !host.volumes.contains_key(*path));
            Reply::Done(
                missing
                    .map(|path| (format!("missing:{path}"), "yes".into()))
                    .collect(),
            )
        }
        _ if step.is("copy the volume *") => {
            Reply::Data(host.volumes[step.text("VOLUME")].clone(), Vec::new())
        }
        "look at the files to upload" | "look for the edits' files" => {
            let found = |target: &String| Some((target.clone(), host.files.get(target)?.clone()));
            Reply::Done(step.list("TARGETS").iter().filter_map(found).collect())
        }
        "look at the disks" => {
            let about = |disk| {
                [
                    (format!("bytes:{disk}"), "20000000000".into()),
                    (format!("number:{disk}"), disk),
                ]
            };
            Reply::Done(
                step.list("DEVICES")
                    .iter()
                    .cloned()
                    .flat_map(about)
                    .collect(),
            )
        }
        _ => return None,
    })
}

fn change_host(host: &mut Host, step: &Step) -> Reply {
    if step.has("FILE_PATHS") {
        host.write_files(step);
    }
    match step.name.as_str() {
        "set up the kernel" | "set up the kernel and turn swap off" => {
            for name in step.list("SYSCTLS") {
                host.write(&format!("/proc/sys/{name}"), "1");
            }
        }
        "configure containerd and the kubelet" => {
            assert!(
                host.programs.contains_key("containerd"),
                "the host has no containerd"
            );
            host.services.extend(["containerd", "kubelet"]);
            if step.flag("MEMBER") {
                host.start_kubelet();
            }
            return Reply::value("kubelet-started", host.kubelet_started_text());
        }
        "import images" => {
            host.incoming
                .remove(step.text("ARCHIVE"))
                .expect("a copied archive");
            host.images.extend_from_slice(step.list("IMAGES"));
        }
        "pull images" | "pull the pod network's images" => assert!(
            host.services.contains("containerd"),
            "containerd is not running"
        ),
        "route to the service range" => host.services.extend(["k8s-cluster-service-route"]),
        "set up keepalived" => host.services.extend(["keepalived"]),
        "set up the pod bridge" | "route to the other nodes' pods" => {
            host.services.extend(["k8s-cluster-routes"]);
            let table = host
                .files
                .get("/etc/k8s-cluster/routes")
                .cloned()
                .unwrap_or_default();
            host.pod_routes = table.lines().skip(1).map(String::from).collect();
            host.facts.remove("no-bridge-rules");
        }
        _ if step.is("move the bridge and its pods to *") => host.bridge_range = None,
        _ if step.is("bring the volume *") => {
            let data = host.incoming.remove("stdin").expect("a stream");
            host.staged.insert(step.text("VOLUME").to_owned(), data);
        }
        "put its volumes back" => {
            for path in step.list("PATHS") {
                let data = host.staged.remove(path).expect("a staged volume");
                host.volumes.insert(path.clone(), data);
            }
        }
        "give up the VIP" => host.stop_vip(),
        "remove its balancer" => {
            host.services.remove("k8s-cluster-balancer");
            host.files.retain(|path, _| !path.contains("balancer."));
        }
        _ if step.has("CERTIFICATES_CONFIG") => {}
        _ if step.has("MARKER") && step.has("TEXT") => {
            host.set_marker(step.text("MARKER"), step.text("TEXT"))
        }
        _ if step.has("MARKER") => host.clear_marker(step.text("MARKER")),
        "free etcd's space" => {
            host.facts.remove("etcd-health");
        }
        "reboot" => {
            host.reboots += 1;
            host.start_kubelet();
        }
        _ if step.is("load *") => load_images(host, step),
        _ if step.has("VRRP_SOURCE") => {
            if step.flag("API_PORT") {
                assert!(host.tools.contains(&"haproxy".into()), "it has no haproxy");
                host.services.extend(["k8s-cluster-balancer"]);
                endpoint::give_balancer(host, step.list("API_SERVERS"));
            }
            host.services.extend(["k8s-cluster-peers"]);
            if !step.text("FIREWALL").is_empty() {
                host.set_marker("firewall-fixed", "");
            }
        }
        "close its ports" | "stop following the other nodes" => {
            host.services.remove("k8s-cluster-peers");
            host.clear_marker("firewall-fixed");
            host.files.retain(|path, _| !path.contains("peers."));
        }
        "let the other nodes in" => {}
        "wipe the node" | "set its data aside" => {
            if step.has("OWES_HOOK") && step.flag("OWES_HOOK") {
                host.set_marker("after-reset", "");
            }
            host.stop_vip();
            host.wipe();
            host.services.remove("kubelet");
            if step.name == "wipe the node" {
                host.clear_marker("unfinished-reset");
                host.clear_marker("adopted");
                host.services.remove("k8s-cluster-service-route");
                host.files
                    .remove("/etc/systemd/system/k8s-cluster-service-route.service");
            }
        }
        "unmap Ceph's volumes" => {
            host.facts.remove("ceph-volumes");
        }
        "take over its programs and units" => {
            host.set_marker("unfinished-adopt", "");
            host.set_marker("adopted", step.text("KUBELET_FLAGS"));
            host.set_marker("node-name", step.text("NODE_NAME"));
        }
        "put it back as it was" => {
            for name in ["unfinished-adopt", "adopted", "node-name"] {
                host.clear_marker(name);
            }
        }
        "note that adopt has ended" => host.clear_marker("unfinished-adopt"),
        "finish" => host.clear_marker("upgrading"),
        "delete old keys and passwords" => {
            host.facts.remove("cluster-copies");
        }
        "renew the kubelet's certificate" => host.kubelet_certificate = CLIENT,
        "restart the kubelet" => {
            if host.kubelet_started.is_some() {
                host.start_kubelet();
            }
            return Reply::value("kubelet-started", host.kubelet_started_text());
        }
        "renew the certificates" => host.start_kubelet(),
        "restart kube-apiserver" => host.clear_marker("restart-kube-apiserver"),
        "let pods use the bridge"
        | "keep its hand edits"
        | "note the new settings"
        | "set up the registries"
        | "store the kubelets' new configuration" => {}
        _ if step.is("reconfigure *") => {
            host.facts.remove("lost-manifests");
        }
        _ if step.is("open ports in *") => {}
        _ if step.is("run the *") => host.clear_marker(step.text("MOMENT")),
        _ if step.is("add the cluster to *") || step.is("remove the cluster from *") => {
            host.write(step.text("TARGET"), step.text("TEXT"));
            host.clear_marker("kubeconfig-entry");
            if step.flag("ENTRY") {
                host.set_marker("kubeconfig-entry", step.text("ENTRY"));
            }
        }
        _ if step.is("upload *") => {
            let sum = sha256(
                &host
                    .incoming
                    .remove(step.text("NAME"))
                    .expect("a copied file"),
            );
            // Kept in the words of inspect-files.sh, which is all that reads it.
            host.write(
                step.text("TARGET"),
                &format!("{sum} {} {}", step.text("MODE"), step.text("OWNER")),
            );
        }
        _ if step.is("install *") && step.has("PACKAGES") => {
            host.tools.extend_from_slice(step.list("PACKAGES"))
        }
        _ if step.is("install *") => install(host, step),
        _ if step.is("stage *") => host.staged = std::mem::take(&mut host.incoming),
        _ if step.is("download *") => return download(host, step),
        _ => panic!("the step is unknown"),
    }
    Reply::done()
}

fn install(host: &mut Host, step: &Step) {
    let folder = if step.flag("STAGED") {
        &mut host.staged
    } else {
        &mut host.incoming
    };
    for (index, file) in step.list("FILES").iter().enumerate() {
        let content = folder
            .remove(file)
            .unwrap_or_else(|| panic!("{file} has not reached the host"));
        assert!(
            sha256(&content) == step.list("SUMS")[index],
            "{file} has another checksum"
        );
        host.programs.insert(
            step.list("COMPONENTS")[index].clone(),
            step.list("VERSIONS")[index].clone(),
        );
    }
}

/// As containerd does for a Docker archive, it makes up a manifest that names the image's configuration.
fn load_images(host: &mut Host, step: &Step) {
    let archive = host
        .incoming
        .remove(step.text("ARCHIVE"))
        .expect("a copied archive");
    let mut archive = tar::Archive::new(&archive[..]);
    let config = archive.entries().unwrap().next().unwrap().unwrap();
    let digest = sha256(std::io::read_to_string(config).unwrap().as_bytes());
    for name in step.list("IMAGES") {
        let found = format!(r#"sha256:other {{"config": {{"digest": "sha256:{digest}"}}}}"#);
        host.loaded_images.insert(name.clone(), found);
    }
}

fn download(host: &mut Host, step: &Step) -> Reply {
    let mut sums = Vec::new();
    for (file, url) in step.list("FILES").iter().zip(step.list("URLS")) {
        let content = mirror::content(
            url.strip_prefix(&mirror::url())
                .expect("a URL of the mirror"),
        );
        sums.push((file.clone(), sha256(&content)));
        host.incoming.insert(file.clone(), content);
    }
    Reply::Done(sums)
}

fn admin_credentials(host: &Host) -> Reply {
    let mut found = Vec::from_iter(
        host.files
            .get(ADMIN_CONF)
            .map(|text| ("admin".into(), text.clone())),
    );
    found.extend(host.api_server().map(|own| ("api-server".into(), own)));
    let has_moved = host
        .files
        .get(API_SERVER)
        .is_some_and(|own| *own != host.address);
    if has_moved || host.marker("readdressing").is_some() {
        found.push(("moved".into(), "yes".into()));
    }
    if host.files.keys().any(|path| path.contains("/unfinished-")) {
        found.push(("unfinished".into(), "yes".into()));
    }
    Reply::Done(found)
}
