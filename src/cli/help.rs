//! `--help`, for 80 columns. argh's own lists every flag in one usage line, and their values nowhere else.

use super::groups::{Group, Topic};
use super::manual::{positional, term};
use super::subcommand::{Cli, PROGRAM, Subcommand};
use argh::{ArgsInfo, CommandInfoWithArgs, FlagInfo};

const WIDTH: usize = 80;

/// The shared flags that most people need. They stand first, with a command's own, so that they are on the first screen.
const MAIN_FLAGS: [&str; 7] = [
    "--master",
    "--file",
    "--user",
    "--identity",
    "--dry-run",
    "--kubernetes-version",
    "--cni",
];

const TOPICS: [(Topic, &str); 6] = [
    (Topic::Main, "Arguments and main flags"),
    (Topic::Cluster, "The cluster"),
    (Topic::Run, "This run"),
    (Topic::Hosts, "Reaching the hosts"),
    (Topic::Downloads, "Versions and downloads"),
    (Topic::Output, "Output"),
];

/// The help for the command of this name, or else for the whole program.
pub fn text(commands: &[Subcommand], name: Option<&str>) -> String {
    match commands
        .iter()
        .find(|command| Some(command.info.name) == name)
    {
        Some(command) => of_command(command),
        None => of_program(commands),
    }
}

fn of_program(commands: &[Subcommand]) -> String {
    let program = Cli::get_args_info();
    let mut text = introduction(&program, PROGRAM, " COMMAND [FLAG...] [ARGUMENT...]", &[]);
    for section in commands.chunk_by(|a, b| a.section == b.section) {
        let rows = section
            .iter()
            .map(|command| (command.info.name.into(), command.info.description.into()));
        text += &format!("\n{}:\n{}", section[0].section, columns(rows, 17));
    }
    text += &format!(
        "\n{}\n\nExit codes:\n",
        textwrap::fill(&program.notes.join("\n\n"), WIDTH)
    );
    for code in program.error_codes {
        text += &format!("  {} {}\n", code.code, code.description);
    }
    text
}

fn of_command(command: &Subcommand) -> String {
    let info = &command.info;
    let arguments: Vec<_> = info.positionals.iter().map(positional).collect();
    let synopsis: String = arguments
        .iter()
        .map(|(spelled, _)| format!(" {spelled}"))
        .collect();
    let name = format!("{PROGRAM} {}", info.name);
    let mut text = introduction(info, &name, &format!(" [FLAG...]{synopsis}"), info.notes);

    let main_rank = |flag: &FlagInfo| MAIN_FLAGS.iter().position(|main| *main == flag.long);
    let topic_of = |flag: &FlagInfo| match main_rank(flag) {
        Some(_) => Topic::Main,
        None => command
            .group_of(flag.long)
            .map_or(Topic::Main, Group::topic),
    };
    let mut flags = Vec::from_iter(command.offered_flags().filter(|flag| flag.long != "--help"));
    flags.sort_by_key(|flag| main_rank(flag).unwrap_or(MAIN_FLAGS.len()));
    for (topic, heading) in TOPICS {
        let mut rows = Vec::new();
        if topic == Topic::Main {
            rows.extend(arguments.clone());
        }
        rows.extend(
            flags
                .iter()
                .filter(|flag| topic_of(flag) == topic)
                .map(|flag| term(flag)),
        );
        if !rows.is_empty() {
            text += &format!("\n{heading}:\n{}", columns(rows.into_iter(), 24));
        }
    }
    text
}

fn introduction(
    command: &CommandInfoWithArgs,
    name: &str,
    synopsis: &str,
    notes: &[&str],
) -> String {
    let filled = |text: &&str| text.replace("{command_name}", name);
    let prose = Vec::from_iter([command.description].iter().chain(notes).map(filled)).join("\n\n");
    let examples = textwrap::indent(
        &command.examples.iter().map(filled).collect::<String>(),
        "  ",
    );
    format!(
        "Usage: {name}{synopsis}\n\n{}\n\nExamples:\n{examples}\n",
        textwrap::fill(&prose, WIDTH)
    )
}

fn columns(rows: impl Iterator<Item = (String, String)>, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let row = |(term, meaning): (String, String)| {
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(&margin)
            .subsequent_indent(&margin);
        let meaning = textwrap::fill(
            &meaning,
            options.word_splitter(textwrap::WordSplitter::NoHyphenation),
        );
        match term.len() + 4 {
            width if width > indent => format!("  {term}\n{meaning}\n"),
            width => format!("  {term}  {}\n", &meaning[width..]),
        }
    };
    rows.map(row).collect()
}
