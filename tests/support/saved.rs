//! Clusters that are built once in a run of the tests. Each scenario that needs one boots its own copy.

use super::Lab;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::time::SystemTime;

/// The master m1 and the worker w1, as `up` builds them. The operator's `kubectl` uses the cluster.
pub static CLUSTER: LazyLock<Saved> = LazyLock::new(|| {
    let lab = Lab::up("m1 w1");
    lab.give_m1_own_files();
    lab.sh("k8s-cluster up --master m1 w1").ok();
    lab.use_cluster("m1");
    lab.save("m1")
});

/// A lab in a file without a name. The file ends with this process, so no later run can start from it.
pub struct Saved(File);

impl Saved {
    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

impl Lab {
    /// Saves this lab's cluster, whose masters are named.
    pub fn save(self, masters: &str) -> Saved {
        // After a boot, the scheduler and the controllers would wait 15 s for their old leases to run out.
        for master in masters.split(' ') {
            self.root(
                master,
                "systemctl stop kubelet; kill -9 $(pidof kube-scheduler kube-controller-manager)",
            );
        }
        self.sh("kubectl -n kube-system delete lease kube-scheduler kube-controller-manager")
            .ok();

        let saved = Saved(tempfile::tempfile().unwrap());
        self.control(&format!("save {}", saved.path()));
        saved
    }

    /// Boots a copy of a saved cluster, and waits until it works.
    #[track_caller]
    pub fn load(saved: &Saved) -> Lab {
        let lab = Lab::empty();
        let loaded = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        lab.control(&format!("load {}", saved.path()));
        lab.sh(&format!(
            "timeout 180 {} {loaded}",
            Lab::fixture("await-boot")
        ))
        .ok();
        lab
    }

    /// Boots a copy of `CLUSTER`, and waits until `status` finds no fault. The control plane's pods count as
    /// ready only some 20 s after a boot, and `status` would name them before a fault that the test has staged.
    #[track_caller]
    pub fn healthy_cluster() -> Lab {
        let lab = Lab::load(&CLUSTER);
        lab.eventually("k8s-cluster status --master m1");
        lab
    }
}
