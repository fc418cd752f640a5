//! What is installed into a running cluster: manifests, and Helm charts with their values.

use super::{ImageName, Url, checked_text, files, pattern, yaml};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

checked_text!(
    Namespace,
    r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$",
    "a namespace (a-z, 0-9 and -)"
);
checked_text!(
    ReleaseName,
    r"^[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?$",
    "a release's name (at most 53 of a-z, 0-9 and -)"
);

#[derive(Clone, Debug, PartialEq)]
pub enum Addon {
    Manifest(Source),
    Chart(Chart),
}

/// Where a file comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A file on this machine. A bundle stores it under `written`, the path as the user wrote it,
    /// because that is the same on every machine.
    Local {
        written: String,
        path: PathBuf,
    },
    Url(Url),
    /// A tagged release's file: its https URL without the scheme, which is also its path on a mirror.
    Published(String),
}

impl Source {
    pub fn new(text: &str, folder: &Path) -> Result<Source, String> {
        if text.is_empty() {
            return Err("it is empty; give a path or a URL".into());
        }
        if text.contains("://") {
            return Ok(Source::Url(text.parse()?));
        }
        Ok(Source::Local {
            written: text.into(),
            path: files::resolve(Path::new(text), folder),
        })
    }

    pub fn file_name(&self) -> String {
        match self {
            Source::Local { path, .. } => path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            other => other
                .to_string()
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .into(),
        }
    }
}

/// Leaves out any credentials, so that it is safe to show and to store.
impl Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Source::Local { written, .. } => out.write_str(written),
            Source::Url(url) => url.fmt(out),
            Source::Published(location) => out.write_str(location),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ChartSource {
    /// A folder, or a packaged chart.
    File(Source),
    Registry(ImageName),
    /// A chart in a Helm repository. With no version, a new release gets the newest, and keeps it.
    Repository {
        url: Url,
        name: String,
        version: Option<String>,
    },
}

impl ChartSource {
    pub fn new(
        text: &str,
        repo: Option<Url>,
        version: Option<&str>,
        folder: &Path,
    ) -> Result<Self, String> {
        match (text.strip_prefix("oci://"), repo, version) {
            (None, Some(url), _) if pattern!(r"^[\w.-]+$").is_match(text) => {
                Ok(ChartSource::Repository {
                    url,
                    name: text.into(),
                    version: version.map(Into::into),
                })
            }
            (_, Some(_), _) => Err("with a repo, give the chart's bare name, such as nginx".into()),
            (Some(name), None, _) => {
                // A tag cannot hold the + of a version.
                let tag = version
                    .map(|version| format!(":{}", version.replace('+', "_")))
                    .unwrap_or_default();
                let name: ImageName = format!("{name}{tag}").parse()?;
                if name.version == "latest" {
                    return Err("a chart in a registry needs a version".into());
                }
                Ok(ChartSource::Registry(name))
            }
            (None, None, Some(_)) => {
                Err("a version needs a repo, or a chart that starts with oci://".into())
            }
            (None, None, None) => Source::new(text, folder).map(ChartSource::File),
        }
    }

    /// The chart's name, guessed without fetching it and reduced to what a release name allows.
    pub fn short_name(&self) -> String {
        let name = match self {
            ChartSource::File(source) => source.file_name(),
            ChartSource::Registry(name) => name
                .repository
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .into(),
            ChartSource::Repository { name, .. } => name.clone(),
        };
        let name = pattern!(r"(-v?[0-9]+\.[0-9]+\.[0-9].*|\.tgz.*|\.tar\.gz.*)$")
            .replace(&name, "")
            .to_lowercase();
        let name: String = pattern!("[^a-z0-9]+")
            .replace_all(&name, "-")
            .chars()
            .take(48)
            .collect();
        name.trim_matches('-').into()
    }
}

impl Display for ChartSource {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ChartSource::File(source) => source.fmt(out),
            ChartSource::Registry(name) => write!(out, "oci://{name}"),
            ChartSource::Repository { url, name, version } => {
                let version = version
                    .as_ref()
                    .map(|version| format!(" {version}"))
                    .unwrap_or_default();
                write!(out, "{name}{version} of {url}")
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub source: ChartSource,
    pub release: ReleaseName,
    pub namespace: Namespace,
    /// YAML, which may hold secrets.
    pub values: String,
}

impl Chart {
    /// A release in the namespace `default`, with no values.
    pub fn new(source: ChartSource, release: ReleaseName) -> Chart {
        Chart {
            source,
            release,
            namespace: Namespace("default".into()),
            values: "{}".into(),
        }
    }

    /// Reads and checks a values file. Its text is returned unchanged, for Helm to parse.
    pub fn read_values(path: &Path) -> Result<String, String> {
        let text = files::read_text(path)?;
        let documents =
            yaml::documents(&text).map_err(|cause| format!("{}: {cause}", path.display()))?;
        if !documents.iter().all(|document| document.is_object()) {
            return Err(format!("{} must hold `key: value` pairs", path.display()));
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_chart_gives_its_name() {
        for (text, version) in [
            ("charts/My_Web/", None),
            ("my-web-1.2.3-rc.1.tgz", None),
            ("https://me:pw@charts.test/my-web.tgz", None),
            ("oci://charts.test:5000/all/my-web", Some("1.0.0+a")),
        ] {
            let source = ChartSource::new(text, None, version, Path::new("/")).unwrap();
            assert_eq!(source.short_name(), "my-web", "{text}");
            assert!(!source.to_string().contains("pw"));
        }
    }
}
