//! Kubeconfig files, and the credentials in the master's admin.conf.

mod entry;

pub use entry::without;

use super::cluster_id::ClusterId;
use super::text;
use crate::config::{Endpoint, HostAddress, Secret, yaml};
use crate::failure::{Context, Failure, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use ureq::http::Uri;

const SECTIONS: [&str; 3] = ["clusters", "users", "contexts"];

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The `cluster` and `user` of admin.conf, unchanged.
    cluster: Value,
    user: Value,
    /// Set for a login that is confined to one.
    namespace: Option<String>,
}

impl Credentials {
    pub fn parse(admin_conf: &str) -> Result<Credentials> {
        let config = yaml::documents(admin_conf)
            .or_fail("cannot read admin.conf")?
            .pop()
            .unwrap_or_default();
        let credentials = Credentials {
            cluster: config["clusters"][0]["cluster"].clone(),
            user: config["users"][0]["user"].clone(),
            namespace: None,
        };
        if !credentials.cluster["server"].is_string() || !credentials.user.is_object() {
            return Err(Failure::failed(
                "the master's /etc/kubernetes/admin.conf has no cluster or no user",
            )
            .hint("write it again there with: kubeadm init phase kubeconfig admin"));
        }
        Ok(credentials)
    }

    /// The cluster at `endpoint`, if the CA in the kubeconfig of its public cluster-info has the expected hash.
    pub fn discovered(
        kubeconfig: &str,
        endpoint: &HostAddress,
        expected: &str,
    ) -> Option<Credentials> {
        let authority = &yaml::documents(kubeconfig).ok()?.pop()?["clusters"][0]["cluster"]["certificate-authority-data"];
        let cluster = json!({"server": format!("https://{endpoint}"), "certificate-authority-data": authority});
        let found = Credentials {
            cluster,
            ..Default::default()
        };
        (ClusterId::of(&found.ca()).only_hash()? == expected).then_some(found)
    }

    /// A kubeconfig that logs in with a bootstrap token.
    pub fn with_token(&self, token: &str) -> Value {
        Credentials {
            cluster: self.cluster.clone(),
            user: json!({"token": token}),
            namespace: None,
        }
        .added_to(&json!({}), "bootstrap")
    }

    /// The same cluster, for a login that works in one namespace.
    pub fn limited(&self, token: &Secret, namespace: &str) -> Credentials {
        Credentials {
            cluster: self.cluster.clone(),
            user: json!({"token": token.reveal()}),
            namespace: Some(namespace.to_owned()),
        }
    }

    /// The API server's host and port.
    pub fn endpoint(&self) -> (String, u16) {
        let server = text(&self.cluster["server"]);
        let uri = server.parse::<Uri>().unwrap_or_default();
        let host = uri.host().unwrap_or(&server).trim_matches(['[', ']']);
        (host.to_owned(), uri.port_u16().unwrap_or(443))
    }

    pub fn server(&self) -> Option<Endpoint> {
        self.cluster["server"]
            .as_str()?
            .strip_prefix("https://")?
            .parse()
            .ok()
    }

    /// Whether they lead to a node's own balancer, and so work only on a node.
    pub fn are_for_balancers(&self) -> bool {
        self.server().is_some_and(|server| server.is_of_balancers())
    }

    /// The same credentials, for reaching the API server under another name.
    pub fn through(&self, host: &str) -> Credentials {
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host.to_owned()
        };
        self.at(&format!("https://{host}:{}", self.endpoint().1))
    }

    /// The same credentials, for reaching the API server at this URL.
    pub fn at(&self, server: &str) -> Credentials {
        let mut moved = self.clone();
        moved.cluster["server"] = server.into();
        // Every kubeadm certificate carries this name, whatever address leads to it.
        moved.cluster["tls-server-name"] = "kubernetes".into();
        moved
    }

    /// The cluster's CA certificate, as PEM.
    pub fn ca(&self) -> String {
        decode(&self.cluster["certificate-authority-data"])
    }

    /// The user's certificate, as PEM.
    pub fn certificate(&self) -> String {
        decode(&self.user["client-certificate-data"])
    }

    /// A kubeconfig without a user: all that a joining node needs to trust the cluster.
    pub fn discovery(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": self.cluster}]})
    }
}

fn decode(data: &Value) -> String {
    String::from_utf8_lossy(&BASE64_STANDARD.decode(text(data)).unwrap_or_default())
        .trim_end()
        .to_owned()
}

pub fn empty() -> Value {
    json!({"apiVersion": "v1", "kind": "Config"})
}

/// Parses a user's kubeconfig. An empty text is an empty kubeconfig.
pub fn parse(text: &str) -> std::result::Result<Value, String> {
    let mut documents = yaml::documents(text)?;
    let config = documents.pop().unwrap_or_else(empty);
    let is_list = |section: &&str| config[section].is_array() || config[section].is_null();
    if !documents.is_empty() || !config.is_object() || !SECTIONS.iter().all(is_list) {
        return Err("it is not a kubeconfig".into());
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn credentials(key: &str) -> Credentials {
        Credentials {
            cluster: json!({"server": "https://10.0.0.1:6443"}),
            user: json!({"client-key-data": key}),
            namespace: None,
        }
    }

    #[test]
    fn a_server_without_a_port_is_on_443() {
        let mut behind_a_proxy = credentials("k");
        behind_a_proxy.cluster["server"] = "https://api.test/".into();
        assert_eq!(behind_a_proxy.endpoint(), ("api.test".into(), 443));
    }

    #[test]
    fn another_address_keeps_the_port() {
        assert_eq!(
            credentials("k").through("fd00::1").endpoint(),
            ("fd00::1".into(), 6443)
        );
    }
}
