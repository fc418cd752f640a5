//! A host in the middle of one operation is refused by the commands that would not finish it.

use super::finding::Findings;
use super::scope::Purpose;
use crate::config::Check;
use crate::node::{Operation, unfinished};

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
            // An upgrade would take the reboot's cordon for the user's.
            Operation::Reboot if matches!(purpose, Purpose::Upgrade) => Check::Maintenance,
            Operation::Adopt if matches!(purpose, Purpose::Adopt) => continue,
            Operation::Adopt if matches!(purpose, Purpose::Upgrade) => Check::Maintenance,
            Operation::RenewCerts | Operation::Upgrade | Operation::Reboot | Operation::Adopt => {
                if !is_set_up {
                    continue;
                }
                Check::Maintenance
            }
            // Before the survey, the move was either taken up again or refused.
            Operation::Readdress => continue,
            Operation::Restore | Operation::RemoveNode | Operation::Reset => Check::Unfinished,
        };
        findings.refuse(
            check,
            found.message(),
            found.fix(&machine.spec.as_argument()),
        );
    }
}
