//! The command line: flags and the environment, merged into a request for one subcommand.

mod arguments;
mod argv;
mod definitions;
#[cfg(test)]
mod documents;
mod file;
mod flags;
mod help;
mod manual;
mod request;

use crate::failure::Result;
use crate::report::{self, Summary};

pub fn run() -> Result<Summary> {
    match argv::parse()? {
        argv::Parsed::Command(command, from_environment) => command.run(&from_environment),
        argv::Parsed::Text(text) => {
            report::print(&text);
            std::process::exit(0);
        }
    }
}
