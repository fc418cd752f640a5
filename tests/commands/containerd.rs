//! What a host keeps of its own containerd configuration.

use crate::scripted::World;

const CONFIG: &str = "/etc/containerd/config.toml";

const OWN: &str = r#"version = 2
root = "/srv/images"
disabled_plugins = ["io.containerd.grpc.v1.cri"]
[plugins."io.containerd.grpc.v1.cri".containerd]
  default_runtime_name = "nvidia"
  snapshotter = "zfs"
  runtimes.runc.options.SystemdCgroup = false
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"
  runtime_engine = ""
  options = { BinaryName = "/usr/bin/nvidia-container-runtime", SystemdCgroup = false }
[plugins."io.containerd.grpc.v1.cri".registry]
  mirrors."images.test".endpoint = ["https://cache.test:5000"]
  configs."cache.test:5000".tls.ca_file = "/etc/cache.crt"
  configs."cache.test:5000".auth = { username = "me", password = "hunter2" }
"#;

const KEPT: &str = r#"
[plugins."io.containerd.cri.v1.images"]
  snapshotter = "zfs"

[plugins."io.containerd.cri.v1.images".registry.configs."cache.test:5000".auth]
  password = "hunter2"
  username = "me"

[plugins."io.containerd.cri.v1.runtime".containerd]
  default_runtime_name = "nvidia"

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.nvidia.options]
  BinaryName = "/usr/bin/nvidia-container-runtime"
  SystemdCgroup = true
"#;

#[test]
fn its_folders_runtimes_and_registries_are_kept_in_the_new_format() {
    let world = World::built();
    world.host("w3", |host| host.write(CONFIG, OWN));
    let command = "setup-workers --master m1 w3 --json";
    world
        .run(&format!("{command} --dry-run"))
        .ok()
        .never_says("hunter2");
    world.run(command).ok();

    let file = |path: &str| world.host("w3", |host| host.files[path].clone());
    let config = file(CONFIG);
    config.parse::<toml_edit::DocumentMut>().unwrap();
    assert!(
        config.contains("\nroot = \"/srv/images\"\n") && config.ends_with(KEPT),
        "{config}"
    );
    assert!(
        !config.contains("disabled_plugins") && !config.contains("Cgroup = false"),
        "{config}"
    );
    let mirror = "[host.\"https://cache.test:5000\"]\n  capabilities = [\"pull\", \"resolve\"]\n  ca = \"/etc/cache.crt\"\n";
    assert!(file("/etc/containerd/certs.d/images.test/hosts.toml").ends_with(mirror));
    world
        .run(command)
        .ok()
        .outcomes("m1=unchanged w3=unchanged");
}

#[test]
fn the_format_is_the_newest_that_its_version_reads_and_selinux_stays_on() {
    let selinux = "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nenable_selinux = true";
    for (version, format) in [("1.7.28", 2), ("2.2.1", 3), ("2.3.0", 4)] {
        let world = World::fresh();
        world.host("m1", |host| host.write(CONFIG, selinux));
        world
            .run(&format!("up --master m1 w1 --containerd-version {version}"))
            .ok();
        let config = |name| world.host(name, |host| host.files[CONFIG].clone());
        assert!(
            config("m1").contains(&format!("\nversion = {format}\n")),
            "{version}"
        );
        assert!(config("m1").contains("enable_selinux = true"));
        assert!(!config("w1").contains("selinux"));
    }
}
