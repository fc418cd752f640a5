//! Hosts as users name them.

use super::{NodeName, NodeSettings, checked_text, pattern, ranges, serde_as_text};
use std::fmt::{self, Display};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::str::FromStr;

checked_text!(
    /// A login name. `@` is allowed, for directory accounts.
    UserName,
    r"^[A-Za-z0-9_][A-Za-z0-9_.@-]*$",
    "a user name (letters, digits and . _ - @)"
);

/// `[user@]name-or-address[:port]`. Nothing in it can pass for an option or for shell syntax.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostAddress {
    pub user: Option<UserName>,
    pub name: String,
    pub port: Option<u16>,
}

impl FromStr for HostAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |reason: &str| format!("{text:?} is not a host: {reason}");
        let (user, rest) = match text.rsplit_once('@') {
            Some((user, rest)) => (
                Some(user.parse().map_err(|reason: String| invalid(&reason))?),
                rest,
            ),
            None => (None, text),
        };
        let (name, port) = split_port(rest).map_err(invalid)?;
        let port = port
            .map(|port| port.parse().ok().filter(|port| *port > 0))
            .map(|port| port.ok_or_else(|| invalid("a port is a number from 1 to 65535")))
            .transpose()?;
        Ok(HostAddress {
            user,
            name: name.to_owned(),
            port,
        })
    }
}

fn split_port(text: &str) -> Result<(&str, Option<&str>), &'static str> {
    if text.parse::<Ipv6Addr>().is_ok() {
        return Ok((text, None));
    }
    if let Some((inside, after)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        inside
            .parse::<Ipv6Addr>()
            .map_err(|_| "brackets hold an IPv6 address, or a range such as [1:9]")?;
        return match after.strip_prefix(':') {
            None if !after.is_empty() => Err("only :PORT may follow the bracket"),
            port => Ok((inside, port)),
        };
    }
    if text.contains(['[', ']']) {
        return Err("write a range as [1:9]");
    }
    let (name, port) = text
        .split_once(':')
        .map_or((text, None), |(name, port)| (name, Some(port)));
    if name.is_empty() {
        Err("the name is empty")
    } else if name.starts_with('-') {
        Err("a name cannot start with '-'")
    } else if !pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$").is_match(name) || name.len() > 253 {
        Err("write [user@]name[:port], with at most 253 letters, digits and . _ - in the name")
    } else if pattern!(r"^[0-9]+(\.[0-9]+){3}$").is_match(name) && name.parse::<Ipv4Addr>().is_err()
    {
        Err("each part of an IPv4 address is 0 to 255, without leading zeros")
    } else {
        Ok((name, port))
    }
}

impl HostAddress {
    /// For a host that a user names. ssh would read `2222` as the address 0.0.8.174, and `10.1` as 10.0.0.1.
    pub fn refuse_number(&self) -> Result<(), String> {
        let is_number = pattern!(r"^(?i)((0x[0-9a-f]+|[0-9]+)(\.|$))+$").is_match(&self.name);
        if is_number && self.name.parse::<Ipv4Addr>().is_err() {
            return Err(format!(
                "{:?} is a number, not a host; write a port as HOST:PORT, and an address with all four parts",
                self.name
            ));
        }
        Ok(())
    }

    /// The name, in brackets if it is an IPv6 address, so that a port or a path can follow it.
    pub fn bracketed(&self) -> String {
        if self.name.contains(':') {
            format!("[{}]", self.name)
        } else {
            self.name.clone()
        }
    }
}

impl Display for HostAddress {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(user) = &self.user {
            write!(out, "{user}@")?;
        }
        match self.port {
            Some(port) => write!(out, "{}:{port}", self.bracketed()),
            None => write!(out, "{}", self.name),
        }
    }
}

serde_as_text!(HostAddress);

/// A host and what is asked of it. The default is this machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostSpec {
    /// `None` is this machine.
    pub address: Option<HostAddress>,
    pub identity: Option<PathBuf>,
    pub jump: Option<HostAddress>,
    /// Whether the file says that this host is reached without a jump host, whatever the others use.
    pub is_direct: bool,
    pub node_name: Option<NodeName>,
    pub node_address: Option<Ipv4Addr>,
    pub node: NodeSettings,
    /// Whether a cluster file describes the host. If so, settings that `node` no longer has are removed.
    pub is_declared: bool,
}

impl HostSpec {
    pub fn at(address: HostAddress) -> Self {
        HostSpec {
            address: Some(address),
            ..Default::default()
        }
    }

