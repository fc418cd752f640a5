//! Limited logins. Each is a ServiceAccount with a RoleBinding, because unlike a certificate that can be revoked.

use crate::config::{Login, LoginRole, Secret};
use crate::failure::{Context, Failure, Result};
use crate::kube::{Api, array, objects, text};
use crate::report;
use serde_json::{Value, json};
use std::time::Duration;

/// The accounts live apart from the namespaces that they work in. There, a login could make itself a new token.
pub const ACCOUNTS: &str = "k8s-cluster-logins";
/// A login's RoleBinding has this before the login's name.
pub const BINDING_PREFIX: &str = "k8s-cluster-login-";
/// The API server issues no token for less.
pub const SHORTEST_LIFETIME: Duration = Duration::from_secs(600);
const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

pub struct Issued {
    pub token: Secret,
    pub expires: String,
}

/// Gives the login this role, and returns a new token for it. A dry run gets `None`.
pub fn grant(
    api: &Api,
    login: &Login,
    role: &LoginRole,
    lifetime: Duration,
) -> Result<Option<Issued>> {
    let namespace = &*login.namespace;
    let mut wanted = Vec::new();
    let found = api.get(&["namespace", namespace, "--ignore-not-found"])?;
    if found.is_null() {
        // Without this, whoever may start a pod may start one that is root on its node.
        let metadata = json!({"name": namespace, "labels": {POD_SECURITY: "baseline"}});
        wanted.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    } else if &**role != "view" {
        require_a_level(&found)?;
    }

    // A binding's role cannot be changed.
    let old = find_binding(api, login)?;
    if !old.is_null() && old["roleRef"]["name"] != **role {
        delete(
            api,
            "take its old role away",
            "rolebinding",
            &binding_name(login),
            namespace,
        )?;
    }
    let group = "rbac.authorization.k8s.io";
    wanted.extend([
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ACCOUNTS}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": login.id(), "namespace": ACCOUNTS}}),
        json!({
            "apiVersion": format!("{group}/v1"),
            "kind": "RoleBinding",
            "metadata": {"name": binding_name(login), "namespace": namespace},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": login.id(), "namespace": ACCOUNTS}],
        }),
    ]);
    let step_name = format!("give {} the role {role} in {namespace}", login.name);
    api.apply(&step_name, &objects::list(&wanted))?;
    issue_token(api, login, lifetime)
}

/// A namespace with no pod security level admits privileged pods. Only its admin's own label may allow a login that.
fn require_a_level(namespace: &Value) -> Result<()> {
    let name = text(&namespace["metadata"]["name"]);
    let risk = format!(
        "the namespace {name} admits privileged pods, through which this login could become root on a node"
    );
    match namespace["metadata"]["labels"][POD_SECURITY].as_str() {
        Some("baseline" | "restricted") => {}
        Some(_) => report::warn(None, &risk),
        None => {
            return Err(Failure::refused(format!("{risk}; nothing was changed")).hint(format!(
                "to forbid them, run: kubectl label namespace {name} {POD_SECURITY}=baseline; to allow them, give that label the value privileged"
            )));
        }
    }
    Ok(())
}

fn issue_token(api: &Api, login: &Login, lifetime: Duration) -> Result<Option<Issued>> {
    let duration = format!("--duration={}s", lifetime.as_secs());
    let arguments = [
        "create",
        "token",
        &login.id(),
        "-n",
        ACCOUNTS,
        &duration,
        "-o",
        "json",
    ];
    let answer = api
        .host
        .run(Api::change_step("issue a token", &arguments, ""))?;
    if api.host.is_dry_run() {
        return Ok(None);
    }
    let request: Value =
        serde_json::from_str(answer.text("output")).or_fail("kubectl gave no token")?;
    Ok(Some(Issued {
        token: Secret::new(&text(&request["status"]["token"])),
        // The API server may have been set up to shorten lifetimes.
        expires: text(&request["status"]["expirationTimestamp"]),
    }))
}

/// Every login, as `NAME.NAMESPACE`.
pub fn all(api: &Api) -> Result<Vec<String>> {
    let accounts = api.get_raw(&format!("/api/v1/namespaces/{ACCOUNTS}/serviceaccounts"))?;
    let names = array(&accounts["items"]).map(|account| text(&account["metadata"]["name"]));
    Ok(names.filter(|name| name != "default").collect())
}

/// Ends every token of the login. Its namespace stays, with all that is in it.
pub fn revoke(api: &Api, login: &Login) -> Result<()> {
    let id = login.id();
    let account = api.get(&["serviceaccount", &id, "-n", ACCOUNTS, "--ignore-not-found"])?;
    // After a slip of the keyboard, success would leave the real login working.
    if account.is_null() && find_binding(api, login)?.is_null() {
        let message = format!(
            "there is no login {} for the namespace {}",
            login.name, login.namespace
        );
        let hint = "`k8s-cluster status` lists the logins, as NAME.NAMESPACE";
        return Err(Failure::refused(message).hint(hint));
    }
    delete(
        api,
        "take its role away",
        "rolebinding",
        &binding_name(login),
        &login.namespace,
    )?;
    delete(api, "delete its account", "serviceaccount", &id, ACCOUNTS)
}

fn binding_name(login: &Login) -> String {
    format!("{BINDING_PREFIX}{}", login.name)
}

fn find_binding(api: &Api, login: &Login) -> Result<Value> {
    let name = binding_name(login);
    api.get(&[
        "rolebinding",
        &name,
        "-n",
        &login.namespace,
        "--ignore-not-found",
    ])
}

fn delete(api: &Api, step_name: &str, kind: &str, name: &str, namespace: &str) -> Result<()> {
    let arguments = ["delete", kind, name, "-n", namespace, "--ignore-not-found"];
    api.change(step_name, &arguments, "")
}
