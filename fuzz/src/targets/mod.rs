//! The targets. Each has a folder in `seeds` and a file in `dictionaries`, under its name.

mod admin;
mod export;
mod json;
mod keys;
mod request;
mod scheme_file;
mod settings;
mod signed_body;
mod values;

pub(crate) fn by_name(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "admin" => admin::run,
        "export" => export::run,
        "json" => json::run,
        "keys" => keys::run,
        "request" => request::run,
        "scheme_file" => scheme_file::run,
        "settings" => settings::run,
        "signed_body" => signed_body::run,
        "values" => values::run,
        _ => return None,
    })
}
