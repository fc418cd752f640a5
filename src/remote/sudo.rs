//! The policies by which sudo refuses a root shell, whatever password it is given.

use crate::config::pattern;
use crate::failure::Failure;

/// Names the policy, if what the host printed shows one. login.sh has sudo speak English.
pub fn refusal(user: &str, said: &[String]) -> Option<Failure> {
    let has = |regex: &regex::Regex| said.iter().any(|line| regex.is_match(line));
    let (message, rule) = if has(pattern!("must have a tty")) {
        (
            "sudo's `requiretty` policy refuses a login without a terminal".to_owned(),
            format!("Defaults:{user} !requiretty"),
        )
    } else if has(pattern!("^the root shell may not start programs")) {
        (
            "sudo's `noexec` policy keeps the root shell from starting programs".to_owned(),
            format!("{user} ALL=(ALL) NOPASSWD:EXEC: ALL"),
        )
    } else if has(pattern!(
        "not allowed to (execute|run sudo)|not in the sudoers file|may not run sudo|afraid I can't do that"
    )) {
        (
            format!("sudo's rules do not let {user} run a shell as root"),
            format!("{user} ALL=(ALL) NOPASSWD: ALL"),
        )
    } else {
        return None;
    };
    let hint = format!("log in with --user root, or end the host's sudoers with the line: {rule}");
    Some(Failure::failed(message).evidence(said.to_vec()).hint(hint))
}
