//! Bootstrap tokens. They are made here and sent on stdin, so no command line ever holds one.

use super::Api;
use crate::failure::Result;
use crate::process::random_text;
use crate::remote::{Step, script};
use serde_json::json;
use std::time::{Duration, SystemTime};

#[derive(Clone)]
pub struct Token {
    pub id: String,
    secret: String,
}

impl Token {
    pub fn random() -> Token {
        Token {
            id: random_text(6),
            secret: random_text(16),
        }
    }

    pub fn reveal(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    /// Makes the token valid until `expiry`, or until the master's session ends if that is sooner.
    pub fn lend(&self, api: &Api, expiry: SystemTime) -> Result<()> {
        api.host
            .run(
                step("create a join token")
                    .text("TOKEN_ID", &self.id)
                    .text("SECRET", self.secret(expiry)),
            )
            .map(drop)
    }

    /// Makes the token valid until `expiry`, whatever becomes of this run.
    pub fn give(&self, api: &Api, expiry: SystemTime) -> Result<()> {
        api.apply("create a join token", &self.secret(expiry).to_string())
    }

    fn secret(&self, expiry: SystemTime) -> serde_json::Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "bootstrap.kubernetes.io/token",
            "metadata": {"name": format!("bootstrap-token-{}", self.id), "namespace": "kube-system"},
            "stringData": {
                "description": "made by k8s-cluster",
                "token-id": self.id,
                "token-secret": self.secret,
                "expiration": humantime::format_rfc3339_seconds(expiry).to_string(),
                "usage-bootstrap-authentication": "true",
                "usage-bootstrap-signing": "true",
                "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
            },
        })
    }

    /// Deletes this token, and any other that the master's session has lent.
    pub fn revoke(&self, api: &Api) -> Result<()> {
        api.host
            .run(
                step("delete the join token")
                    .text("TOKEN_ID", &self.id)
                    .text("SECRET", ""),
            )
            .map(drop)
    }
}

/// How long a run's token outlives a master that lost power before it could be deleted.
pub const LIFETIME: Duration = Duration::from_secs(15 * 60);

fn step(name: &str) -> Step {
    Step::changes(name, script!("kube/token")).housekeeping()
}
