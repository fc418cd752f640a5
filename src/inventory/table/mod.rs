//! Tables of hosts: spreadsheets, and the lists that programs such as Multipass print.

mod columns;
mod hosts;
mod rows;

pub use hosts::{add_rows, read};
pub use rows::{Table, aligned, of_objects, with_separators};
