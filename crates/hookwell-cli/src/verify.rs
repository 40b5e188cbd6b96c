//! `hookwell verify`

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use hookwell::{
    Delivery, Hint, KeyRequest, Request, Scheme, UrlParts, Verifier, VerifyError, adapter,
};
use serde_json::json;

use crate::{
    capture::{self, Capture},
    fault::{Fault, Outcome},
    input::{SigningArgs, read_bytes},
    output::{self, count, safe},
    request_file,
};

const HELP: &str = "\
A raw request may have CRLF or LF, and its body ends where Content-Length or chunked coding says,
or else with the file. Of a HAR file, the first POST is read. Nothing is repaired, and a form that
was exported as fields has lost its signed bytes. Given no key, `verify` fetches the provider's
published one.

A cause that ends in a code is a hint: hookwell undid that mistake, and the check then passed. One
that starts with \"probably\" is a guess. --json prints `ok` with `id`, `type` and `test`, or with
`code`, `message` and `hints`. The codes are:

- with exit 1: `missing_header`, `malformed_header`, `timestamp_too_old`, `timestamp_in_future`,
  `signature_mismatch`, `wrong_recipient`, `body_too_large`, `key_unavailable`
- with exit 2: `bad_key`, `bad_scheme`, `bad_input`
- of hints: `key_encoding`, `body_reformatted`, `body_compressed`, `body_base64`,
  `trailing_newline`, `line_endings`, `timestamp_in_milliseconds`, `other_provider`, `url_differs`

Examples:
  hookwell verify --provider stripe --secret-file secret.txt --request captured.http
  hookwell verify --provider github --header 'X-Hub-Signature-256: sha256=…' --body body.json
  hookwell verify --provider paypal --set webhook_id=8PT597110X687430L --request exported.har
  hookwell verify --provider slack --request - --now 1767225600 --json < captured.http";

#[derive(clap::Args)]
#[command(after_help = HELP)]
#[command(group(clap::ArgGroup::new("input").required(true).args(["body", "request"])))]
pub(crate) struct Args {
    #[command(flatten)]
    signing: SigningArgs,
    /// A header of the request; repeats
    #[arg(long, short = 'H', value_name = "NAME: VALUE", conflicts_with = "request")]
    header: Vec<String>,
    /// The body, exactly as it was sent; - is standard input
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// A whole raw HTTP/1.1 request, or a HAR file; - is standard input
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    /// The public URL with the request's query, for providers that sign it
    #[arg(long)]
    url: Option<String>,
    /// The time to judge by, such as when the request arrived
    #[arg(long, value_name = "UNIX_SECONDS", value_parser = unix_time)]
    now: Option<SystemTime>,
    /// How far the timestamp may be from that time [default: the provider's]
    #[arg(long, value_name = "SECONDS")]
    tolerance: Option<u64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn unix_time(text: &str) -> Result<SystemTime, &'static str> {
    const WANTED: &str = "wanted Unix seconds, such as 1767225600";

