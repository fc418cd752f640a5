//! The steps by which one host passes files on to the others.

use super::mirror::{self, sha256};
use super::model::Model;
use super::session::Reply;
use super::step::Step;

pub const FOLDER: &str = "/usr/local/k8s-cluster.tmp/incoming.2";

pub fn answer(model: &mut Model, name: &str, step: &Step) -> Reply {
    let host = model.host(name);
    match step.name.as_str() {
        "open the relay" => {
            host.relayed.clear();
            let found = [
                ("folder", FOLDER),
                ("port", "31000"),
                ("host-key", "the relay's public key"),
                ("client-key", "the private key of its clients"),
                ("spare", "30000000000"),
            ];
            return Reply::Done(found.map(|(key, text)| (key.into(), text.into())).into());
        }
        "add files to the relay" => {
            for (file, sum) in step.list("FILES").iter().zip(step.list("SUMS")) {
                let folder = if host.lacks_sftp {
                    &mut host.incoming
                } else {
                    &mut host.relay_incoming
                };
                let content = folder.remove(file).expect("a copied file");
                host.relayed.insert(sum.clone(), content);
            }
        }
        "download to the relay" => {
            for url in step.list("URLS") {
                let content = mirror::content(url.strip_prefix(&mirror::url()).unwrap());
                host.relayed.insert(sha256(&content), content);
            }
        }
        "fetch files from the relay" => {
            let relay = if step.flag("FOLDER") {
                host
            } else {
                model.find(step.text("ADDRESS")).expect("the relay")
            };
            let held = relay.relayed.clone();
            for (file, sum) in step.list("FILES").iter().zip(step.list("SUMS")) {
                let content = held.get(sum).expect("a file of the relay").clone();
                model.host(name).incoming.insert(file.clone(), content);
            }
        }
        _ => panic!("the step is unknown"),
    }
    Reply::done()
}
