//! Whether a cluster works: the judgement of each node, and the test pods of `verify`.

pub mod certificate_expiry;
pub mod diagnosis_archive;
pub mod nodes;
pub mod status_tables;
pub mod test_objects;
pub mod test_pods;
pub mod verify;
