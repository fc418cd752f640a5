//! Copying a volume, and putting the copy back without losing what is there.

use super::sandbox::Sandbox;

const LIST: &str = "find . -printf '%p %y %m %n %l\\n' | sort";

fn run(host: &Sandbox, inputs: &str, script: &str) -> String {
    host.run(inputs, &["places", script], "").join("\n")
}

/// /data/db as it is at the time of the backup, which is left in /db.tar.
fn backed_up() -> Sandbox {
    let host = Sandbox::with(&[]);
    host.program("systemctl", r#"note systemctl "$@""#);
    host.sh("mkdir -p /data/db/in; cd /data/db; echo old >in/file; ln in/file .hard; ln -s /etc 'a link'; chmod 2750 . in");
    let read = run(
        &host,
        "VOLUME=/data/db; send_data() { cat >/db.tar; }",
        "read-volume",
    );
    assert_eq!(read, "end 0");
    host
}

fn stage(host: &Sandbox, archive: &str) -> String {
    run(
        host,
        &format!("VOLUME=/data/db; exec <{archive}"),
        "stage-volume",
    )
}

fn replace(host: &Sandbox) -> String {
    run(host, "NAMES=(db) PATHS=(/data/db)", "replace-volumes")
}

fn inspect(host: &Sandbox, path: &str, bytes: u64) -> String {
    run(
        host,
        &format!("PATHS=({path}) SIZES=({bytes})"),
        "inspect-volumes",
    )
}

#[test]
fn modes_and_links_come_back_and_the_later_files_are_kept() {
    let host = backed_up();
    let before = host.sh(&format!("cd /data/db; {LIST}"));
    host.sh("cd /data/db; echo new >in/file; echo more >.later; chmod 700 .");
    assert!(stage(&host, "/db.tar").ends_with("end 0"));
    assert_eq!(host.read("/data/db/in/file"), "new\n");
    assert!(replace(&host).ends_with("end 0"));
    assert_eq!(host.sh(&format!("cd /data/db; {LIST}")), before);
    assert_eq!(host.read("/data/db/in/file"), "old\n");
    assert_eq!(
        host.sh("cat /data/db.before-restore-*/{in/file,.later}; ls /data | grep -c ."),
        "new\nmore\n2"
    );
}

#[test]
fn a_volume_that_is_a_disk_of_its_own_stays_mounted() {
    let host = backed_up();
    host.sh("mount -t tmpfs disk /data/db; echo new >/data/db/later");
    stage(&host, "/db.tar");
    assert!(replace(&host).ends_with("end 0"));
    assert_eq!(
        host.sh("mountpoint -q /data/db; cat /data/db/in/file /data/db/.before-restore-*/later; ls /data"),
        "old\nnew\ndb"
    );

    // What was set aside is neither backed up nor set aside again.
    run(
        &host,
        "VOLUME=/data/db; send_data() { cat >/db.tar; }",
        "read-volume",
    );
    assert!(!host.sh("tar -tf /db.tar").contains("later"));
    stage(&host, "/db.tar");
    assert!(replace(&host).ends_with("end 0"));
    assert_eq!(host.sh("cat /data/db/.before-restore-*/later"), "new");
}

#[test]
fn a_replacement_that_was_cut_short_loses_no_file() {
    let host = backed_up();
    host.sh("cd /data; echo new >db/in/file; echo more >db/later; mkdir db.k8s-cluster-aside; mv db/in db.k8s-cluster-aside");
    assert!(inspect(&host, "/data/db", 0).contains("a restore was cut short"));
    stage(&host, "/db.tar");
    assert!(replace(&host).ends_with("end 0"));
    assert_eq!(
        host.sh("cat /data/db.before-restore-*/{in/file,later}"),
        "new\nmore"
    );
}

#[test]
fn an_archive_that_ends_early_is_never_put_in_place() {
    let host = backed_up();
    host.sh("head -c 99999 /dev/zero >/large; tar -cf /whole.tar -C / large; head -c 50000 /whole.tar >/cut.tar");
    assert!(stage(&host, "/cut.tar").ends_with("end 1"));
    assert!(replace(&host).ends_with("end 1"));
    assert_eq!(host.sh("ls /data; cat /data/db/in/file"), "db\nold");
}

#[test]
fn a_write_during_the_copy_is_noticed() {
    let host = backed_up();
    let inputs =
        "VOLUME=/data/db; send_data() { cat >/dev/null; sleep 0.05; echo new >/data/db/in/file; }";
    assert!(run(&host, inputs, "read-volume").contains("changed"));
}

#[test]
fn no_volume_moves_while_a_container_still_uses_one() {
    let host = backed_up();
    host.write("/etc/kubernetes/kubelet.conf", "a");
    host.write("/etc/kubernetes/pki/ca.crt", "a");
    host.write("/tasks", "TASK PID STATUS\ndb 1 RUNNING\nother 2 RUNNING\n");
    host.program(
        "ctr",
        r#"case $* in
          *'tasks ls') cat /tasks ;;
          *'--spec db') echo '"source": "/var/lib/kubelet/pods/1/volumes/kubernetes.io~local-volume/db",' ;;
          *'--spec other') echo '"source": "/data/db2", "destination": "/data/db",' ;;
          *kill*) note "stop ${*: -1} while there is $(cat /data/db/in/file)"; sed -i "/^${*: -1} /d" /tasks ;;
        esac"#,
    );
    host.write("/data/db/in/file", "new");
    stage(&host, "/db.tar");
    assert!(replace(&host).ends_with("end 0"));
    assert_eq!(
        host.calls(),
        [
            "systemctl stop kubelet",
            "stop db while there is new",
            "systemctl start kubelet"
        ]
    );
}

#[test]
fn a_folder_of_the_host_itself_a_mount_below_and_a_small_disk_are_named() {
    let host = backed_up();
    host.sh("ln -s /var/lib /link; mkdir /small; mount -t tmpfs -o size=1m small /small");
    for path in [
        "/",
        "/etc",
        "/etc/kubernetes",
        "/var/",
        "/link",
        "/data/../usr",
    ] {
        assert!(
            inspect(&host, path, 0).contains("of the host itself"),
            "{path}"
        );
    }
    assert_eq!(inspect(&host, "/data/db", 1000), "end 0");
    assert!(inspect(&host, "/link/x", 0).contains("/var/lib/x"));
    assert!(inspect(&host, "/small/new/db", 2 << 20).contains("has 1 MB free, and needs 2 MB"));
    let said = inspect(&host, "/small", 2 << 20);
    assert!(said.contains("has 1 MB free"), "{said}");
    host.sh("mount -t tmpfs inner /data/db/in");
    assert!(inspect(&host, "/data/db", 0).contains("mounted below"));
}
