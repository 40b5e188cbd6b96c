//! `hookwell keygen`

use hookwell::Keys;
use serde_json::{Value, json};

use crate::{fault::Outcome, input::SchemeArgs, output};

const HELP: &str = "\
A pair is two lines: the private key, for `send` and `check`, and then the public key, which a
receiver takes in place of the published ones. Or serve the `public_jwk` that --json prints, and
give its address as the setting `jwks_url`.

Examples:
  export HOOKWELL_SECRET=$(hookwell keygen --provider stripe)
  hookwell keygen --provider clemta --pair --json";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    scheme: SchemeArgs,
    /// Make a key pair, where the provider has shared secrets too
    #[arg(long)]
    pair: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let scheme = args.scheme.load()?;
    let key = if args.pair { Keys::generate_pair(&scheme) } else { Keys::generate(&scheme) }?;
    if args.json {
        let jwk = key.public_jwk().and_then(|jwk| jwk.parse::<Value>().ok());
        output::print_json(
            &json!({ "secret": key.secret(), "public_key": key.public_key(), "public_jwk": jwk }),
        );
    } else {
        output::print(key.secret());
        if let Some(public_key) = key.public_key() {
            output::print(public_key);
        }
    }
    Ok(true)
}