    let seconds: u64 = text.trim().parse().map_err(|_| WANTED)?;
    if seconds > jiff::Timestamp::MAX.as_second().unsigned_abs() {
        return Err(WANTED);
    }
    Ok(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
}

pub(crate) async fn run(args: Args) -> Outcome {
    judge(&args).await.inspect_err(|fault| {
        if args.json {
            print_refusal(fault.code, &fault.message, &[]);
        }
    })
}

async fn judge(args: &Args) -> Outcome {
    let verifier = verifier(args)?;
    let capture = read_request(args, verifier.scheme())?;
    let url = args.url.as_deref().filter(|_| verifier.scheme().signs_url());
    let mut request = Request::new(&capture.headers, &capture.body)
        .with_method(&capture.method)
        .with_target(&capture.target);
    let target;
    if let Some(url) = url.and_then(|url| UrlParts::parse(url.trim()))
        && url.query.is_some()
    {
        target = UrlParts { path: request.path(), ..url }.target();
        request = request.with_target(&target);
    }

    let (verifier, refused) = match verifier.key_request(request) {
        Ok(Some(wanted)) => (fetch_keys(&verifier, &wanted).await?, None),
        unfetched => (verifier, unfetched.err()),
    };
    let result = refused.map_or_else(|| verifier.verify_request(request), Err);
    let mut hints = verifier.explain(request);
    if result.is_err() && hints.is_empty() && !capture.surplus.is_empty() {
        // An editor that changes a body's line endings leaves its Content-Length too small.
        hints = verifier.explain(request.with_body(&[&*capture.body, &capture.surplus].concat()));
    }
    if capture.missing > 0 && hints.is_empty() {
        let missing = count(capture.missing as u64, "byte");
        return Err(Fault::usage(format!("the body is {missing} short of its Content-Length")));
    }
    match (&result, args.json) {
        (Ok(delivery), true) => output::print_json(&json!({
            "ok": true,
            "id": delivery.id(),
            "type": delivery.event_type(),
            "test": delivery.fields().is_test(),
        })),
        (Ok(delivery), false) => describe_success(delivery, verifier.scheme()),
        (Err(error), true) => print_refusal(error.code(), &error.to_string(), &hints),
        (Err(error), false) => describe_failure(error, &hints, &capture, verifier.scheme()),
    }
    Ok(result.is_ok())
}

fn verifier(args: &Args) -> Result<Verifier, Fault> {
    let mut scheme = args.signing.scheme()?;
    if let Some(seconds) = args.tolerance {
        scheme = scheme.with_tolerance(Duration::from_secs(seconds));
    }
    if scheme.signs_url() {
        let lacking = || Fault::usage(format!("{} signs the URL, so give --url", scheme.name()));
        let url = args.url.as_ref().ok_or_else(lacking)?;
        scheme = scheme.with_url(url);
    }
    let now = args.now.unwrap_or_else(SystemTime::now);
    let keys = args.signing.verifying_keys(&scheme)?;
    Ok(Verifier::new(scheme, keys)?.with_clock(move || now))
}

async fn fetch_keys(verifier: &Verifier, wanted: &KeyRequest) -> Result<Verifier, Fault> {
    adapter::fetch_keys_once(verifier, wanted).await.map_err(|error| {
        Fault::failed(format!("{error}; try again, or give the key with --secret or --secret-file"))
            .with_code("key_unavailable")
    })
}

fn read_request(args: &Args, scheme: &Scheme) -> Result<Capture, Fault> {
    if let Some(path) = &args.request {
        return request_file::read(path, scheme.max_body());
    }
    let headers = capture::parse_headers(args.header.join("\n").as_bytes())
        .map_err(|problem| Fault::usage(format!("--header: {problem}")))?;
    let body = args.body.as_deref().map(|path| read_bytes("--body", path, scheme.max_body()));
    Ok(Capture::new("POST", "/", headers, body.transpose()?.unwrap_or_default()))
}

fn print_refusal(code: &str, message: &str, hints: &[Hint]) {
    let hints = hints.iter().map(|hint| json!({"code": hint.code(), "message": hint.to_string()}));
    let hints: Vec<_> = hints.collect();
    output::print_json(&json!({ "ok": false, "code": code, "message": message, "hints": hints }));
}

fn describe_success(delivery: &Delivery<'_>, scheme: &Scheme) {
    output::print(&format!("ok: a genuine request from {}", safe(scheme.name())));
    detail("id", delivery.id().as_deref().unwrap_or("(none)"));
    detail("type", delivery.event_type().as_deref().unwrap_or("(none)"));
    detail("key", delivery.key_label());
    if delivery.fields().is_test() {
        detail("test", "the provider marks this as a test event");
    }
    if !scheme.signs_body() {
        detail("note", "the signature doesn't cover the whole body");
    } else if delivery.id().is_some() && !scheme.signs_id() {
        detail("note", "the signature doesn't cover the id");
    }
}

fn describe_failure(error: &VerifyError, hints: &[Hint], capture: &Capture, scheme: &Scheme) {
    output::print(&format!("error[{}]: {}", error.code(), safe(&error.to_string())));
    let headers = count(capture.headers.len() as u64, "header");
    let bytes = count(capture.body.len() as u64, "byte");
    detail("read", &format!("{headers} and a body of {bytes}, as {}", scheme.name()));
    if !capture.surplus.trim_ascii().is_empty() {
        let surplus = count(capture.surplus.len() as u64, "byte");
        detail("note", &format!("the file goes on for {surplus} past its Content-Length"));
    }
    for hint in hints {
        detail("cause", &format!("{} [{}]", hint.cause(), hint.code()));
        detail("fix", hint.fix());
    }
    if hints.is_empty() {
        let (cause, fix) = usual_cause(error);
        detail("cause", cause);
        detail("fix", fix);
    }
}

/// What is left to say when no mistake could be proved.
fn usual_cause(error: &VerifyError) -> (&'static str, &'static str) {
    match error {
        VerifyError::MissingHeader { .. } => (
            "probably the header was left out of the capture, or dropped by a proxy",
            "give every header that the provider sent, and check --provider",
        ),
        VerifyError::MalformedHeader { .. } => (
            "probably the header was cut off or changed when it was copied",
            "copy it again, exactly as it was received",
        ),
        VerifyError::TimestampTooOld { .. } => (
            "probably the request was captured earlier; its signature is not yet proved",
            "give the time of its arrival with --now",
        ),
        VerifyError::TimestampInFuture { .. } => (
            "probably one of the two clocks is wrong; the signature is not yet proved",
            "set this machine's clock, or give the right time with --now",
        ),
        VerifyError::WrongRecipient { .. } => (
            "probably the request is for another account, or a setting is wrong",
            "compare each --set with the provider's settings for this endpoint",
        ),
        _ => (
            "probably the secret is another endpoint's or mode's, or else the body was changed",
            "copy this endpoint's secret again, and capture the body before anything parses it",
        ),
    }
}

fn detail(label: &str, text: &str) {
    output::print(&format!("{label:>7}: {}", safe(text)));
}
