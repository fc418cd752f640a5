//! What each step does to the model. It goes by a step's name and inputs, and never by its script.

use super::cluster::{document, documents, key, key_of, object};
use super::model::Model;
use super::session::Reply;
use super::step::Step;
use super::{endpoint, etcd, host_steps, kubectl, links, nodes, relay};
use serde_json::{Value, json};

/// Panics at a step that it does not know.
pub fn answer(model: &mut Model, host: &str, step: &Step) -> Reply {
    if step.has("ARGUMENTS") {
        return kubectl::answer(model, host, step);
    }
    if step.name.ends_with("the relay") {
        return relay::answer(model, host, step);
    }
    if step.name == "probe" {
        endpoint::follow_masters(model, host);
    }
    if let Some(reply) = about_cluster(model, host, step) {
        return reply;
    }
    host_steps::answer(model.host(host), step)
}

fn about_cluster(model: &mut Model, host: &str, step: &Step) -> Option<Reply> {
    let is_master = model.host(host).state() == "master";
    let answers = is_master && model.has_quorum();
    let mut reply = Reply::done();
    match step.name.as_str() {
        "run kubeadm init" => reply = nodes::init(model, host, step),
        "run kubeadm join" => reply = nodes::join(model, host, step),
        "run kubeadm upgrade" => reply = nodes::upgrade(model, host, step),
        "restore the cluster" => reply = nodes::restore(model, host, step),
        "read the present logins" if answers => reply = etcd::read_access(&model.cluster),
        "read the present logins" => reply = Reply::fail("etcd is not running", ""),
        "read the backup's logins" => reply = etcd::read_access(&model.unpacked),
        "keep revoked access out" => etcd::write_access(&mut model.unpacked, step),
        "unpack the backup" => {
            let snapshot = model.host(host).incoming.remove(step.text("SNAPSHOT"));
            let position = snapshot.expect("a copied snapshot")[0];
            model.unpacked = model.backups[position as usize].clone();
            reply = Reply::value("image", "registry.k8s.io/etcd:3");
        }
        "take a backup" => reply = nodes::back_up(model),
        "copy its keys" => reply = nodes::compressed(b"/etc/kubernetes"),
        "try the endpoint" => reply = endpoint::try_out(model, host, step),
        _ if step.is("follow the endpoint to *") => reply = endpoint::follow(model, host, step),
        "see who has the node's address" => reply = nodes::who_answers(model, step),
        "read etcd's members from disk" => {
            let peers = Vec::from_iter(model.cluster.members.values().cloned());
            reply = Reply::value("peers", peers.join("\n"));
        }
        "ask etcd" => reply = nodes::members(model, host),
        "remove its etcd member" => reply = nodes::remove_member(model, step),
        "ask the cluster for its CA" => reply = nodes::cluster_info(model),
        "read the cluster's keys" => reply = Reply::value("keys", nodes::SHARED_KEYS),
        "ask the API server" => reply = kubectl::watch(model, step),
        "wait for the API server" if answers => {}
        "wait for the API server" => {
            reply = Reply::fail("the API server does not answer", "connection refused")
        }
        "see if it answers" => {
            let found = [("master", is_master), ("ready", answers)]
                .into_iter()
                .filter(|(_, holds)| *holds);
            reply = Reply::Done(found.map(|(key, _)| (key.into(), "yes".into())).collect());
        }
        "look behind the endpoint" if model.has_quorum() => reply = Reply::value("answers", "yes"),
        "see if the VIP is free" => {
            let vip = step.text("VIP");
            if model.answers_at(vip)
                || endpoint::leads_to_cluster(model, host, &format!("{vip}:6443"))
            {
                reply = Reply::value("taken", "yes");
            }
        }
        "look for other masters" if model.is_member_healthy(step.text("ADDRESS")) => {
            reply = Reply::value("alive", "yes");
        }
        "look behind the endpoint" | "look for other masters" => {}
        "create a join token" => {
            assert!(answers, "no API server answers");
            model.cluster.apply(step.text("SECRET"));
        }
        "delete the join token" => {
            let name = format!("bootstrap-token-{}", step.text("TOKEN_ID"));
            model
                .cluster
                .objects
                .remove(&key("Secret", "kube-system", &name));
        }
        "compare a manifest" => {
            let is_stored = |object: &Value| {
                let mut stored = model.cluster.objects.get(&key_of(object)).cloned();
                if let Some(Value::Object(stored)) = &mut stored {
                    stored.remove("status");
                }
                stored.as_ref() == Some(object)
            };
            if documents(step.text("INPUT")).iter().all(is_stored) {
                reply = Reply::value("same", "yes");
            }
        }
        "store kubeadm's new configuration" => {
            model
                .cluster
                .store_config(&document(step.text("CONFIG"), "ClusterConfiguration"));
            model.host(host).write_files(step);
        }
        "reconfigure kube-proxy" => {
            model
                .cluster
                .put(object("DaemonSet", "kube-system", "kube-proxy"));
            let server = endpoint::published(model);
            model
                .cluster
                .store_proxy_config(step.text("CONFIG"), &server);
            model.host(host).write_files(step);
        }
        "look for the release" => {
            let labels = model.cluster.releases.get(step.text("RELEASE"));
            reply = Reply::value(
                "revisions",
                labels.map(ToString::to_string).unwrap_or_default(),
            );
        }
        "read the release's version" => {
            reply = Reply::value("release", &model.cluster.deployed[step.text("RELEASE")]);
        }
        "read the release" => reply = Reply::value("manifest", release_object(step)),
        _ if step.is("install the release *") => {
            let host = model.host(host);
            assert!(host.programs.contains_key("helm"), "the host has no Helm");
            let chart = host.incoming.remove(step.text("CHART"));
            let is_later = chart.expect("a copied chart").ends_with(b"web-2.0.0.tgz");
            let version = if is_later { "2.0.0" } else { "1.0.0" };
            let record = json!({
                "chart": {"metadata": {"name": "web", "version": version}},
                "config": documents(step.text("VALUES"))[0],
            });
            model
                .cluster
                .deployed
                .insert(step.text("RELEASE").to_owned(), record);
            let labels = json!({"version": "1", "status": "deployed", step.text("LABEL"): step.text("DIGEST")});
            model
                .cluster
                .releases
                .insert(step.text("RELEASE").to_owned(), labels);
            model.cluster.put(release_object(step));
            if step.text("RELEASE") == "traefik" {
                let mut service = object("Service", "traefik", "traefik");
                service["spec"] = json!({"type": "LoadBalancer", "ports": [{"port": 80}]});
                model.cluster.put(service);
            }
        }
        _ if step.is("uninstall the release *") => {
            model.cluster.releases.remove(step.text("RELEASE"));
            model.cluster.objects.remove(&key_of(&release_object(step)));
        }
        "start a test pod on every node" => model.cluster.apply(step.text("MANIFEST")),
        "delete the test pods" => {
            let own = step.text("NAMESPACE");
            model
                .cluster
                .objects
                .retain(|(_, namespace, _), _| namespace != own);
        }
        "serve in the test pod" | "ask the kubelets for their settings" | "look for the cause" => {}
        "send test packets" => reply = links::answer(model, host, step),
        "try the links" => {
            reply = Reply::Done(
                step.list("PODS")
                    .iter()
                    .map(|pod| (pod.clone(), String::new()))
                    .collect(),
            );
        }
        "see who has the addresses" => {
            let mut taken = step.list("ADDRESSES").to_vec();
            taken.retain(|address| model.answers_at(address));
            reply = Reply::value("taken", taken.join(" "));
        }
        "fetch the page" if step.text("LOCATION") != "/" => {
            reply = Reply::value(
                "page",
                format!("HTTP/1.0 200 OK\n\n{}", &step.text("LOCATION")[1..]),
            );
        }
        "fetch the page" => reply = Reply::value("page", "<h1>Hello from k8s-cluster</h1>"),
        "restart kube-proxy and CoreDNS" | "restart CoreDNS" => {}
        "reach the kubelets" => reply = nodes::unreached_kubelets(model, step),
        _ if step.is("move the master from *") => reply = nodes::readdress(model, host, step),
        _ => return None,
    }
    Some(reply)
}

/// The one object that a made-up chart holds.
fn release_object(step: &Step) -> serde_json::Value {
    let release = step.text("RELEASE");
    let kind = if release == "cilium" {
        "DaemonSet"
    } else {
        "Deployment"
    };
    let mut object = object(kind, step.text("NAMESPACE"), release);
    object["apiVersion"] = "apps/v1".into();
    object
}
