//! Noting on this machine how a cluster that has a name is reached.

use super::connect::Cluster;
use crate::config::{ClusterName, KnownCluster, KnownMaster};
use crate::report;

/// `is_new` says that this run has built the cluster.
pub fn remember(cluster: &Cluster, name: Option<&ClusterName>, is_new: bool) {
    let config = &cluster.run.config;
    let (Some(name), Some(ca)) = (name, cluster.id.signing_hash()) else {
        return;
    };
    if config.options.dry_run || cluster.master.spec.address.is_none() {
        return;
    }
    let masters = masters(cluster);
    let another = KnownCluster::read(name)
        .unwrap_or_default()
        .filter(|earlier| earlier.ca != ca);
    let is_anothers = another.is_some();
    // Two running clusters may share a name by mistake, and later commands must not change sides unnoticed.
    if let Some(another) = another
        && !is_new
        && another
            .masters
            .iter()
            .all(|old| masters.iter().all(|new| new.ssh.name != old.ssh.name))
    {
        let warning = format!(
            "--name {name} still stands for the cluster at {}; to change that, delete {} and run this again",
            another.masters[0].ssh,
            KnownCluster::path(name).display()
        );
        return report::warn(None, &warning);
    }
    let known = KnownCluster {
        name: name.clone(),
        ca: ca.to_owned(),
        masters,
        user: config.ssh.user.clone(),
        identity: config.ssh.identity.clone(),
        ssh_options: config.ssh.options.clone(),
        known_hosts: config.ssh.known_hosts.clone(),
        sudo_password_file: config.ssh.sudo_password_file.clone(),
    };
    if let Err(error) = known.write() {
        let path = KnownCluster::path(name);
        report::warn(
            None,
            &format!(
                "--name {name} will not find this cluster: cannot write {}: {error}",
                path.display()
            ),
        );
    } else if is_anothers {
        report::note(
            None,
            &format!("--name {name} now stands for this cluster, and no longer for an earlier one"),
        );
    }
}

/// Those that this run names, and then the others that the record knows.
fn masters(cluster: &Cluster) -> Vec<KnownMaster> {
    let mut all = Vec::new();
    for host in cluster.run.masters().with_spares() {
        all.extend(host.address.map(|ssh| KnownMaster {
            ssh,
            jump: host.jump,
            identity: host.identity,
        }));
    }
    let entries = cluster.state.record.iter().flat_map(|record| &record.nodes);
    for (name, entry) in entries {
        if let Some(ssh) = &entry.ssh
            && cluster.state.node(name).is_some_and(|node| node.master)
            && all
                .iter()
                .all(|known| (&known.ssh.name, known.ssh.port) != (&ssh.name, ssh.port))
        {
            all.push(KnownMaster {
                ssh: ssh.clone(),
                jump: entry.jump.clone(),
                identity: None,
            });
        }
    }
    all
}
