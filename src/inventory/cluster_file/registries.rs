//! The cluster file's `registries`: logins, CAs and plain HTTP.

use crate::config::yaml::{Mistake, Node};
use crate::config::{Registry, Secret, files, pattern};
use crate::inventory::values;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::path::Path;

pub fn read(map: &Node, folder: &Path) -> Result<Vec<Registry>, Mistake> {
    map.entries()?
        .into_iter()
        .map(|(host, details)| registry(&host, details, folder))
        .collect()
}

fn registry(host: &Node, details: &Node, folder: &Path) -> Result<Registry, Mistake> {
    details.allow_keys(&["user", "password", "password-file", "ca", "plain-http"])?;
    let file = |node: &Node| {
        files::read_text(&values::path(node, folder)?).map_err(|cause| node.place.mistake(cause))
    };
    let text = |node: &Node| node.text().map(str::to_owned);
    let first_line = |node: &Node| Ok(Secret::new(file(node)?.lines().next().unwrap_or_default()));
    let inline_password = details.field("password", |node| node.text().map(Secret::new))?;
    let file_password = details.field("password-file", first_line)?;
    let user = details.field("user", text)?;
    let login = match (user, inline_password, file_password) {
        (None, None, None) => None,
        (Some(user), Some(password), None) | (Some(user), None, Some(password))
            if !user.contains(':') && !password.reveal().is_empty() =>
        {
            let login = format!("{user}:{}", password.reveal());
            Some(Secret::new(&BASE64_STANDARD.encode(login)))
        }
        _ => {
            let cause = "a login needs a `user` with no colon, and one `password` or `password-file` that is not empty";
            return Err(host.place.mistake(cause));
        }
    };
    // Take only the certificates, in case the file holds the CA's key too.
    let certificates = |node: &Node| {
        let pem = file(node)?;
        let blocks =
            pattern!(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
                .find_iter(&pem);
        let certificates: Vec<&str> = blocks.map(|block| block.as_str()).collect();
        if certificates.is_empty() {
            return Err(node.place.mistake("that file holds no PEM certificate"));
        }
        Ok(certificates.join("\n"))
    };
    let registry = Registry {
        host: host.parse()?,
        login,
        authority: details.field("ca", certificates)?,
        plain_http: details
            .field("plain-http", Node::truth)?
            .unwrap_or_default(),
    };
    if registry.plain_http && registry.authority.is_some() {
        return Err(host
            .place
            .mistake("plain HTTP has no use for a `ca`; keep one of the two"));
    }
    Ok(registry)
}
