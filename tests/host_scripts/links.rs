//! How the working test tries a link.

use super::sandbox::Sandbox;

#[test]
fn a_link_that_hangs_leaves_no_process_behind() {
    let host = Sandbox::with(&[]);
    // As the one of uutils, it ends only the program that it has started.
    host.program(
        "timeout",
        r#"PATH=${PATH#*/usr/local/bin:}; exec timeout --foreground "$@""#,
    );
    let before = "POD_UID=''; LINKS=('host connect a 1')
        connect_to() { { sleep 4; touch /survived; } | cat; }; export -f connect_to";
    let lines = host.run(before, &["links"], "");
    assert!(
        lines.iter().any(|line| line == "none no answer"),
        "{lines:#?}"
    );
    assert!(!host.has("/survived"));
}
