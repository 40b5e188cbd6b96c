//! `hookwell check`

use hookwell_testkit::{Check, Verdict};
use serde_json::json;

use crate::{endpoint::EndpointArgs, fault::Outcome, output, table::Table};

const HELP: &str = "\
The endpoint must accept a genuine request, a duplicate, and one signed with two keys. It must
refuse a forged, an unsigned, an altered and a stale one, which counts only if it accepts the
genuine. What the scheme can't have is skipped. Only answers are judged, so `check` can't see
whether a duplicate ran twice. The genuine events reach your handler, so use a test system.

Examples:
  hookwell check --provider stripe --url http://localhost:3000/hook
  hookwell check --provider square --url https://example.com/hook \\
      --connect-to http://localhost:3000/hook --type payment.created";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    endpoint: EndpointArgs,
    /// Print one JSON object for each check
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args) -> Outcome {
    let (sender, events) = args.endpoint.open()?;
    let checks = sender.check(|| events.make(None)).await?;
    let number = |verdict| checks.iter().filter(|check| check.verdict() == verdict).count();
    let [passed, failed, skipped] =
        [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(number);
    if args.json {
        for check in &checks {
            let line =
                json!({ "check": check.name(), "result": result(check), "detail": check.detail() });
            output::print_json(&line);
        }
    } else {
        let mut table = Table::new(["RESULT", "THE ENDPOINT", "DETAIL"]);
        for check in &checks {
            table.add([result(check), check.name(), check.detail()]);
        }
        table.flush();
        output::print(&format!("\n{passed} passed, {failed} failed, {skipped} skipped"));
    }
    Ok(failed == 0)
}

fn result(check: &Check) -> &'static str {
    match check.verdict() {
        Verdict::Passed => "pass",
        Verdict::Skipped => "skip",
        _ => "fail",
    }
}
