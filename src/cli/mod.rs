//! The command line: flags, variables and the file, made into one command's configuration. It opens no connection.

pub mod argv;
pub mod ceph;
mod cluster_name;
mod flags;
mod groups;
mod help;
pub mod manual;
mod other_tools_words;
mod subcommand;
mod unknown;
pub mod values;

pub use flags::{Flags, Hooks, warn_of_no_roles};
pub use groups::Group;
pub use subcommand::{Subcommand, describe};

use crate::failure::Result;
use crate::report::{self, Summary};
use argv::Call;

pub fn run(commands: Vec<Subcommand>) -> Result<Summary> {
    let given: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let text = match argv::read(&commands, &given) {
        Ok(Call::Command(words)) => {
            report::start(words.style());
            let (action, flags) = words.parse()?;
            return action(flags);
        }
        Ok(Call::Help(command)) => help::text(&commands, command),
        Ok(Call::Version) => format!("{} {}", subcommand::PROGRAM, env!("CARGO_PKG_VERSION")),
        Err(failure) => {
            report::start(argv::style_of(&given));
            return Err(failure);
        }
    };
    report::print(&text);
    std::process::exit(0);
}
