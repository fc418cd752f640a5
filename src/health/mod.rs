//! Whether a cluster works: the judgement of each node, the working test, and `verify`.

pub mod certificate_expiry;
pub mod diagnosis_archive;
pub mod dns;
pub mod ending;
mod longer_list;
pub mod nodes;
pub mod status_tables;
pub mod system_pods;
pub mod test_objects;
pub mod verify;
pub mod working_test;
