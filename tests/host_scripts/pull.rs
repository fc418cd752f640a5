//! What pull.sh does about an image that does not come.

use super::sandbox::Sandbox;

#[test]
fn a_pull_is_tried_again_and_only_an_optional_image_may_be_missing() {
    // Its first pull of an image meets a name server that does not answer.
    let ctr = r#"ctr() {
        [[ $* == *--hosts-dir* ]] || return 0
        [[ ${!#} != */absent ]] || { echo 'not found' >&2; return 1; }
        [[ -e $STATE.tried ]] || { touch "$STATE.tried"; echo 'no such host' >&2; return 1; }
    }"#;
    let host = Sandbox::with(&["/var/lib/"]);
    let run = |inputs: &str| {
        let unset = "STAGED= CLUSTER_CONFIG= PROXY= LOGIN_HOSTS=()";
        host.run(&format!("{ctr}\n{unset} {inputs}"), &["pull"], "")
    };
    assert_eq!(run("OPTIONAL=yes IMAGES=(a.test/there)"), ["end 0"]);
    assert_eq!(
        run("OPTIONAL=yes IMAGES=(a.test/absent)")[1..],
        [
            "warn cannot pull a.test/absent in advance, so the kubelet will try: not found",
            "end 0"
        ]
    );
    assert_eq!(
        run("OPTIONAL= IMAGES=(a.test/absent)")[1..],
        ["fail cannot pull the image a.test/absent", "end 1"]
    );
}
