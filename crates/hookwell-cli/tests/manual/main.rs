//! Keeps the manual's references in step with the code, and its links unbroken.
//!
//! With `HOOKWELL_WRITE_DOCS=1`, these tests write the references in place of checking them.

mod api;
mod commands;
mod links;
mod markdown;
mod settings;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// What is above this line of a reference is written by hand.
const MARK: &str = "<!-- The rest is generated from the code. CONTRIBUTING.md says how. -->\n";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn keep_current(page: &str, generated: &str) {
    let path = repository().join(page);
    let found = fs::read_to_string(&path).unwrap();
    let (introduction, _) = found.split_once(MARK).expect("the page has the mark");
    let wanted = format!("{introduction}{MARK}\n{}\n", generated.trim_end());
    if found == wanted {
        return;
    }
    if env::var_os("HOOKWELL_WRITE_DOCS").is_some() {
        return fs::write(path, wanted).unwrap();
    }
    let same = found.lines().zip(wanted.lines()).take_while(|(a, b)| a == b).count();
    panic!(
        "{page} is not current from line {} on. To write it again, run\n\
         HOOKWELL_WRITE_DOCS=1 cargo test --workspace --test manual current",
        same + 1
    );
}

#[test]
fn the_reference_of_the_settings_is_current() {
    keep_current("docs/gateway-reference.md", &settings::reference());
}

#[test]
fn the_reference_of_the_commands_is_current() {
    keep_current("docs/cli.md", &commands::reference());
}

#[tokio::test]
async fn the_reference_of_the_api_is_current() {
    keep_current("docs/api.md", &api::reference().await);
}
