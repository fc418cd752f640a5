//! The integration tests. Those under `scenarios` boot the lab, and are ignored unless asked for.

mod bad_input;
mod bundles;
mod commands;
mod completion;
mod docs;
mod fault_slices;
mod first_words;
mod host_scripts;
mod interface;
mod inventories;
mod limits;
mod scale;
mod scenarios;
mod scripted;
mod stored;
mod support;
mod tidy;
