//! The integration tests. Those under `scenarios` boot the lab, and are ignored unless asked for.

mod bad_input;
mod bundles;
mod completion;
mod inventories;
mod scenarios;
mod support;
mod tidy;
