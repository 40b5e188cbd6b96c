//! Copies the manual's Rust snippets to `PAGE/HEADING.rs`, so that tests can run its handlers.

use std::{collections::BTreeMap, env, fs, io, path::Path};

const PAGES: [&str; 4] =
    ["../README.md", "../docs/handlers.md", "../docs/receiving.md", "../docs/tutorial.md"];

fn main() -> io::Result<()> {
    let output = env::var_os("OUT_DIR").expect("Cargo sets it");
    for page in PAGES {
        println!("cargo::rerun-if-changed={page}");
        let folder = Path::new(&output).join(Path::new(page).file_stem().expect("a file"));
        // The file of a heading that is gone must not keep its test passing.
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        for (heading, code) in snippets(&fs::read_to_string(page)?) {
            fs::write(folder.join(format!("{heading}.rs")), code)?;
        }
    }
    Ok(())
}

/// The Rust under each heading, with the lines that rustdoc hides.
fn snippets(page: &str) -> BTreeMap<String, String> {
    let mut snippets = BTreeMap::<_, String>::new();
    let mut heading = String::new();
    let mut language = None;
    for line in page.lines() {
        if let Some(tag) = line.strip_prefix("```") {
            language = if language.is_none() { Some(tag) } else { None };
        } else if language.is_some_and(|tag| tag.starts_with("rust")) {
            let code = snippets.entry(heading.clone()).or_default();
            code.push_str(line.strip_prefix("# ").unwrap_or(line));
            code.push('\n');
        } else if language.is_none() && line.starts_with('#') {
            heading = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        }
    }
    snippets
}
