//! Reading images and charts from a registry. The OCI client crates need an async runtime, and pulling is two GETs.

use super::checksum::sha256_of;
use super::http::{self, Call, Client, Fault, Reply};
use super::oci::{Descriptor, Digest};
use super::store::{self, CachedFile};
use super::{Architecture, Cache};
use crate::config::{ImageName, Registry};
use crate::failure::{Context, Failure, Result};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::io;

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const DOCKER_TYPES: &str = "application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

/// An image's manifest, or an index of them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    media_type: Option<String>,
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
}

pub struct Pulled {
    /// The manifest or index as published, so that the image keeps its digest even when only some
    /// of its architectures are pulled.
    pub root: Descriptor,
    /// Each architecture's blobs, starting with the root.
    pub blobs: BTreeMap<Architecture, Vec<CachedFile>>,
}

pub fn image(cache: &Cache, name: &ImageName, architectures: &[Architecture]) -> Result<Pulled> {
    from_first_server(cache, name, |repository| {
        let (root, file, document) = repository.document(&name.version)?;
        let mut blobs = BTreeMap::new();
        for &architecture in architectures {
            let is_for = |platform: &Value| {
                platform["os"] == "linux" && platform["architecture"] == architecture.name()
            };
            let lacking = || {
                Failure::failed(format!("it has no build for linux/{architecture}"))
                    .hint("use another image, or another --arch")
            };
            let mut files = vec![file.clone()];
            let inner;
            let manifest = match &document.manifests {
                Some(entries) => {
                    let entry = entries
                        .iter()
                        .find(|entry| is_for(&entry.platform))
                        .ok_or_else(lacking)?;
                    inner = repository.document(&entry.digest)?;
                    files.push(inner.1.clone());
                    &inner.2
                }
                None => &document,
            };
            let config = manifest
                .config
                .as_ref()
                .ok_or_else(|| Failure::failed("it is not an OCI or Docker v2 image"))?;
            let config = repository.blob(config)?;
            let described = config.read()?;
            if document.manifests.is_none()
                && !is_for(&serde_json::from_slice(&described).unwrap_or_default())
            {
                return Err(lacking());
            }
            files.push(config);
            for layer in &manifest.layers {
                files.push(repository.blob(layer)?);
            }
            blobs.insert(architecture, files);
        }
        Ok(Pulled { root, blobs })
    })
}

pub(super) fn chart(cache: &Cache, name: &ImageName) -> Result<CachedFile> {
    from_first_server(cache, name, |repository| {
        let layers = repository.document(&name.version)?.2.layers;
        repository.blob(
            layers
                .iter()
                .find(|layer| layer.media_type == CHART)
                .ok_or_else(|| Failure::failed("it is not a Helm chart"))?,
        )
    })
}

/// Tries any mirror, and then the registry itself, as containerd does on the hosts.
fn from_first_server<T>(
    cache: &Cache,
    name: &ImageName,
    pull: impl Fn(&mut Repository) -> Result<T>,
) -> Result<T> {
    let settings_of = |host: &str| {
        cache
            .registries
            .iter()
            .find(|registry| *registry.host == *host)
    };
    let own = settings_of(&name.registry);
    let own_url = own.map_or_else(
        || format!("https://{}", Registry::server(&name.registry)),
        Registry::url,
    );
    let mut servers = Vec::new();
    if let Some(mirror) = &cache.registry_mirror
        && !own.is_some_and(Registry::has_own_way)
    {
        servers.push((mirror.reveal(), settings_of(mirror.host()), true));
    }
    servers.push((own_url, own, false));
    let mut failures = Vec::new();
    for (url, settings, is_mirror) in servers {
        let client = Client::new(
            cache.proxy.as_ref(),
            settings.and_then(|registry| registry.authority.as_deref()),
            cache.client.patience,
        );
        let login = settings
            .and_then(|registry| registry.login.as_ref())
            .map(|login| format!("Basic {}", login.reveal()));
        let url = format!("{}/v2/{}", url.trim_end_matches("/v2"), name.repository);
        let mut repository = Repository {
            name,
            client,
            url,
            is_mirror,
            login,
            authorization: None,
            fault: None,
        };
        match pull(&mut repository) {
            Err(failure) if !failure.is_interruption() => {
                failures.push((repository.fault, failure))
            }
            done => return done,
        }
    }
    let hint = best_hint(&failures);
    let failure = Failure::failed(format!("cannot pull {name}"))
        .evidence(failures.into_iter().map(|(_, failure)| failure.message));
    Err(Failure { hint, ..failure })
}

/// Picks the advice for a pull that failed on every server.
fn best_hint(failures: &[(Option<Fault>, Failure)]) -> Option<String> {
    if failures
        .iter()
        .any(|(fault, _)| *fault == Some(Fault::Certificate))
    {
        return Some("give its CA under `registries` in the cluster file".into());
    }
    if let Some((_, limited)) = failures
        .iter()
        .find(|(fault, _)| *fault == Some(Fault::RateLimit))
    {
        return limited.hint.clone();
    }
    // A mirror's 404 for a private image says nothing useful, so prefer a server that gave a reason.
    match failures.iter().find(|(fault, _)| fault.is_none()) {
        Some((_, answered)) => answered.hint.clone(),
        None => Some(
            "check the name, this machine's network, and any --registry-mirror or `registries`"
                .into(),
        ),
    }
}

