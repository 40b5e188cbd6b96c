//! The reference of the command line, from clap's definition of it.
//!
//! It lists the arguments, and leaves each command's closing notes and examples to `--help`.

use std::collections::HashMap;

use clap::{Arg, Command};

use crate::markdown::{code_list, table};

pub(crate) fn reference() -> String {
    let definition = hookwell_cli::definition();
    let mut sections = String::new();
    let mut listed = HashMap::new();
    for command in definition.get_subcommands() {
        let name = command.get_name();
        let about = marked_up(&command.get_about().unwrap().to_string());
        sections += &format!("## {name}\n\n`hookwell {}`: {about}.\n\n", usage(command));
        sections += &arguments(command, &mut listed);
    }
    let names = definition.get_subcommands().map(Command::get_name);
    let links: Vec<_> = names.map(|name| format!("[`{name}`](#{name})")).collect();
    format!("The commands are {}.\n\n{sections}", links.join(", "))
}

fn usage(command: &Command) -> String {
    let mut usage = command.get_name().to_owned();
    for argument in command.get_positionals() {
        usage += &format!(" {}", label(argument));
    }
    usage
}

/// `listed` has the first command of each row. A command that shares several rows with an earlier
/// one points there.
fn arguments<'a>(command: &'a Command, listed: &mut HashMap<[String; 2], &'a str>) -> String {
    let mut text = String::new();
    let mut flags = Vec::new();
    for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
        let values = argument.get_possible_values();
        if values.iter().any(|value| value.get_help().is_some()) {
            let actions = values.iter().map(|value| {
                [code_list([value.get_name()]), marked_up(&value.get_help().unwrap().to_string())]
            });
            text += &table(["Action", "Does"], &actions.collect::<Vec<_>>());
        } else {
            let row = [code_list([label(argument)]), meaning(argument)];
            let owner = *listed.entry(row.clone()).or_insert(command.get_name());
            flags.push(Flag { argument, row, owner });
        }
    }
    for group in flags.chunk_by(|a, b| a.heading() == b.heading()) {
        let mut rows = Vec::new();
        for run in group.chunk_by(|a, b| a.owner == b.owner) {
            let owner = run[0].owner;
            if owner == command.get_name() || run.len() == 1 {
                rows.extend(run.iter().map(|flag| flag.row.clone()));
            } else {
                let names =
                    run.iter().map(|flag| format!("--{}", flag.argument.get_long().unwrap()));
                rows.push([code_list(names), format!("As for [`{owner}`](#{owner})")]);
            }
        }
        text += &table([group[0].heading(), "Meaning"], &rows);
    }
    text
}

struct Flag<'a> {
    argument: &'a Arg,
    row: [String; 2],
    owner: &'a str,
}

impl Flag<'_> {
    fn heading(&self) -> &str {
        self.argument.get_help_heading().unwrap_or("Argument")
    }
}

fn label(argument: &Arg) -> String {
    let value = match argument.get_value_names() {
        Some([name, ..]) => name.to_string(),
        _ => argument.get_id().as_str().to_uppercase(),
    };
    let Some(long) = argument.get_long() else {
        return if argument.is_required_set() { value } else { format!("[{value}]") };
    };
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    if !argument.get_action().takes_values() {
        format!("{short}--{long}")
    } else if argument.get_num_args().is_some_and(|count| count.min_values() == 0) {
        format!("{short}--{long} [{value}]")
    } else {
        format!("{short}--{long} {value}")
    }
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_help().unwrap_or_else(|| panic!("{} needs help", argument.get_id()));
    let mut text = help.to_string().replace(" [default: ", ". Default: ").replace(']', "");
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        if !values.is_empty() {
            text += &format!(": {}", code_list(values.iter().map(|value| value.get_name())));
        }
        if let [default] = argument.get_default_values() {
            text += &format!(". Default: `{}`", default.display());
        }
    }
    if let Some(variable) = argument.get_env() {
        text += &format!(". Or set {}", variable.display());
    }
    marked_up(&text)
}

/// Help is plain text, so its flags, variables, paths and patterns have yet to be marked as code.
fn marked_up(help: &str) -> String {
    let mut parts: Vec<_> = help.split('`').map(String::from).collect();
    for outside_code in parts.iter_mut().step_by(2) {
        *outside_code = outside_code.split_inclusive([' ', '\n']).map(marked_word).collect();
    }
    parts.join("`").replace(" - is ", " `-` is ")
}

fn marked_word(text: &str) -> String {
    let (word, rest) = text.split_at(text.trim_end().trim_end_matches(['.', ',', ';']).len());
    let is_code = word.starts_with("--")
        || word.starts_with('/')
        || word.starts_with("HOOKWELL_")
        || word.contains(['*', '@'])
        || word.ends_with("://");
    if is_code { format!("`{word}`{rest}") } else { text.to_owned() }
}
