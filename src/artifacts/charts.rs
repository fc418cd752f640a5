//! Every kind of chart as one archive on this machine, so that Helm on the master needs no network and no login.

use super::checksum::sha256_of;
use super::store::{self, CachedFile};
use super::{Cache, registry};
use crate::config::{ChartSource, Source, Url, Version, did_you_mean, yaml};
use crate::failure::{Context, Failure, Result};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::Deserialize;
use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

pub const FILE_NAME: &str = "chart.tgz";

pub fn fetch(cache: &Cache, source: &ChartSource) -> Result<CachedFile> {
    // A local chart wins over the bundle's copy of it.
    let is_here = matches!(source, ChartSource::File(Source::Local { path, .. }) if path.exists());
    let cache = &if is_here {
        cache.without_bundle()
    } else {
        cache.clone()
    };
    cache.file(&source.to_string(), FILE_NAME, || {
        let bytes = match source {
            ChartSource::File(Source::Local { path, .. }) => local(path)?,
            ChartSource::File(Source::Url(url)) => cache.client.bytes(&url.reveal())?,
            ChartSource::File(Source::Published(location)) => {
                cache.published(location, is_gzip)?.read()?
            }
            ChartSource::Registry(name) => registry::chart(cache, name)?.read()?,
            ChartSource::Repository { url, name, version } => {
                from_repository(cache, url, name, version.as_deref())?
            }
        };
        if !is_gzip(&bytes) {
            return Err(Failure::usage(format!("{source} is not a chart"))
                .hint("name a chart's folder, or its .tgz"));
        }
        let path = store::folder()
            .join("charts")
            .join(sha256_of(&bytes))
            .join(FILE_NAME);
        store::keep(path, |partial| {
            store::write(partial, &bytes[..]).or_fail("cannot write to the cache")
        })
    })
}

/// The version in the chart's own Chart.yaml.
pub fn version_of(chart: &CachedFile) -> Option<String> {
    let mut archive = tar::Archive::new(GzDecoder::new(fs::File::open(&chart.path).ok()?));
    let is_description = |path: &Path| path.ends_with("Chart.yaml") && path.iter().count() == 2;
    let mut entries = archive.entries().ok()?.map_while(io::Result::ok);
    let entry = entries.find(|entry| entry.path().is_ok_and(|path| is_description(&path)))?;
    let description: Entry = yaml::typed(&io::read_to_string(entry).ok()?).ok()?;
    Some(description.version)
}

fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

fn local(path: &Path) -> Result<Vec<u8>> {
    let read = if !path.is_dir() {
        fs::read(path)
    } else if path.join("Chart.yaml").exists() {
        pack(path)
    } else {
        Err(io::Error::other("it has no Chart.yaml"))
    };
    let hint =
        "name a folder, a .tgz, a URL or oci://NAME; a repository's chart needs its repo URL";
    read.or_usage(format!("cannot read the chart {}", path.display()))
        .map_err(|failure| failure.hint(hint))
}

/// Packs a chart's folder. The same files always give the same bytes, so that a second run can
/// tell that nothing has changed.
fn pack(folder: &Path) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .follow_links(true)
        .add_custom_ignore_filename(".helmignore")
        .sort_by_file_path(Path::cmp);
    for entry in walk
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
    {
        let path = entry.map_err(io::Error::other)?.into_path();
        if path.is_file() {
            let content = fs::read(&path)?;
            let name = Path::new("chart")
                .join(path.strip_prefix(folder).expect("the walk stays below it"));
            store::append(&mut archive, name, content.len() as u64, &content[..])?;
        }
    }
    archive.into_inner()?.finish()
}

#[derive(Deserialize)]
struct Index {
    entries: HashMap<String, Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    version: String,
    #[serde(default)]
    urls: Vec<String>,
    digest: Option<String>,
}

