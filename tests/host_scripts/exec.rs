//! What becomes of the processes that the command of `exec` starts.

use super::hosts;
use super::sandbox::Sandbox;
use super::session::script;

/// A command that starts a child with this redirection, and then does `rest`.
fn inputs(limit: u32, redirection: &str, rest: &str) -> String {
    format!(
        "AS_ROOT='' SHOWN=yes LIMIT={limit}
        COMMAND=(sh -c 'sleep 100 {redirection} & echo $! >/child; echo started; {rest}')\n"
    )
}

fn child_lives(host: &Sandbox) -> bool {
    host.sh("grep -qsa sleep /proc/$(</child)/cmdline && echo yes || true") == "yes"
}

#[test]
fn a_child_that_lets_go_of_the_output_lives_on() {
    let host = hosts::prepared();
    let lines = host.run(&inputs(100, ">/dev/null 2>&1", "exit 3"), &["exec"], "");
    assert_eq!(
        lines,
        [
            "show",
            "started",
            "close",
            "open status",
            "3",
            "close",
            "end 0"
        ]
    );
    assert!(child_lives(&host));
}

#[test]
fn the_time_limit_ends_a_child_that_keeps_the_output_open() {
    let host = hosts::prepared();
    let lines = host.run(&inputs(2, "", "exit 0"), &["exec"], "");
    assert!(lines.contains(&"open timed-out".into()), "{lines:?}");
    assert!(!child_lives(&host));
}

#[test]
fn a_step_that_is_stopped_ends_the_command_and_its_children() {
    let host = hosts::prepared();
    let mut session = host.log_in("a run");
    session.start(100, "none", &(inputs(100, "", "wait") + script("exec")));
    assert_eq!([session.line(), session.line()], ["show", "started"]);
    session.send("\n");
    assert_eq!(session.rest().last().unwrap(), "end 143");
    let look = session.run("none", "grep -qsa sleep /proc/$(</child)/cmdline");
    assert_ne!(look, ["end 0"]);
}
