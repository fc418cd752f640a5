//! The add-ons that can be asked for by name.

use super::{Version, did_you_mean, ipv4_address, pattern, serde_as_text};
use ipnet::Ipv4Net;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::str::FromStr;

const NAMES: [&str; 4] = ["storage", "metrics", "load-balancer", "ingress"];
const EXAMPLE_RANGE: &str = "10.0.0.200-10.0.0.220";

/// The versions that the user has chosen, by the add-on's name.
pub type ChosenVersions = BTreeMap<String, Version>;

/// The add-ons that one source asks for, each as `NAME`, `NAME@VERSION` or `NAME@VERSION=RANGE`.
#[derive(Default)]
pub struct AddonRequests {
    pub addons: Vec<NamedAddon>,
    pub versions: Option<ChosenVersions>,
}

impl AddonRequests {
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let at_version = pattern!("@([^=]*)");
        let addon: NamedAddon = at_version.replace(text, "").parse()?;
        if let Some(found) = at_version.captures(text) {
            let version: Version = found[1].parse()?;
            let versions = self.versions.get_or_insert_default();
            if *versions
                .entry(addon.name().into())
                .or_insert(version.clone())
                != version
            {
                return Err(format!("{} is given two versions; keep one", addon.name()));
            }
        }
        addon.add_to(&mut self.addons)
    }
}

/// In the order in which they are installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NamedAddon {
    Storage,
    Metrics,
    LoadBalancer(AddressRange),
    Ingress,
}

impl NamedAddon {
    pub fn name(self) -> &'static str {
        match self {
            NamedAddon::Storage => "storage",
            NamedAddon::Metrics => "metrics",
            NamedAddon::LoadBalancer(_) => "load-balancer",
            NamedAddon::Ingress => "ingress",
        }
    }

    /// As a flag or a file names it.
    pub fn with_version(self, version: Option<&Version>) -> String {
        let mut text = self.name().to_owned();
        if let Some(version) = version {
            text += &format!("@{version}");
        }
        if let NamedAddon::LoadBalancer(range) = self {
            text += &format!("={range}");
        }
        text
    }

    /// Adds this to a list that stays in order. Naming an add-on twice is harmless, unless the two disagree.
    pub fn add_to(self, list: &mut Vec<NamedAddon>) -> Result<(), String> {
        match list.iter().find(|other| other.name() == self.name()) {
            Some(other) if *other == self => {}
            Some(_) => return Err(format!("{} is given two ranges; keep one", self.name())),
            None => list.push(self),
        }
        list.sort();
        Ok(())
    }

    /// The load balancer's range, if that is among these.
    pub fn range_in(list: &[NamedAddon]) -> Option<AddressRange> {
        list.iter().find_map(|addon| match addon {
            NamedAddon::LoadBalancer(range) => Some(*range),
            _ => None,
        })
    }
}

impl FromStr for NamedAddon {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        match (name, value) {
            ("storage", "") => Ok(NamedAddon::Storage),
            ("metrics", "") => Ok(NamedAddon::Metrics),
            ("ingress", "") => Ok(NamedAddon::Ingress),
            ("load-balancer", "") => Err(format!(
                "load-balancer needs free addresses on the nodes' subnet, as in load-balancer={EXAMPLE_RANGE}"
            )),
            ("load-balancer", range) => range.parse().map(NamedAddon::LoadBalancer),
            _ if NAMES.contains(&name) => Err(format!("{name} takes no value")),
            _ => {
                let meant = match name {
                    "local-path" | "local-path-provisioner" => "storage",
                    "metallb" | "lb" => "load-balancer",
                    "metrics-server" => "metrics",
                    "traefik" => "ingress",
                    other => other,
                };
                let guess = did_you_mean(meant, NAMES);
                Err(format!(
                    "{text:?} is not storage, metrics, load-balancer=RANGE or ingress{guess}"
                ))
            }
        }
    }
}

/// The IPv4 addresses from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AddressRange {
    pub first: Ipv4Addr,
    pub last: Ipv4Addr,
}

impl AddressRange {
    /// Some devices take an address that ends in .0 or .255 for a broadcast, so those are never handed out.
    pub fn hands_out(&self, address: Ipv4Addr) -> bool {
        (self.first..=self.last).contains(&address) && !matches!(address.octets()[3], 0 | 255)
    }

    pub fn addresses(&self) -> impl Iterator<Item = Ipv4Addr> {
        (self.first..=self.last).filter(|address| self.hands_out(*address))
    }

    pub fn is_within(&self, subnet: &Ipv4Net) -> bool {
        subnet.contains(&self.first) && subnet.contains(&self.last)
    }
}

impl FromStr for AddressRange {
    type Err = String;

    /// Reads `FIRST-LAST`, a CIDR block or one address.
    fn from_str(text: &str) -> Result<Self, String> {
        let invalid =
            |_| format!("{text:?} is not a range such as {EXAMPLE_RANGE} or 10.0.0.192/28");
        let (first, last) = if text.contains('/') {
            let block: super::Cidr = text.parse()?;
            (block.0.network(), block.0.broadcast())
        } else {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let address = |part: &str| ipv4_address(part.trim()).map_err(invalid);
            (address(first)?, address(last)?)
        };
        if last < first {
            return Err(format!("{text:?} runs backwards; write {last}-{first}"));
        }
        let range = AddressRange { first, last };
        if range.addresses().next().is_none() {
            return Err(format!(
                "{text:?} has no address that does not end in .0 or .255"
            ));
        }
        Ok(range)
    }
}

impl Display for AddressRange {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}-{}", self.first, self.last)
    }
}

serde_as_text!(AddressRange);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_range_gives_its_addresses() {
        for (text, shown, count) in [
            ("10.0.0.200-10.0.0.220", "10.0.0.200-10.0.0.220", 21),
            ("10.0.0.240/28", "10.0.0.240-10.0.0.255", 15),
            ("10.0.0.7", "10.0.0.7-10.0.0.7", 1),
        ] {
            let range: AddressRange = text.parse().unwrap();
            assert_eq!(
                (range.to_string().as_str(), range.addresses().count()),
                (shown, count)
            );
        }
    }

    #[test]
    fn a_mistake_is_answered_with_what_to_write() {
        for (text, advice) in [
            ("load-balancer", "as in load-balancer=10.0.0.200-"),
            ("load-balancer=10.0.0.200-220", "a range such as"),
            ("load-balancer=10.0.0.9-10.0.0.2", "write 10.0.0.2-10.0.0.9"),
            ("load-balancer=10.0.0.9/28", "write 10.0.0.0/28"),
            ("load-balancer=10.0.0.255", "no address"),
            ("ingress@latest", "\"latest\" is not a"),
            ("storage=fast", "takes no value"),
            ("metallb", "did you mean `load-balancer`"),
            ("metrics-server", "did you mean `metrics`"),
        ] {
            let error = AddonRequests::default().add(text).unwrap_err();
            assert!(error.contains(advice), "{error}");
        }
    }
}
