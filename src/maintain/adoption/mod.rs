//! Taking over a cluster that another tool built.

pub mod discovery;
pub mod findings;
pub mod steps;
