//! Any text as the gateway's settings file. The input's parts are that file, the file
//! `fuzzed.secret`, and the body of an event that is then routed.

use std::{fs, path::PathBuf, sync::LazyLock};

use hookwell_gateway::{Config, Fate, Sample};
use tempfile::TempDir;
use toml::de::{DeTable, DeValue};

use crate::input::{assert_printable, parts, text};

/// It serves as a signing secret, an API key, a token and a master key.
const SECRET: &str = "bx0MO1p56PfWxbSjkoFwb15NPCsaCfjn1sW0o5KBcGU=";

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    let files = [
        ("plain.secret", SECRET),
        ("app.secret", &format!("whsec_{SECRET}")),
        ("acme.toml", include_str!("../../seeds/scheme_file/acme.toml")),
    ];
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    folder
});

pub(super) fn run(input: &[u8]) {
    let [settings, secret, body] = parts(input);
    let settings = text(settings);
    let table = DeTable::parse(settings.trim_start_matches('\u{FEFF}'));
    let table = table.map(|table| DeValue::Table(table.into_inner()));
    if table.as_ref().is_ok_and(|table| reaches_outside("", table)) {
        return;
    }
    write("fuzzed.secret", secret);
    let config = match Config::from_file(write("hookwell.toml", settings.as_bytes())) {
        Ok(config) => config,
        Err(error) => return assert_fit_for_a_log(&error.to_string(), &settings),
    };
    for warning in config.warnings() {
        assert_fit_for_a_log(warning, &settings);
    }

    let table = table.expect("accepted settings are TOML");
    for (source, _) in table.get("sources").unwrap().get_ref().as_table().unwrap() {
        let source = Some(source.get_ref().to_string());
        let sample = Sample { source, body: body.to_vec(), ..Sample::default() };
        for event in config.events_of(&sample).unwrap().iter().take(3) {
            for (_, fate) in config.route(event) {
                if let Fate::Dead(why) = fate {
                    assert_printable(why);
                }
            }
        }
    }
}

fn write(name: &str, contents: &[u8]) -> PathBuf {
    let path = FOLDER.path().join(name);
    fs::write(&path, contents).unwrap();
    path
}

/// Whether the settings would read a file outside their folder, or one of our variables.
fn reaches_outside(key: &str, value: &DeValue<'_>) -> bool {
    match (key, value) {
        (_, DeValue::Table(table)) => {
            table.iter().any(|(key, value)| reaches_outside(key.get_ref(), value.get_ref()))
        }
        (_, DeValue::Array(items)) => items.iter().any(|item| reaches_outside(key, item.get_ref())),
        ("file" | "scheme", DeValue::String(path)) => path.contains(['/', '\\']),
        ("env", DeValue::String(name)) => std::env::var_os(name.trim()).is_some(),
        _ => false,
    }
}

fn assert_fit_for_a_log(message: &str, settings: &str) {
    let secret = &SECRET[..16];
    assert!(!message.contains(secret) || settings.contains(secret), "a secret in {message:?}");
    assert_printable(message);
}
