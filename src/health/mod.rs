//! Whether a cluster works: the judgement of each node, and the test pods of `verify`.

pub mod nodes;
pub mod test_objects;
pub mod test_pods;
