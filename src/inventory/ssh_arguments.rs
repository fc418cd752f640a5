//! Finding the jump host among ssh's arguments, and naming the other arguments that would matter.

use crate::config::{HostAddress, pattern};

/// ssh's flags that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
/// Flags that do not decide which machine is reached, nor who logs in.
const HARMLESS_FLAGS: &str = "46AaCqTtvXxY";

#[derive(Default)]
pub struct SshArguments {
    pub jump: Option<HostAddress>,
    /// Whether `ProxyJump=none` or `ProxyCommand=none` came before any jump host.
    pub is_direct: bool,
    /// The names of what is not carried over. Their values are left out, since they may be secret.
    pub lost: Vec<String>,
    /// The same, for what could lead to another machine.
    pub lost_routes: Vec<String>,
}

impl SshArguments {
    pub fn read(text: &str) -> SshArguments {
        let mut found = SshArguments::default();
        let Some(words) = shlex::split(text) else {
            found
                .lost_routes
                .push("arguments with an open quote".into());
            return found;
        };
        for (flag, value) in flags_and_operands(&words).0 {
            match flag {
                'J' => found.add_option("ProxyJump", &value),
                'o' => {
                    let (name, value) = split_option(&value);
                    found.add_option(name, value);
                }
                'F' | 'p' => found.lost_routes.push(format!("-{flag}")),
                _ if HARMLESS_FLAGS.contains(flag) => {}
                _ => found.lost.push(format!("-{flag}")),
            }
        }
        found
    }

    pub fn chooses_a_route(&self) -> bool {
        self.jump.is_some() || self.is_direct || !self.lost_routes.is_empty()
    }

    /// Takes one option, as it stands after `-o` or in an ssh_config.
    pub fn add_option(&mut self, name: &str, value: &str) {
        let jump = match name.to_lowercase().as_str() {
            "proxyjump" | "proxycommand" if value == "none" || self.is_direct => {
                self.is_direct = self.jump.is_none();
                return;
            }
            "proxyjump" => value.parse().ok(),
            "proxycommand" => self.jump_of_command(value),
            _ if is_harmless(name) => return,
            _ => None,
        };
        if jump.is_some() && self.jump.is_none() {
            self.jump = jump;
        } else if is_about_route(name) && !(is_proxy(name) && self.jump.is_some()) {
            self.lost_routes.push(name.to_owned());
        } else {
            self.lost.push(name.to_owned());
        }
    }

    /// The host of a command such as `ssh -W %h:%p -p 2222 ops@gate`.
    fn jump_of_command(&mut self, command: &str) -> Option<HostAddress> {
        let words = shlex::split(command.trim_matches(['"', '\'']))?;
        let (program, arguments) = words.split_first()?;
        let (flags, operands) = flags_and_operands(arguments);
        let forwards =
            |(flag, to): &(char, String)| *flag == 'W' && to.replace(['[', ']'], "") == "%h:%p";
        if program != "ssh" || operands.len() != 1 || !flags.iter().any(forwards) {
            return None;
        }
        let mut jump: HostAddress = operands[0].parse().ok()?;
        for (flag, value) in flags {
            match flag {
                'W' => {}
                'p' => jump.port = Some(value.parse().ok()?),
                'l' => jump.user = Some(value.parse().ok()?),
                'i' => self.lost.push("the jump host's key".into()),
                'o' if is_harmless(split_option(&value).0) => {}
                _ if HARMLESS_FLAGS.contains(flag) => {}
                _ => return None,
            }
        }
        Some(jump)
    }
}

/// Splits `Name=value` or `Name value`.
pub fn split_option(option: &str) -> (&str, &str) {
    let option = option.trim();
    let (name, value) = option.split_once(['=', ' ', '\t']).unwrap_or((option, ""));
    (name, value.trim_start_matches(['=', ' ', '\t']))
}

/// Of these, ssh takes the first.
fn is_proxy(option: &str) -> bool {
    pattern!(r"(?i)^Proxy(Jump|Command)$").is_match(option)
}

/// Whether an option has a say in which machine is reached.
pub fn is_about_route(option: &str) -> bool {
    is_proxy(option) || pattern!(r"(?i)^(HostName|Port|Include|Canonical\w+)$").is_match(option)
}

/// Whether an option concerns only what this tool decides itself: shared connections, timeouts, prompts and host keys.
fn is_harmless(option: &str) -> bool {
    let harmless = pattern!(
        r"(?ix)^(Control\w+|ServerAlive\w+|TCPKeepAlive|Connect\w+|Compression|LogLevel|Forward\w+|BatchMode|IdentitiesOnly
        |StrictHostKeyChecking|UserKnownHostsFile|CheckHostIP|AddKeysToAgent|UseKeychain|\w+Authentications?)$"
    );
    harmless.is_match(option)
}

/// Each flag with its value, which is empty for a switch, and the words that are neither.
fn flags_and_operands(words: &[String]) -> (Vec<(char, String)>, Vec<&String>) {
    let mut flags = Vec::new();
    let mut operands = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let Some(letters) = word.strip_prefix('-') else {
            operands.push(word);
            continue;
        };
        let mut letters = letters.chars();
        while let Some(flag) = letters.next() {
            let mut value = String::new();
            if WITH_VALUE.contains(flag) {
                value = letters.by_ref().collect();
                if value.is_empty() {
                    value = words.next().cloned().unwrap_or_default();
                }
            }
            flags.push((flag, value));
        }
    }
    (flags, operands)
}
