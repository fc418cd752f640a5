//! The name and the address that an InitConfiguration gives its master.

use crate::config::{HostSpec, NodeName};
use std::fmt::Display;
use std::net::Ipv4Addr;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KubeadmMaster {
    pub name: Option<NodeName>,
    pub address: Option<Ipv4Addr>,
}

impl KubeadmMaster {
    pub fn is_given(&self) -> bool {
        *self != KubeadmMaster::default()
    }

    /// Gives them to the only master, or to the one of several that is known by either.
    pub fn give_to<'a>(
        &self,
        masters: impl IntoIterator<Item = &'a mut HostSpec>,
    ) -> Result<(), String> {
        let mut masters = Vec::from_iter(masters);
        if masters.len() > 1 {
            masters.retain(|master| self.is_about(master));
            if masters.len() != 1 && self.is_given() {
                return Err("the kubeadm configuration has one master's name or address, and it is not clear whose; \
                    remove nodeRegistration.name and advertiseAddress, and use node-name and node-address in the cluster file"
                    .into());
            }
        }
        for master in masters {
            fill(&mut master.node_name, &self.name, "name")?;
            fill(&mut master.node_address, &self.address, "address")?;
        }
        Ok(())
    }

    fn is_about(&self, master: &HostSpec) -> bool {
        let own = [
            master.address.as_ref().map(|address| address.name.clone()),
            master.node_name.as_ref().map(ToString::to_string),
            master.node_address.as_ref().map(ToString::to_string),
        ];
        let given = [
            self.name.as_ref().map(ToString::to_string),
            self.address.as_ref().map(ToString::to_string),
        ];
        given
            .iter()
            .any(|text| text.is_some() && own.contains(text))
    }
}

fn fill<T: Clone + PartialEq + Display>(
    own: &mut Option<T>,
    given: &Option<T>,
    what: &str,
) -> Result<(), String> {
    let Some(given) = given else {
        return Ok(());
    };
    let own = own.get_or_insert_with(|| given.clone());
    if own != given {
        return Err(format!(
            "the master's {what} is {own} in the file of hosts, but {given} in the kubeadm configuration; set it in one place"
        ));
    }
    Ok(())
}
