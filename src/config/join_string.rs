//! The join string: all that a worker needs to join a cluster whose master it cannot log in to.

use super::{Cidr, Cni, Endpoint, HostAddress, Version, checked_text};
use std::collections::HashMap;
use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::str::FromStr;
use std::time::SystemTime;

const PREFIX: &str = "k8s-cluster-join-1";
/// Adds `masters`. A release that knows only the first format would join without a balancer.
const PREFIX_WITH_MASTERS: &str = "k8s-cluster-join-2";

checked_text!(CaHash, r"^sha256:[0-9a-f]{64}$", "a CA hash");
checked_text!(
    ImageRepository,
    r"^[A-Za-z0-9][A-Za-z0-9_.:/-]*$",
    "an image repository"
);

#[derive(Clone, PartialEq)]
pub struct JoinString {
    pub endpoint: HostAddress,
    /// Set if each node has a balancer, which starts with these. `endpoint` is then one of them.
    pub masters: Vec<Ipv4Addr>,
    /// `ID.SECRET`.
    pub token: String,
    pub ca_hash: CaHash,
    pub version: Version,
    pub expires: SystemTime,
    /// Never a manifest's path, which means nothing on a worker.
    pub cni: Cni,
    pub pod_cidr: Cidr,
    pub service_cidr: Cidr,
    pub images: ImageRepository,
    /// Whether the cluster's kubelets run on cgroup v1. Left out of the text unless it is so.
    pub allows_cgroup_v1: bool,
}

impl JoinString {
    /// Where a node's kubelet finds the API servers.
    pub fn server(&self) -> Endpoint {
        if self.masters.is_empty() {
            return Endpoint(self.endpoint.clone());
        }
        Endpoint::of_balancers()
    }
}

/// One word, which needs no quoting in a shell or in YAML.
impl Display for JoinString {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let JoinString {
            endpoint,
            token,
            ca_hash,
            version,
            cni,
            pod_cidr,
            service_cidr,
            images,
            ..
        } = self;
        let expires = humantime::format_rfc3339_seconds(self.expires);
        if self.masters.is_empty() {
            out.write_str(PREFIX)?;
        } else {
            let masters = Vec::from_iter(self.masters.iter().map(Ipv4Addr::to_string));
            write!(out, "{PREFIX_WITH_MASTERS},masters={}", masters.join("+"))?;
        }
        write!(
            out,
            ",endpoint={endpoint},token={token},ca={ca_hash},version={version},cni={cni},"
        )?;
        if self.allows_cgroup_v1 {
            out.write_str("cgroup-v1=allowed,")?;
        }
        write!(
            out,
            "pod-cidr={pod_cidr},service-cidr={service_cidr},images={images},expires={expires}"
        )
    }
}

impl FromStr for JoinString {
    type Err = String;

    /// Errors name the field and never its value: the whole string is a secret.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.trim().split(',');
        let prefix = parts.next().unwrap_or_default();
        if ![PREFIX, PREFIX_WITH_MASTERS].contains(&prefix) {
            return Err(format!(
                "it does not start with {PREFIX} or {PREFIX_WITH_MASTERS}"
            ));
        }
        let fields: HashMap<&str, &str> = parts.filter_map(|part| part.split_once('=')).collect();
        fn field<T: FromStr>(fields: &HashMap<&str, &str>, name: &str) -> Result<T, String> {
            fields
                .get(name)
                .and_then(|value| value.parse().ok())
                .ok_or_else(|| format!("its `{name}` is missing or damaged"))
        }
        let token: String = field(&fields, "token")?;
        if !super::pattern!(r"^[a-z0-9]{6}\.[a-z0-9]{16}$").is_match(&token) {
            return Err("its `token` is damaged".into());
        }
        let mut masters = Vec::new();
        if prefix == PREFIX_WITH_MASTERS {
            for address in field::<String>(&fields, "masters")?.split('+') {
                masters.push(address.parse().map_err(|_| "its `masters` is damaged")?);
            }
        }
        Ok(JoinString {
            masters,
            endpoint: field(&fields, "endpoint")?,
            token,
            ca_hash: field(&fields, "ca")?,
            version: field(&fields, "version")?,
            cni: field(&fields, "cni")?,
            pod_cidr: field(&fields, "pod-cidr")?,
            service_cidr: field(&fields, "service-cidr")?,
            images: field(&fields, "images")?,
            allows_cgroup_v1: fields.get("cgroup-v1") == Some(&"allowed"),
            expires: field::<humantime::Timestamp>(&fields, "expires")?.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> String {
        format!(
            "k8s-cluster-join-1,endpoint=10.0.0.1:6443,token=abcdef.0123456789abcdef,ca=sha256:{},version=1.34.3,cni=bridge,\
             pod-cidr=10.244.0.0/16,service-cidr=10.96.0.0/12,images=registry.k8s.io,expires=2026-01-01T00:00:00Z",
            "0".repeat(64)
        )
    }

    #[test]
    fn format_1_reads_and_writes_the_same() {
        assert_eq!(
            format!("{}\r\n", sample())
                .parse::<JoinString>()
                .unwrap()
                .to_string(),
            sample()
        );
    }

    #[test]
    fn a_string_cut_anywhere_is_refused_without_showing_the_token() {
        let whole = sample();
        for length in 0..whole.len() - 1 {
            let reason = whole[..length]
                .parse::<JoinString>()
                .err()
                .unwrap_or_else(|| panic!("{length} bytes were accepted"));
            assert!(!reason.contains("abcdef"));
        }
    }
}
