//! A command as the command line sees it: its own arguments, its groups of flags, and the function that it runs.

use super::flags::Flags;
use super::groups::Group;
use crate::failure::Result;
use crate::report::Summary;
use argh::{
    ArgsInfo, CommandInfoWithArgs, EarlyExit, FlagInfo, FlagInfoKind, FromArgs, Optionality,
    SubCommandInfo,
};

pub const PROGRAM: &str = "k8s-cluster";

/// A command whose own arguments are parsed, and that waits for its shared flags.
pub type Action = Box<dyn FnOnce(Flags) -> Result<Summary>>;
type Parser = Box<dyn Fn(&[&str]) -> std::result::Result<Action, EarlyExit>>;

pub struct Subcommand {
    /// With the groups' flags after its own.
    pub info: CommandInfoWithArgs,
    pub(super) groups: Vec<Group>,
    pub(super) parse: Parser,
    /// The heading under which `--help` lists the command.
    pub(super) section: &'static str,
    /// Flags of its groups that do nothing for it. They are accepted, but not shown.
    unused: &'static [&'static str],
}

impl Subcommand {
    pub fn new<Args>(groups: &[Group], run: fn(Args, Flags) -> Result<Summary>) -> Subcommand
    where
        Args: FromArgs + ArgsInfo + 'static,
    {
        let groups = groups.iter().chain(&[Group::Output]);
        let mut groups: Vec<Group> = groups.flat_map(|group| group.with_implied()).collect();
        let mut info = Args::get_args_info();
        let has_name =
            groups.contains(&Group::Cluster) || info.flags.iter().any(|flag| flag.long == "--name");
        if let (Some(ssh), false) = (
            groups.iter().position(|group| *group == Group::Ssh),
            has_name,
        ) {
            groups.insert(ssh + 1, Group::Name);
        }
        let shared = groups.iter().flat_map(|group| group.flags());
        let flags = info
            .flags
            .iter()
            .chain(shared.filter(|flag| flag.long != "--help"));
        // argh's descriptions can only borrow, and the program needs these until it ends.
        info.flags = flags.map(copy_of).collect::<Vec<_>>().leak();
        let name = info.name;
        let parse = move |words: &[&str]| {
            let args = Args::from_args(&[PROGRAM, name], words)?;
            Ok(Box::new(move |flags| run(args, flags)) as Action)
        };
        Subcommand {
            info,
            groups,
            parse: Box::new(parse),
            section: "",
            unused: &[],
        }
    }

    pub fn under(self, section: &'static str) -> Subcommand {
        Subcommand { section, ..self }
    }

    pub fn hiding(self, unused: &'static [&'static str]) -> Subcommand {
        Subcommand { unused, ..self }
    }

    /// The flags that its help lists.
    pub(super) fn offered_flags(&self) -> impl Iterator<Item = &'static FlagInfo<'static>> {
        self.info
            .flags
            .iter()
            .filter(|flag| !self.unused.contains(&flag.long))
    }

    pub(super) fn offers(&self, flag: &str) -> bool {
        self.offered_flags().any(|own| own.long == flag)
    }

    /// Flags that it accepts and drops, so that a script can give one set of flags to every command.
    pub(super) fn tolerated_flags(&self) -> Vec<&'static FlagInfo<'static>> {
        if !self.groups.contains(&Group::File) {
            return Vec::new();
        }
        let groups = [Group::Ssh, Group::Yes, Group::Parallel, Group::Timeout];
        groups.into_iter().flat_map(Group::flags).collect()
    }

    /// `None` for one of the command's own flags.
    pub(super) fn group_of(&self, flag: &str) -> Option<Group> {
        let has_it = |group: &&Group| group.flags().iter().any(|own| own.long == flag);
        self.groups.iter().find(has_it).copied()
    }
}

/// argh's type cannot be cloned.
fn copy_of(flag: &FlagInfo<'static>) -> FlagInfo<'static> {
    FlagInfo {
        kind: match flag.kind {
            FlagInfoKind::Switch => FlagInfoKind::Switch,
            FlagInfoKind::Option { arg_name } => FlagInfoKind::Option { arg_name },
        },
        optionality: match flag.optionality {
            Optionality::Required => Optionality::Required,
            Optionality::Optional => Optionality::Optional,
            Optionality::Repeating => Optionality::Repeating,
            Optionality::Greedy => Optionality::Greedy,
        },
        ..*flag
    }
}

/// Turns fresh Linux machines into a Kubernetes cluster, with kubeadm and ssh.
#[derive(ArgsInfo)]
#[argh(
    example = "{command_name} setup-master m1\n{command_name} setup-workers --master m1 w1 w2 w3\n{command_name} up --master m1 w1 w2 w3    # both at once",
    note = "A HOST is [user@]name[:port], an ssh_config alias, or a range: w[01:12].\n\
            Most flags can also be set as K8S_CLUSTER_<FLAG>, such as K8S_CLUSTER_MASTER.\n\
            COMMAND --help describes a command, and --version prints the version.",
    error_code(1, "a step failed"),
    error_code(2, "bad usage or input"),
    error_code(3, "a check failed, and nothing was changed"),
    error_code(4, "a wait timed out"),
    error_code(130, "interrupted")
)]
pub(super) struct Cli {}

/// The whole program's description, from which the help, the man page and the completions are made.
pub fn describe(commands: Vec<Subcommand>) -> CommandInfoWithArgs {
    let entry = |command: Subcommand| SubCommandInfo {
        name: command.info.name,
        command: CommandInfoWithArgs {
            flags: command
                .offered_flags()
                .map(copy_of)
                .collect::<Vec<_>>()
                .leak(),
            ..command.info
        },
    };
    CommandInfoWithArgs {
        commands: commands.into_iter().map(entry).collect(),
        ..Cli::get_args_info()
    }
}
