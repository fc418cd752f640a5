//! Spare disks for the lab's hosts.

use super::Lab;
use std::fs::File;
use xshell::cmd;

impl Lab {
    /// A loop device as `/dev/DISK` and `/dev/disk/by-id/DISK` of a host. It is detached when the handle closes,
    /// however the test ends.
    pub fn plug_in(&self, host: &str, disk: &str) -> File {
        let image = self.shell.current_dir().join(format!("{host}-{disk}"));
        File::create(&image).unwrap().set_len(6 << 30).unwrap();
        let device = cmd!(self.shell, "losetup --find --show {image}")
            .read()
            .unwrap();
        let held = File::open(&device).unwrap();
        cmd!(self.shell, "losetup --detach {device}")
            .quiet()
            .run()
            .unwrap();
        let number = cmd!(self.shell, "stat -c %Hr:%Lr {device}").read().unwrap();
        // The hosts have no udev. This is what it would make at each boot; Rook looks a disk's links up in its data.
        self.root(
            host,
            &format!(
                "printf '%s\\n' 'b /dev/{disk} 600 - - - {number}' 'b {device} 600 - - - {number}' \\
                  'L /dev/disk/by-id/{disk} - - - - {device}' 'f /run/udev/data/b{number} - - - - S:disk/by-id/{disk}\\n' \\
                  >/etc/tmpfiles.d/{disk}.conf
                systemd-tmpfiles --create {disk}.conf"
            ),
        );
        held
    }
}
