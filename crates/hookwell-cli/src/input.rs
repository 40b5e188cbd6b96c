//! The flags that name a scheme and its keys, and the files behind flags.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use hookwell::{Keys, Scheme, providers};

use crate::fault::Fault;

pub(crate) const SECRET_VARIABLE: &str = "HOOKWELL_SECRET";
const LONGEST_TEXT: usize = 1 << 20;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct SchemeArgs {
    /// A preset from `hookwell providers`
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// A scheme file, for a provider that has no preset
    #[arg(long, value_name = "FILE.toml")]
    scheme: Option<PathBuf>,
}

impl SchemeArgs {
    pub(crate) fn load(&self) -> Result<Scheme, Fault> {
        match &self.scheme {
            Some(path) => Ok(Scheme::from_toml(&read_text("--scheme", path)?)?),
            None => self.provider.as_deref().and_then(providers::by_name).ok_or_else(|| {
                Fault::usage("--provider names no preset; `hookwell providers` lists them")
            }),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct SigningArgs {
    #[command(flatten)]
    scheme: SchemeArgs,
    /// A secret, or a key as text, PEM, a certificate, a JWK or a JWK set; repeats. Other users can
    /// see it, so prefer HOOKWELL_SECRET or a file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    secret: Vec<String>,
    /// A file that holds a secret or key; repeats
    #[arg(long, value_name = "FILE")]
    secret_file: Vec<PathBuf>,
    /// The endpoint's id, for Standard Webhooks' v2a
    #[arg(long, value_name = "ID")]
    endpoint_id: Option<String>,
    /// One of the preset's settings, which `hookwell providers NAME` lists; repeats
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

pub(crate) fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("wanted NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl SigningArgs {
    pub(crate) fn scheme(&self) -> Result<Scheme, Fault> {
        let mut scheme = self.scheme.load()?;
        if let Some(id) = &self.endpoint_id {
            scheme = scheme.with_endpoint_id(id);
        }
        let required = scheme.settings().iter().filter(|setting| setting.is_required());
        let flags: Vec<_> =
            required.map(|setting| format!("--set {}=VALUE", setting.name())).collect();
        if self.settings.is_empty() && !flags.is_empty() {
            let name = scheme.name();
            let flags = flags.join(" and ");
            let message = format!("{name} needs {flags}; see `hookwell providers {name}`");
            return Err(Fault::usage(message).with_code("bad_scheme"));
        }
        for (name, value) in &self.settings {
            scheme = scheme.with_setting(name, value);
        }
        Ok(scheme)
    }

    /// The keys that were given or, if there are none, those that the provider publishes.
    pub(crate) fn verifying_keys(&self, scheme: &Scheme) -> Result<Keys, Fault> {
        let has_variable = std::env::var_os(SECRET_VARIABLE).is_some();
        if scheme.publishes_keys() && !self.has_key_flag() && !has_variable {
            return Ok(Keys::published());
        }
        self.keys()
    }

    fn has_key_flag(&self) -> bool {
        !self.secret.is_empty() || !self.secret_file.is_empty()
    }

    pub(crate) fn keys(&self) -> Result<Keys, Fault> {
        if !self.has_key_flag() {
            return Keys::from_env(SECRET_VARIABLE).map_err(|error| {
                Fault::usage(format!("{error}, and there is no --secret or --secret-file"))
                    .with_code(error.code())
            });
        }
        let given = self.secret.iter().map(|text| Ok(Keys::new(text)));
        let in_files =
            self.secret_file.iter().map(|path| read_secret("--secret-file", path).map(Keys::new));
        given.chain(in_files).collect()
    }
}

pub(crate) fn read_bytes(flag: &str, path: &Path, limit: usize) -> Result<Vec<u8>, Fault> {
    read(path, limit).map_err(|error| unreadable(flag, path, &error))
}

/// The path stays out of the message, in case it is the secret itself.
pub(crate) fn read_secret(flag: &str, path: &Path) -> Result<String, Fault> {
    let text = read(path, LONGEST_TEXT).and_then(utf8);
    text.map_err(|error| Fault::usage(format!("can't read {flag}: {error}")).with_code("bad_key"))
}

fn read_text(flag: &str, path: &Path) -> Result<String, Fault> {
    read(path, LONGEST_TEXT).and_then(utf8).map_err(|error| unreadable(flag, path, &error))
}

fn unreadable(flag: &str, path: &Path, error: &io::Error) -> Fault {
    Fault::usage(format!("can't read {flag} {}: {error}", path.display()))
}

/// Reads a file, or standard input for `-`.
fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    static STDIN_IS_SPENT: AtomicBool = AtomicBool::new(false);

    let source: Box<dyn Read> = match path.to_str() {
        Some("-") if STDIN_IS_SPENT.swap(true, Ordering::Relaxed) => {
            return Err(io::Error::other("another flag has already read standard input"));
        }
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    if source.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::other(format!("it is over the limit of {limit} bytes")));
    }
    Ok(bytes)
}

fn utf8(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8; save it as that"))
}
