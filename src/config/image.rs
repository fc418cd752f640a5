//! Images, and the registries that hold them.

use super::{Secret, checked_text, pattern, serde_as_text};
use std::fmt::{self, Display};
use std::str::FromStr;

/// An image's whole name, as the kubelet asks containerd for it: a digest replaces the tag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageName {
    pub registry: String,
    pub repository: String,
    /// A tag, or `sha256:...`.
    pub version: String,
}

impl ImageName {
    pub fn digest(&self) -> Option<&str> {
        self.version.contains(':').then_some(&self.version)
    }
}

impl FromStr for ImageName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Not oci-spec's parser: its pattern takes longer to compile than a whole `status` takes to run.
        let grammar = pattern!(
            r"(?x-u)^
            (?<name>
                (?: [[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])? (?:\.[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?)* (?::\d+)? /)?
                [a-z0-9]+ (?: (?:[._/]|__|-+) [a-z0-9]+)*
            )
            (?: : (?<tag> \w[\w.-]{0,127}))?
            (?: @ (?<digest> sha256:[[:xdigit:]]{64} | sha384:[[:xdigit:]]{96} | sha512:[[:xdigit:]]{128}))?
            $"
        );
        let Some(parts) = grammar.captures(text) else {
            return Err(format!(
                "{text:?} is not an image such as nginx:1.29; write [REGISTRY/]name[:TAG][@sha256:DIGEST], with the name in lower case"
            ));
        };
        let (registry, repository) = match parts["name"].split_once('/') {
            Some(("index.docker.io", rest)) => ("docker.io", rest),
            Some((first, rest)) if first.contains(['.', ':']) || first == "localhost" => {
                (first, rest)
            }
            _ => ("docker.io", &parts["name"]),
        };
        let mut repository = repository.to_owned();
        if registry == "docker.io" && !repository.contains('/') {
            repository.insert_str(0, "library/");
        }
        if repository.len() > 255 {
            return Err(format!(
                "{text:?} is not an image: its name is longer than 255 characters"
            ));
        }
        let version = parts.name("digest").or(parts.name("tag"));
        Ok(ImageName {
            registry: registry.into(),
            repository,
            version: version.map_or("latest", |found| found.as_str()).into(),
        })
    }
}

impl Display for ImageName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.digest().is_some() { '@' } else { ':' };
        write!(
            out,
            "{}/{}{separator}{}",
            self.registry, self.repository, self.version
        )
    }
}

serde_as_text!(ImageName);

checked_text!(
    RegistryHost,
    r"^[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]{1,5})?$",
    "a registry as its images name it, such as registry.lab:5000, with no scheme or path"
);

#[derive(Clone, Debug, PartialEq)]
pub struct Registry {
    pub host: RegistryHost,
    /// `user:password` in base64.
    pub login: Option<Secret>,
    /// The certificates of a private CA, as PEM.
    pub authority: Option<String>,
    pub plain_http: bool,
}

impl Registry {
    /// The server behind a registry's name. Only for Docker Hub do the two differ.
    pub fn server(name: &str) -> &str {
        if name == "docker.io" {
            "registry-1.docker.io"
        } else {
            name
        }
    }

    /// Whether it has its own CA or uses plain HTTP. Such a registry is never reached through a mirror.
    pub fn has_own_way(&self) -> bool {
        self.plain_http || self.authority.is_some()
    }

    pub fn url(&self) -> String {
        format!(
            "{}://{}",
            if self.plain_http { "http" } else { "https" },
            Self::server(&self.host)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_completed_as_containerd_does() {
        let whole = |text: &str| text.parse::<ImageName>().map(|name| name.to_string());
        let digest = format!("sha256:{}", "a".repeat(64));
        assert_eq!(
            whole("busybox").unwrap(),
            "docker.io/library/busybox:latest"
        );
        assert_eq!(whole("lab:5000/a/b:1").unwrap(), "lab:5000/a/b:1");
        assert_eq!(
            whole(&format!("quay.io/a:v1@{digest}")).unwrap(),
            format!("quay.io/a@{digest}")
        );
        assert!(whole("--all").is_err() && whole("a b").is_err());
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(2000))]

        #[test]
        fn names_are_read_as_oci_spec_reads_them(
            text in r"((index\.)?docker\.io/|localhost/|[aZ1][a.-]?[aZ]?(:5)?/)?a([._/Z-]{0,2}[a1]){0,3}(a{246,256})?(:[vZ_.-]{0,2}(a{126})?)?(@sha(256|384|512|1):(a{63,64}|F{96}|1{128}))?"
        ) {
            let theirs = text.parse::<oci_spec::distribution::Reference>().ok();
            let theirs = theirs.map(|name| ImageName {
                registry: name.registry().into(),
                repository: name.repository().into(),
                version: name.digest().or(name.tag()).unwrap().into(),
            });
            proptest::prop_assert_eq!(text.parse().ok(), theirs);
        }
    }
}
