//! How session.sh runs steps: the lock, the watchdog, and what a step or a session leaves behind.

use super::sandbox::Sandbox;

#[test]
fn the_lock_keeps_out_changes_and_probes_at_rest_until_its_step_ends() {
    let host = Sandbox::with(&[]);
    let mut first = host.log_in("the first run");
    let mut second = host.log_in("the second run");
    first.start_long_step();
    for lock in ["hold", "await"] {
        assert_eq!(
            second.run(lock, "echo ran"),
            ["locked the first run (a step)", "end 75"]
        );
    }
    assert_eq!(second.run("none", "echo ran"), ["ran", "end 0"]);

    first.hang_up();
    for lock in ["hold", "await"] {
        assert_eq!(second.run(lock, "echo ran"), ["ran", "end 0"]);
    }
}

#[test]
fn a_probe_at_rest_does_not_keep_the_lock() {
    let host = Sandbox::with(&[]);
    let mut first = host.log_in("the first run");
    let mut second = host.log_in("the second run");
    assert_eq!(first.run("hold", "true"), ["end 0"]);
    first.start(100, "await", "echo started\nsleep 100");
    assert_eq!(first.line(), "started");
    assert_eq!(second.run("hold", "echo ran"), ["ran", "end 0"]);
    first.hang_up();
}

#[test]
fn the_watchdog_ends_a_step_at_its_deadline() {
    let host = Sandbox::with(&[]);
    let mut session = host.log_in("a run");
    session.start(1, "hold", "sleep 100 &\nwait");
    assert_eq!(session.rest(), ["timeout", "end 143"]);
    session.hang_up();
}

#[test]
fn any_line_ends_a_step_and_the_session_goes_on() {
    let host = Sandbox::with(&[]);
    let mut session = host.log_in("a run");
    session.start_long_step();
    session.send("\n");
    assert_eq!(session.rest(), ["end 143"]);
    assert_eq!(session.run("none", "echo ran"), ["ran", "end 0"]);
    session.hang_up();
}

#[test]
fn a_step_stops_at_its_first_error_and_leaves_no_process_or_variable() {
    let host = Sandbox::with(&[]);
    let mut session = host.log_in("a run");
    assert_eq!(
        session.run("hold", "LEFT=over\nsleep 100 &\nfalse\necho ran"),
        ["end 1"]
    );
    assert_eq!(
        session.run("none", r#"fail "${LEFT:-it broke}" 'fix it'"#),
        ["fail it broke", "hint fix it", "end 1"]
    );
    session.hang_up();
}

#[test]
fn a_session_that_is_cut_off_deletes_its_tokens() {
    let host = Sandbox::with(&[]);
    let mut session = host.log_in("a run");
    host.program("kubectl", r#"note "$@""#);
    assert_eq!(session.run("none", r#"echo abc123 >>"$TOKENS""#), ["end 0"]);
    session.start_long_step();
    session.hang_up();
    let calls = host.calls().concat();
    assert!(
        calls.contains("delete secret") && calls.contains("bootstrap-token-abc123"),
        "{calls}"
    );
}
