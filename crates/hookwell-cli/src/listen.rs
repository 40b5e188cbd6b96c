//! `hookwell listen`

use std::env::VarError;

use hookwell_gateway::{Heard, Listener};

use crate::{
    fault::{Fault, Outcome},
    output,
};

const TOKEN: &str = "HOOKWELL_TOKEN";

const HELP: &str = "\
HOOKWELL_TOKEN is the destination's `pull.token`, and a wrong token or name is exit 2. Listeners
on one destination share its events, so give each person a destination.

It posts one event at a time, and waits 10 minutes for the answer, so you can stop at a
breakpoint. A 2xx ends the event, no answer or a 429 postpones it, `webhook-delivery:
abort-message` makes it a dead letter, and anything else spends an attempt. It reconnects by
itself, and events wait while it is stopped or asleep. One that it took as it fell asleep spends
an attempt.

Examples:
  HOOKWELL_TOKEN=… hookwell listen https://gateway.example/_pull/laptop --forward http://localhost:3000/hook";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// A pull destination: the gateway's address, /_pull/ and the destination's name
    #[arg(value_name = "GATEWAY_URL")]
    url: String,
    /// Post each event here
    #[arg(long, value_name = "URL")]
    forward: String,
}

pub(crate) async fn run(args: Args) -> Outcome {
    let token = match std::env::var(TOKEN) {
        Ok(token) if !token.trim().is_empty() => token,
        Err(VarError::NotUnicode(_)) => return Err(Fault::usage(format!("{TOKEN} is not UTF-8"))),
        _ => return Err(Fault::usage(format!("set {TOKEN} to the destination's `pull.token`"))),
    };
    let listener = Listener::new(&args.url, &token, &args.forward)?;
    let terminated = crate::ui::stop_signal().map_err(Fault::failed)?;
    let stop = async {
        tokio::select! { () = terminated => {}, _ = tokio::signal::ctrl_c() => {} }
    };
    listener.run(stop, report).await?;
    Ok(true)
}

fn report(heard: Heard<'_>) {
    match heard {
        Heard::Connected => output::remark("note", "connected; waiting for events"),
        Heard::Disconnected(why) => {
            output::remark("warning", &format!("no gateway ({why}); trying again"));
        }
        Heard::Event { source, id, event_type, attempt, answer, .. } => {
            let now = jiff::Timestamp::now();
            let event_type = event_type.unwrap_or("-");
            let line = format!("{now:.0} {source} {event_type} {id} attempt {attempt}: {answer}");
            output::print(&output::safe(&line));
        }
        _ => {}
    }
}