    /// A placeholder that shows a node in the output. Never connect to it: a kubelet chose the name.
    pub fn labelled(node: &str) -> Self {
        Self::at(HostAddress {
            user: None,
            name: node.to_owned(),
            port: None,
        })
    }

    /// How `reset` would name it.
    pub fn as_argument(&self) -> String {
        self.address
            .as_ref()
            .map_or("--local".into(), ToString::to_string)
    }

    /// What messages, logs and JSON call this host.
    pub fn label(&self) -> String {
        self.address
            .as_ref()
            .map_or_else(|| "local".to_owned(), ToString::to_string)
    }

    /// Whether both have the same name, port and jump host, whichever user logs in.
    pub fn same_place(&self, other: &HostSpec) -> bool {
        self.place() == other.place()
    }

    fn place(&self) -> Option<(&str, Option<u16>, Option<&HostAddress>)> {
        self.address
            .as_ref()
            .map(|address| (address.name.as_str(), address.port, self.jump.as_ref()))
    }
}

/// Reads HOST arguments, each of which may hold several hosts and ranges. Repeats count once.
pub fn parse_hosts(arguments: &[String]) -> Result<Vec<HostSpec>, String> {
    let mut seen = std::collections::HashSet::new();
    let mut hosts = Vec::new();
    for argument in arguments {
        let mut words = argument
            .split(|c: char| c.is_whitespace() || c == ',')
            .filter(|word| !word.is_empty())
            .peekable();
        if words.peek().is_none() {
            return Err("a HOST argument is empty; is a shell variable unset?".into());
        }
        for word in words {
            for name in ranges::expand(word)? {
                let address: HostAddress = name.parse()?;
                address.refuse_number()?;
                if seen.insert(address.clone()) {
                    hosts.push(HostSpec::at(address));
                }
            }
            if hosts.len() > ranges::MAX_HOSTS {
                return Err(ranges::too_many_hosts());
            }
        }
    }
    Ok(hosts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn splits_expands_and_drops_repeats() {
        let hosts = parse_hosts(&[
            "a, ops@w[1:2]:2222\na".into(),
            "[fd00::1]:22 fd00::2".into(),
        ])
        .unwrap();
        let labels: Vec<_> = hosts.iter().map(HostSpec::label).collect();
        assert_eq!(
            labels,
            ["a", "ops@w1:2222", "ops@w2:2222", "[fd00::1]:22", "fd00::2"]
        );
    }

    #[test]
    fn refuses_options_shell_syntax_and_bad_numbers() {
        for bad in [
            "",
            "-oX",
            "a@-b",
            "-a@b",
            "a;b",
            "$(a)",
            "a`b",
            "a:0",
            "a:x",
            "10.0.0.256",
            "w[1-3]",
            "@a",
        ] {
            assert!(bad.parse::<HostAddress>().is_err(), "{bad:?} was accepted");
        }
    }

    fn any_address() -> impl Strategy<Value = HostAddress> {
        let name = prop_oneof![
            "[a-z_][a-z0-9_.-]{0,20}",
            any::<Ipv4Addr>().prop_map(|address| address.to_string()),
            any::<Ipv6Addr>().prop_map(|address| address.to_string()),
        ];
        (
            prop::option::of("[a-z][a-z0-9.@-]{0,8}"),
            name,
            prop::option::of(1..=u16::MAX),
        )
            .prop_map(|(user, name, port)| HostAddress {
                user: user.map(UserName),
                name,
                port,
            })
    }

    proptest! {
        #![proptest_config(ranges::seeded(512))]

        #[test]
        fn a_host_reads_back_as_it_is_written(address in any_address(), space in "[ ,\t\n]{1,3}") {
            let twice = format!("{address}{space}{address}");
            prop_assert_eq!(parse_hosts(&[twice]), Ok(vec![HostSpec::at(address)]));
        }

        #[test]
        fn nothing_accepted_is_an_option_or_shell_syntax(text in r"[a1.@:-]{0,4}(?s:.|[ -~])?[a1.@:-]{0,4}") {
            if let Ok(HostAddress { user, name, .. }) = text.parse() {
                for word in user.as_deref().into_iter().chain([name.as_str()]) {
                    prop_assert!(!word.is_empty() && !word.starts_with('-'));
                    prop_assert!(word.chars().all(|c| c.is_ascii_alphanumeric() || "_.@:-".contains(c)));
                }
            }
        }
    }
}
