//! Reading a release from the Secrets in which Helm keeps it.

use super::sandbox::Sandbox;

#[test]
fn helms_record_is_unpacked_without_helm() {
    let deployed = |secrets: &str| {
        let before = format!(
            "NAMESPACE=a RELEASE=b
            secret() {{ echo $1 | gzip | base64 -w0 | base64 -w0; echo; }}
            admin() {{ {secrets}; }}"
        );
        let lines = Sandbox::with(&[]).run(&before, &["helm-deployed"], "");
        lines.join("\n")
    };
    let found = deployed("secret earlier; secret latest");
    assert!(
        found.contains("latest") && !found.contains("earlier"),
        "{found}"
    );
    assert!(deployed("true").ends_with("end 0"));
    assert!(deployed("false").ends_with("end 1"));
}