fn from_repository(
    cache: &Cache,
    repository: &Url,
    name: &str,
    version: Option<&str>,
) -> Result<Vec<u8>> {
    let index: Index = yaml::typed(
        &cache
            .client
            .text(&format!("{}/index.yaml", repository.reveal()))?,
    )
    .or_usage(format!("{repository} is not a chart repository"))?;
    let entries = index.entries.get(name).into_iter().flatten();
    let entry = match version {
        Some(version) => entries
            .clone()
            .find(|entry| entry.version.trim_start_matches('v') == version.trim_start_matches('v')),
        // Take the newest stable version. If all are pre-releases, take the first listed.
        None => entries.clone().rev().max_by_key(|entry| {
            entry
                .version
                .parse::<Version>()
                .ok()
                .filter(|version| version.0.pre.is_empty())
        }),
    };
    let Some((entry, url)) = entry.and_then(|entry| Some((entry, entry.urls.first()?))) else {
        let versions: Vec<&str> = entries
            .take(5)
            .map(|entry| entry.version.as_str())
            .collect();
        let versions = versions.join(", ");
        let hint = if versions.is_empty() {
            let names = index.entries.keys().map(String::as_str);
            format!("check its name{}", did_you_mean(name, names))
        } else {
            format!("choose a version such as {versions}")
        };
        return Err(Failure::usage(
            format!(
                "{repository} has no chart {name} {}",
                version.unwrap_or_default()
            )
            .trim_end(),
        )
        .hint(hint));
    };
    let bytes = match url.strip_prefix("oci://") {
        Some(name) => {
            registry::chart(cache, &name.parse().or_fail("the repository's index")?)?.read()?
        }
        None => cache.client.bytes(&resolve(repository, url))?,
    };
    if let Some(published) = &entry.digest
        && !published.is_empty()
        && !url.starts_with("oci:")
    {
        store::require(
            published.trim_start_matches("sha256:"),
            sha256_of(&bytes),
            url,
        )?;
    }
    Ok(bytes)
}

/// Makes a link in a repository's index absolute. Only links to the repository get its credentials.
fn resolve(repository: &Url, link: &str) -> String {
    let whole = repository.reveal();
    match link
        .strip_prefix(&repository.to_string())
        .filter(|rest| rest.starts_with('/'))
    {
        Some(rest) => whole + rest,
        None if link.contains("://") => link.to_owned(),
        None if link.starts_with('/') => format!("{}{link}", repository.reveal_origin()),
        None => format!("{whole}/{link}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_resolved_and_the_login_stays_with_its_repository() {
        let link = |text| resolve(&"https://me:pw@a.test/charts".parse().unwrap(), text);
        assert_eq!(link("x.tgz"), "https://me:pw@a.test/charts/x.tgz");
        assert_eq!(link("/files/x.tgz"), "https://me:pw@a.test/files/x.tgz");
        assert_eq!(
            link("https://a.test/charts/x.tgz"),
            "https://me:pw@a.test/charts/x.tgz"
        );
        assert_eq!(link("https://b.test/x.tgz"), "https://b.test/x.tgz");
    }

    #[test]
    fn a_charts_version_is_not_that_of_a_chart_inside_it() {
        let folder = tempfile::tempdir().unwrap();
        let inner = folder.path().join("A/inner");
        fs::create_dir_all(&inner).unwrap();
        fs::write(inner.join("Chart.yaml"), "version: 9.0.0").unwrap();
        fs::write(folder.path().join("Chart.yaml"), "name: a\nversion: 1.2.3").unwrap();
        let path = folder.path().join(FILE_NAME);
        fs::write(&path, pack(folder.path()).unwrap()).unwrap();
        let sha256 = String::new();
        assert_eq!(version_of(&CachedFile { path, sha256 }).unwrap(), "1.2.3");
    }

    #[test]
    fn a_folder_is_packed_by_its_content_alone() {
        let packed = |extra: &str| {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in [
                ("Chart.yaml", "name: a"),
                (".helmignore", "*.swp"),
                (extra, "x"),
            ] {
                fs::write(folder.path().join(name), text).unwrap();
            }
            pack(folder.path()).unwrap()
        };
        assert_eq!(packed("a.swp"), packed("b.swp"));
        assert_ne!(packed("a.swp"), packed("values.yaml"));
    }
}
