//! The commands that the runbook and the help give, and what the runbook says that they print.

use std::{path::Path, process::Command};

use super::shop::Shop;
use crate::support::run;

struct Example {
    command: String,
    /// The lines that the manual shows below it.
    output: Vec<String>,
}

/// A page's uses of `hookwell inbox`, but for `tail`, which never ends, and `forward`.
fn examples(page: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    let mut is_output = false;
    for line in page.replace("\\\n", " ").lines().map(str::trim) {
        let command = line.trim_start_matches("$ ");
        if command.starts_with("hookwell inbox ") {
            is_output = line.starts_with("$ ");
            examples.push(Example { command: command.to_owned(), output: Vec::new() });
        } else if line == "```" {
            is_output = false;
        } else if is_output {
            examples.last_mut().unwrap().output.push(line.to_owned());
        }
    }
    examples.retain(|example| {
        !example.command.contains(" tail") && !example.command.contains(" forward")
    });
    examples
}

/// A line's words, with `#` for each run of counts, times and lengths of time.
fn words(line: &str) -> Vec<&str> {
    let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let mut words: Vec<_> =
        line.split_whitespace().map(|word| if is_number(word) { "#" } else { word }).collect();
    words.dedup_by(|a, b| *a == "#" && *b == "#");
    words
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn every_inbox_command_in_the_manual_prints_what_it_shows() {
    let folder = Path::new(env!("CARGO_BIN_EXE_hookwell")).parent().unwrap();
    let this_host = format!(" on {}:", whoami::hostname().unwrap());
    let mut lines_compared = 0;
    let help = run("inbox --help", &[]).exits(0).out;
    for page in [include_str!("../../../../../docs/operating.md"), &help] {
        assert!(examples(page).len() > 10, "few commands were found in\n{page}");
        let shop = Shop::sqlite();
        shop.in_trouble().await;
        for Example { command, mut output } in examples(page) {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", &command]).env("PATH", folder).env("HOOKWELL_DATABASE", &shop.url);
            let ran = shell.env("HOOKWELL_ACTOR", "ops@web-1").output().unwrap();
            assert!(ran.status.success(), "{command}: {}", String::from_utf8_lossy(&ran.stderr));

            // The shop has no endpoint and no reconciler, so these tables have only their headings.
            if command.contains(" refusals") || command.contains(" sweeps") {
                output.truncate(1);
            }
            let printed = String::from_utf8(ran.stdout).unwrap().replace(&this_host, " on web-1:");
            let mut rest = printed.lines().map(words);
            for line in &output {
                assert!(
                    rest.any(|found| found == words(line)),
                    "{command}: no {line:?} in\n{printed}"
                );
                lines_compared += 1;
            }
        }
    }
    assert!(lines_compared > 20, "only {lines_compared} lines of output were found");
}
