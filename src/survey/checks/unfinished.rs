//! A host in the middle of one operation is refused by the commands that would not finish it.

use super::finding::Findings;
use super::scope::Purpose;
use crate::config::Check;
use crate::node::unfinished::{self, REBOOT_FIX, REBOOT_MESSAGE, UPGRADE_FIX, UPGRADE_MESSAGE};
use crate::node::{Marker, Operation};

pub fn operations(purpose: Purpose, findings: &mut Findings) {
    let machine = findings.machine;
    let facts = &machine.facts;
    // An upgrade or a renewal stands only in the way of a run that sets this very node up.
    let is_set_up = match purpose {
        Purpose::Upgrade => false,
        Purpose::UseMaster => !machine.is_master(),
        _ => machine.is_member(),
    };
    for found in unfinished::all(facts) {
        let check = match found.operation {
            // Once the wipe has begun, an init or a join finishes it first.
            Operation::RemoveNode | Operation::Reset if !facts.is_node() => continue,
            Operation::RenewCerts if !is_set_up => continue,
            Operation::RenewCerts => Check::Maintenance,
            _ => Check::Unfinished,
        };
        findings.refuse(
            check,
            found.message(),
            found.fix(&machine.spec.as_argument()),
        );
    }
    if is_set_up && facts.has_marker(Marker::Upgrading) {
        findings.refuse(Check::Maintenance, UPGRADE_MESSAGE, UPGRADE_FIX);
    }
    // An upgrade would take the reboot's cordon for the user's.
    if (is_set_up || matches!(purpose, Purpose::Upgrade)) && facts.has_marker(Marker::Rebooting) {
        findings.refuse(Check::Maintenance, REBOOT_MESSAGE, REBOOT_FIX);
    }
}
