//! The one source of every file that a run needs: a bundle if there is one, and else the network.

use super::bundle::{Bundle, Part};
use super::checksum::{find_checksum, sha256_of};
use super::components::Release;
use super::http::{self, Client};
use super::store::{self, CachedFile};
use crate::config::{Config, Registry, Settings, Source, Url, Version, files};
use crate::failure::{Context, Failure, Result};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Cache {
    pub bundle: Option<&'static Bundle>,
    pub(super) client: Client,
    pub(super) proxy: Option<ureq::Proxy>,
    pub(super) registry_mirror: Option<Url>,
    pub(super) registries: Vec<Registry>,
    mirror: Option<Url>,
    /// Every file handed out so far, by its name in a bundle. `bundle` packs these.
    served: Arc<Mutex<BTreeMap<String, Part>>>,
}

impl Cache {
    pub fn new(config: &Config, settings: &Settings) -> Result<Cache> {
        let mirror = settings.mirror.clone().and_then(|url| url.0);
        let registry_mirror = settings.registry_mirror.clone().and_then(|url| url.0);
        let proxy = http::proxy(settings)?;
        Ok(Cache {
            bundle: Bundle::of_run(&config.options)?,
            client: Client::new(proxy.as_ref(), None, config.options.timeout),
            registries: config.registries.clone().unwrap_or_default(),
            served: Arc::default(),
            proxy,
            registry_mirror,
            mirror,
        })
    }

    pub(super) fn without_bundle(&self) -> Cache {
        Cache {
            bundle: None,
            ..self.clone()
        }
    }

    /// Where a download is cached. Each mirror has its own folder, so that its files are never
    /// taken for upstream's or for another mirror's.
    fn path(&self, location: &str) -> PathBuf {
        let mirror = self
            .mirror
            .as_ref()
            .map(|url| format!("mirror-{}", &sha256_of(&url.reveal())[..12]));
        store::folder()
            .join(mirror.as_deref().unwrap_or("upstream"))
            .join(location)
    }

    pub fn url(&self, location: &str) -> String {
        self.mirror.as_ref().map_or_else(
            || format!("https://{location}"),
            |mirror| format!("{}/{location}", mirror.reveal()),
        )
    }

    pub fn newest_patch(&self, minor: u64) -> Result<Version> {
        let url = self.url(&format!("dl.k8s.io/release/stable-1.{minor}.txt"));
        let version = self.client.text(&url)?.trim().parse::<Version>().ok();
        version
            .filter(|version| (version.0.major, version.0.minor) == (1, minor))
            .ok_or_else(|| Failure::failed(format!("{url} names no 1.{minor} release")))
    }

    /// A component's release file, checked against its published SHA-256.
    pub fn release(&self, release: &Release) -> Result<CachedFile> {
        let location = release.location();
        let name = release.file_name();
        self.file(&location, &name, || {
            store::keep(self.path(&location), |partial| {
                let published = self.published_sum(release)?;
                let url = self.url(&location);
                let label = format!("{} {}", release.component.name(), release.version);
                store::require(
                    &published,
                    self.client
                        .get(&url, |body| http::save(body, &label, partial))?,
                    &url,
                )
            })
        })
    }

    /// Whether hosts could download the releases themselves, with no password of this machine's.
    pub fn has_public_source(&self) -> bool {
        self.bundle.is_none() && !self.mirror.as_ref().is_some_and(Url::has_credentials)
    }

    pub fn has(&self, release: &Release) -> bool {
        self.path(&release.location()).exists()
    }

    /// A release file's SHA-256, without downloading the file.
    pub fn release_sum(&self, release: &Release) -> Result<String> {
        if self.has(release) {
            return Ok(self.release(release)?.sha256);
        }
        self.published_sum(release)
    }

    fn published_sum(&self, release: &Release) -> Result<String> {
        let name = release.file_name();
        let url = self.url(&release.checksum_location());
        find_checksum(&self.client.text(&url)?, &name)
            .ok_or_else(|| Failure::failed(format!("{url} holds no SHA-256 for {name}")))
    }

    /// Downloads a tagged release's file for which upstream publishes no checksum.
    /// `looks_right` keeps an error page out of the cache.
    pub(super) fn published(
        &self,
        location: &str,
        looks_right: fn(&[u8]) -> bool,
    ) -> Result<CachedFile> {
        store::keep(self.path(location), |partial| {
            let url = self.url(location);
            let bytes = self.client.bytes(&url)?;
            if !looks_right(&bytes) {
                return Err(
                    Failure::failed(format!("{url} does not have the expected content"))
                        .hint("check the mirror or proxy that served it"),
                );
            }
            store::write(partial, &bytes[..]).or_fail(format!("cannot write {}", partial.display()))
        })
    }

    /// A manifest's text. A local file wins over the bundle's copy of it. The user's own URL is
    /// fetched as written, and is never cached.
    pub fn manifest(&self, source: &Source) -> Result<String> {
        let name = source.to_string();
        let text = match (source, self.bundle) {
            (Source::Local { path, .. }, bundle) if path.exists() || bundle.is_none() => {
                files::read_long_text(path).map_err(Failure::usage)?
            }
            (Source::Url(url), None) => self.client.text(&url.reveal())?,
            (Source::Published(location), None) => {
                let file = self.published(location, |bytes| {
                    bytes.windows(5).any(|word| word == b"kind:")
                })?;
                String::from_utf8_lossy(&file.read()?).into_owned()
            }
            (_, bundle) => bundle.expect("the other cases are above").text(&name)?,
        };
        self.note(&name, Part::Text(text.clone()));
        Ok(text)
    }

    /// The bundle's file of this name, or else what `fetch` brings.
    pub(super) fn file(
        &self,
        name: &str,
        file_name: &str,
        fetch: impl FnOnce() -> Result<CachedFile>,
    ) -> Result<CachedFile> {
        let file = self
            .bundle
            .map_or_else(fetch, |bundle| bundle.file(name, file_name))?;
        self.note(name, Part::File(file.clone()));
        Ok(file)
    }

    fn note(&self, name: &str, part: Part) {
        self.served.lock().unwrap().insert(name.to_owned(), part);
    }

    pub fn served(&self) -> BTreeMap<String, Part> {
        self.served.lock().unwrap().clone()
    }
}
