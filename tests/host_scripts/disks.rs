//! What disks.sh says of a disk, given its folder in sysfs.

use super::sandbox::Sandbox;

#[test]
fn a_disk_is_in_use_if_one_of_its_partitions_is() {
    let host = Sandbox::with(&[
        "/sda/dev",
        "/sda/sda1/dev",
        "/sda/sda1/partition",
        "/sda/sda2/dev",
        "/sda/sda2/partition",
    ]);
    let use_of_disk = || {
        let ask = r#"echo "use: $(disk_in_use /dev/sda "/sda")""#;
        // Nothing is mounted or used as swap.
        let before = "DEVICES=(); awk() { :; }; grep() { false; }";
        let lines = host.run(before, &["disks"], ask);
        lines
            .into_iter()
            .find(|line| line.starts_with("use:"))
            .unwrap()
    };
    assert_eq!(use_of_disk().trim_end(), "use:");
    host.write("/sda/sda2/holders/dm-0", "");
    assert_eq!(
        use_of_disk(),
        "use: has the partition sda2, which is in use by dm-0"
    );
}