struct Repository<'a> {
    name: &'a ImageName,
    client: Client,
    url: String,
    is_mirror: bool,
    login: Option<String>,
    /// The Authorization header that answered the last challenge.
    authorization: Option<String>,
    /// Set if a download from this server failed.
    fault: Option<Fault>,
}

impl Repository<'_> {
    fn document(&mut self, version: &str) -> Result<(Descriptor, CachedFile, Document)> {
        let bytes = self.get(&format!("manifests/{version}"), http::whole)?;
        let sha256 = sha256_of(&bytes);
        if let Some(asked) = version.strip_prefix("sha256:") {
            store::require(asked, sha256.clone(), "its manifest")?;
        }
        let document: Document =
            serde_json::from_slice(&bytes).or_fail("its manifest cannot be read")?;
        let guess = if document.manifests.is_some() {
            INDEX
        } else {
            MANIFEST
        };
        let descriptor = Descriptor {
            media_type: document.media_type.clone().unwrap_or(guess.into()),
            digest: Digest::from_hex(&sha256),
            size: bytes.len() as u64,
            platform: Value::Null,
        };
        let path = store::folder().join("blobs").join(&sha256);
        let file = store::keep(path, |partial| {
            store::write(partial, &bytes[..]).or_fail("cannot write to the cache")
        })?;
        Ok((descriptor, file, document))
    }

    fn blob(&mut self, Descriptor { digest, .. }: &Descriptor) -> Result<CachedFile> {
        let label = format!("{} {}", self.name.repository, &digest.hex()[..12]);
        store::keep(
            store::folder().join("blobs").join(digest.hex()),
            |partial| {
                let received = self.get(&format!("blobs/{digest}"), |body| {
                    http::save(body, &label, partial)
                })?;
                store::require(digest.hex(), received, &label)
            },
        )
    }

    /// A token can run out between two layers, so any request may be challenged.
    fn get<T>(
        &mut self,
        path: &str,
        mut read: impl FnMut(&mut http::Download) -> io::Result<T>,
    ) -> Result<T> {
        for is_first in [true, false] {
            let prepare = |call: Call| {
                let mut call = call.header(
                    "Accept",
                    format!("{INDEX}, {MANIFEST}, {DOCKER_TYPES}, */*"),
                );
                if self.is_mirror {
                    call = call.query("ns", &self.name.registry);
                }
                authorize(call, &self.authorization)
            };
            match self
                .client
                .ask(&format!("{}/{path}", self.url), prepare, &mut read)?
            {
                Reply::Body(value) => return Ok(value),
                Reply::Challenge(challenge) if is_first => {
                    self.authorization = self.answer(&challenge)?
                }
                Reply::Challenge(_) => {}
                Reply::Failed(fault, failure) => {
                    self.fault = Some(fault);
                    return Err(failure);
                }
            }
        }
        let message = if self.login.is_some() {
            "refuses the login"
        } else {
            "needs a login, or does not exist"
        };
        Err(Failure::failed(format!("{} {message}", self.url))
            .hint("set `user` and `password-file` under `registries` in the cluster file"))
    }

    /// The Authorization header that answers a challenge: a bearer token, or else the login itself.
    fn answer(&mut self, header: &str) -> Result<Option<String>> {
        let challenges = http_auth::parse_challenges(header).unwrap_or_default();
        let Some(bearer) = challenges
            .iter()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(self.login.clone());
        };
        let given = |key: &str| {
            bearer
                .params
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = given("realm").unwrap_or_default();
        if self.login.is_some() && self.url.starts_with("https:") && !realm.starts_with("https:") {
            return Err(Failure::failed(format!(
                "it asks for the login to go to {realm}, without TLS"
            )));
        }
        let scope =
            given("scope").unwrap_or_else(|| format!("repository:{}:pull", self.name.repository));
        let prepare = |call: Call| {
            authorize(
                call.query("scope", &scope)
                    .query_pairs(given("service").map(|service| ("service", service))),
                &self.login,
            )
        };
        let bytes = match self.client.ask(&realm, prepare, http::whole)? {
            Reply::Body(bytes) => bytes,
            Reply::Challenge(_) => return Ok(None),
            Reply::Failed(fault, failure) => {
                self.fault = Some(fault);
                return Err(failure);
            }
        };
        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(reply["token"]
            .as_str()
            .or(reply["access_token"].as_str())
            .map(|token| format!("Bearer {token}")))
    }
}

fn authorize(call: Call, value: &Option<String>) -> Call {
    match value {
        Some(value) => call.header("Authorization", value),
        None => call,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hint_comes_from_the_most_telling_failure() {
        let download = |fault| (Some(fault), Failure::failed("no").hint("of a download"));
        let refusal = (None, Failure::failed("no").hint("log in"));
        let hint = |failures: &[_]| best_hint(failures).unwrap();
        assert!(hint(&[download(Fault::Transfer)]).starts_with("check the name"));
        assert_eq!(
            hint(&[download(Fault::Transfer), refusal.clone()]),
            "log in"
        );
        assert_eq!(
            hint(&[refusal.clone(), download(Fault::RateLimit)]),
            "of a download"
        );
        assert!(hint(&[refusal, download(Fault::Certificate)]).starts_with("give its CA"));
    }
}
