//! Small validated values: versions, ranges and endpoints.

use super::{HostAddress, Url, checked_text, pattern, serde_as_text};
use ipnet::Ipv4Net;
use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// The minor versions of Kubernetes that the version table has a row for.
pub const SUPPORTED_MINORS: RangeInclusive<u64> = 31..=37;

/// An exact release, with or without its `v`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub semver::Version);

impl Version {
    /// The first version in a program's `--version` output.
    pub fn find_in(text: &str) -> Option<Version> {
        pattern!(r"[0-9]+\.[0-9]+\.[0-9]+")
            .find(text)?
            .as_str()
            .parse()
            .ok()
    }

    pub fn at_least(&self, major: u64, minor: u64) -> bool {
        (self.0.major, self.0.minor) >= (major, minor)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix('v').unwrap_or(text);
        number
            .parse()
            .map(Version)
            .map_err(|_| format!("{text:?} is not a version such as 1.2.3"))
    }
}

impl Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A Kubernetes release, or a minor that stands for its newest patch.
#[derive(Clone, Debug, PartialEq)]
pub enum VersionRequest {
    Minor(u64),
    Exact(Version),
}

impl VersionRequest {
    pub fn minor(&self) -> u64 {
        match self {
            VersionRequest::Minor(minor) => *minor,
            VersionRequest::Exact(version) => version.0.minor,
        }
    }

    pub fn allows(&self, version: &Version) -> bool {
        match self {
            VersionRequest::Minor(minor) => *minor == version.0.minor,
            VersionRequest::Exact(exact) => exact == version,
        }
    }
}

impl FromStr for VersionRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let minor = text
            .strip_prefix('v')
            .unwrap_or(text)
            .strip_prefix("1.")
            .and_then(|n| n.parse().ok());
        match (minor, text.parse::<Version>()) {
            (Some(minor), _) => Ok(VersionRequest::Minor(minor)),
            (_, Ok(version)) if version.0.major == 1 => Ok(VersionRequest::Exact(version)),
            _ => Err(format!(
                "{text:?} is not a Kubernetes version such as 1.36 or 1.36.4"
            )),
        }
    }
}

impl Display for VersionRequest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            VersionRequest::Minor(minor) => write!(out, "1.{minor}"),
            VersionRequest::Exact(version) => version.fmt(out),
        }
    }
}

/// An IPv4 range, written with its first address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cidr(pub Ipv4Net);

impl Cidr {
    pub fn overlaps(&self, other: &Ipv4Net) -> bool {
        self.0.contains(&other.network()) || other.contains(&self.0.network())
    }

    /// In the range of Services, this is the address of the API server's own.
    pub fn first_host(&self) -> Ipv4Addr {
        self.0.hosts().next().expect("a range is never empty")
    }
}

impl FromStr for Cidr {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range: Ipv4Net = text
            .parse()
            .map_err(|_| format!("{text:?} is not an IPv4 range such as 10.244.0.0/16"))?;
        if range != range.trunc() {
            return Err(format!(
                "{text:?} does not start its range; write {}",
                range.trunc()
            ));
        }
        Ok(Cidr(range))
    }
}

impl Display for Cidr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

pub fn ipv4_address(text: &str) -> Result<Ipv4Addr, String> {
    text.parse()
        .map_err(|_| format!("{text:?} is not an IPv4 address such as 10.0.0.250"))
}

/// The address that keepalived moves between the masters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vip(pub Ipv4Addr);

impl FromStr for Vip {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        ipv4_address(text).map(Vip)
    }
}

impl Display for Vip {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// No other installer uses it, so it tells this tool's balancers from an owner's.
pub const BALANCER_PORT: u16 = 7446;

/// The control-plane endpoint: the address at which all nodes reach the API servers.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(pub HostAddress);

impl Endpoint {
    /// Where each node's own balancer listens. scripts/remote/node/install/peers.sh has the same address.
    pub fn of_balancers() -> Endpoint {
        Endpoint::at(Ipv4Addr::LOCALHOST, BALANCER_PORT)
    }

    pub fn at(address: Ipv4Addr, port: u16) -> Endpoint {
        Endpoint(HostAddress {
            user: None,
            name: address.to_string(),
            port: Some(port),
        })
    }

    pub fn is_of_balancers(&self) -> bool {
        *self == Endpoint::of_balancers()
    }

    pub fn is_at(&self, address: Ipv4Addr) -> bool {
        self.0.name == address.to_string()
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<HostAddress>() {
            Ok(address) if address.user.is_none() => Ok(Endpoint(HostAddress {
                port: address.port.or(Some(6443)),
                ..address
            })),
            _ => Err(format!("{text:?} is not a HOST:PORT such as api.lab:6443")),
        }
    }
}

impl Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A value that can be switched off with the word `none`, which is not the same as leaving it out.
#[derive(Clone, Debug, PartialEq)]
pub struct Optional<T>(pub Option<T>);

impl<T: FromStr<Err = String>> FromStr for Optional<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Optional(if text == "none" {
            None
        } else {
            Some(text.parse()?)
        }))
    }
}

impl<T: Display> Display for Optional<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(out),
            None => out.write_str("none"),
        }
    }
}

checked_text!(
    Interface,
    r"^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,14}$",
    "a network interface's name, such as eth1"
);

serde_as_text!(
    Version,
    VersionRequest,
    Cidr,
    Endpoint,
    Optional<Endpoint>,
    Optional<Vip>,
    Optional<Version>,
    Optional<Url>
);
