//! Opening a session: what is tried again, what fails at once, and in which words.

use super::access::Access;
use super::host_keys::ChangedKey;
use super::jump;
use super::session::Session;
use super::ssh::Route;
use crate::config::pattern;
use crate::failure::{Failure, Result};
use crate::process::{Child, interrupt};
use crate::report;
use std::time::{Duration, Instant};

/// How long a busy sshd, which drops handshakes, is tried again.
const BUSY_PATIENCE: Duration = Duration::from_secs(20);

enum Retry {
    Never,
    WhileBooting,
    WhileBusy,
}

pub fn local(label: &str, access: &Access) -> Result<Session> {
    let mut session = Session::greet(label, Child::start("/bin/sh", &[])?)?;
    session.become_root(access)?;
    Ok(session)
}

/// Opens a root session over ssh. `named` is whether the user named this host: only such a host is
/// waited for while it boots, or has a changed key replaced.
pub fn over_ssh(label: &str, route: &Route, access: &Access, named: bool) -> Result<Session> {
    let mut session = log_in(label, route, access, named)?;
    session.become_root(access)?;
    Ok(session)
}

fn log_in(label: &str, route: &Route, access: &Access, named: bool) -> Result<Session> {
    let jump_host = access.jump_host(route);
    let (handshakes, mut first_turn) = match &jump_host {
        Some(jump_host) => (&access.jump_handshakes, jump_host.first_turn()),
        None => (&access.handshakes, None),
    };
    let give_up = |failure: Failure, ssh_output: &str| {
        if let Some(jump_host) = &jump_host {
            jump_host.note(label, &failure, ssh_output);
        }
        Err(failure)
    };
    let started = Instant::now();
    let mut route = route.clone();
    let mut may_replace_key = named && access.ssh.replace_host_keys && !access.dry_run;
    let mut may_learn_jump_key = !route.is_strict();
    let mut announced = String::new();
    loop {
        // The permit is kept until a jump host's key is learnt or its refusal noted, so that no more hosts fail there.
        let permit = handshakes.take()?;
        if let Some(jump_host) = &jump_host {
            jump_host.check()?;
        }
        let lost = match Session::greet(label, Child::start("ssh", &route.ssh_arguments())?) {
            Ok(session) => return Ok(session),
            Err(failure) if failure.is_interruption() => return Err(failure),
            Err(failure) => failure,
        };
        let ssh_output = lost.evidence.join("\n");
        if let Some(changed) = ChangedKey::find_in(&ssh_output) {
            if !std::mem::take(&mut may_replace_key) || !changed.belongs_to(&route) {
                return give_up(changed.refusal(), &ssh_output);
            }
            changed.replace(label)?;
            route = route.accepting_new_key();
            continue;
        }
        if ssh_output.contains("Host key verification failed")
            && std::mem::take(&mut may_learn_jump_key)
        {
            jump::learn_key(&route)?;
            continue;
        }
        let (failure, retry) = interpret(&ssh_output, &route);
        let booting = named && access.started.elapsed() < access.ssh.connect_timeout;
        match retry {
            Retry::WhileBooting if booting => {}
            Retry::WhileBusy if booting || started.elapsed() < BUSY_PATIENCE => {}
            _ => {
                let last_lines = lost.evidence.into_iter().rev().take(3).rev();
                return give_up(failure.evidence(last_lines), &ssh_output);
            }
        }
        if announced != failure.message {
            report::step(label, &format!("{}; trying again", failure.message));
            announced = failure.message;
        }
        // No other host waits for one that is slow to come up.
        drop((permit, first_turn.take()));
        interrupt::sleep(Duration::from_millis(500))?;
    }
}

/// Turns what a failed ssh printed into a failure with a fix, and says whether to try again.
fn interpret(ssh_output: &str, route: &Route) -> (Failure, Retry) {
    let host = route.get("hostname");
    let port = route.get("port");
    let user = route.get("user");
    let has = |regex: &regex::Regex| regex.is_match(ssh_output);
    let is_it_up = "check that the host is up and runs sshd; --connect-timeout waits longer for one that boots";
    let copy_key;
    let (message, hint, retry) = if has(pattern!(
        "(?i)password has expired|password change required"
    )) {
        (
            format!("the password of {user}@{host} has expired"),
            "log in once by hand with ssh, and choose a new one",
            Retry::Never,
        )
    } else if has(pattern!(
        "Permission denied|Too many authentication failures"
    )) {
        let refused = pattern!(r"(?m)^(\S+@\S+): Permission denied").captures(ssh_output);
        let login = refused.map_or_else(|| format!("{user}@{host}"), |found| found[1].to_owned());
        let hint = if has(pattern!(
            r"Permission denied \((password|keyboard-interactive)[a-z,-]*\)"
        )) && !ssh_output.contains("publickey")
        {
            copy_key = format!(
                "its sshd takes only passwords: set PubkeyAuthentication yes there, then run: ssh-copy-id {login}"
            );
            &copy_key
        } else if has(pattern!(
            r"Permission denied \(.*(password|keyboard-interactive)"
        )) {
            let otherwise = if route.user_was_chosen {
                "name the right key with --identity FILE"
            } else {
                "try --user ubuntu, and name a key with --identity FILE"
            };
            copy_key = format!(
                "if you log in with a password, first run: ssh-copy-id {login}; otherwise {otherwise}"
            );
            &copy_key
        } else if route.user_was_chosen {
            "name the right key with --identity FILE; one with a passphrase must be in ssh-agent"
        } else {
            "no user is configured: try --user ubuntu, and name a key with --identity FILE"
        };
        (format!("login refused for {login}"), hint, Retry::Never)
    } else if has(pattern!(
        "Could not resolve hostname|Name or service not known|failure in name resolution"
    )) {
        let name = pattern!(r"resolve hostname ([^\s:]+)")
            .captures(ssh_output)
            .map_or(host, |found| found.extract::<1>().1[0]);
        (
            format!("unknown host name {name}"),
            "check the spelling, or give the address",
            Retry::Never,
        )
    } else if ssh_output.contains("Host key verification failed") {
        let hint =
            "your ssh configuration is strict: log in once with ssh to check and store the key";
        (
            format!("the host key of {host}, or of its jump host, is not known"),
            hint,
            Retry::Never,
        )
    } else if ssh_output.contains("Connection refused") {
        (
            format!("connection refused by {host} port {port}"),
            is_it_up,
            Retry::WhileBooting,
        )
    } else if has(pattern!(
        "timed out|No route to host|(Network is|Host is) (unreachable|down)"
    )) {
        (
            format!("no answer from {host} port {port}"),
            is_it_up,
            Retry::WhileBooting,
        )
    } else if ssh_output.contains("System is booting up") {
        (
            format!("{host} is still booting"),
            is_it_up,
            Retry::WhileBooting,
        )
    } else if ssh_output.contains("administratively prohibited") {
        (
            "the jump host refuses to forward".into(),
            "set AllowTcpForwarding yes in its sshd_config",
            Retry::Never,
        )
    } else if has(pattern!(
        "kex_exchange_identification|Connection (closed|reset) by|Session open refused"
    )) {
        (
            format!("{host} dropped the connection"),
            "see sshd's log on the host",
            Retry::WhileBusy,
        )
    } else {
        (
            format!("the login to {host} gave no shell"),
            "see what `ssh HOST /bin/sh` does",
            Retry::Never,
        )
    };
    (Failure::failed(message).hint(hint), retry)
}
