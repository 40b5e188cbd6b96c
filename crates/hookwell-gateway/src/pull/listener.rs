//! The client of a pull destination, which posts each event to a URL of its own.

use std::{
    convert::Infallible,
    fmt,
    num::NonZeroU32,
    pin::{Pin, pin},
    time::{Duration, SystemTime},
};

use futures_util::{
    FutureExt,
    future::{Fuse, FusedFuture},
};
use http::{
    HeaderMap, HeaderName, HeaderValue, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{sleep, timeout};

use super::{
    PREFIX,
    wire::{Ack, Count, Events, Extend, Nack, Outcome, Problem, Pulled, Span, Take},
};
use crate::{
    Error,
    config::names_a_secret,
    post::{Answer, Clients, Target, Verdict},
};

/// Under the 30 s after which many proxies give up on an answer.
const WAIT: Duration = Duration::from_secs(20);
const LEASE: Duration = Duration::from_secs(15);
/// How long the gateway may be silent, beyond a wait. A connection from before a sleep stays so.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// How long an event that is under way may take after the signal to stop.
const GRACE: Duration = Duration::from_secs(5);

/// Takes a pull destination's events one at a time, and posts each as the gateway would have.
/// `hookwell listen` runs it.
pub struct Listener {
    gateway: Target,
    forward: Target,
}

/// What a [`Listener`] reports. Its texts come from senders and servers, and hold no secret.
#[derive(Debug)]
#[non_exhaustive]
pub enum Heard<'a> {
    /// The gateway has answered, for the first time or again.
    Connected,
    /// The gateway can't be reached, for this reason. The listener goes on trying.
    Disconnected(&'a str),
    /// An event was posted.
    #[non_exhaustive]
    Event {
        /// Its source.
        source: &'a str,
        /// Its id.
        id: &'a str,
        /// Its type.
        event_type: Option<&'a str>,
        /// Its attempt, from 1.
        attempt: u32,
        /// The status and the start of an error's body, or why there was no answer.
        answer: &'a str,
    },
}

impl Listener {
    /// A listener at `url`, which ends in `/_pull/` and the destination's name.
    ///
    /// # Errors
    ///
    /// If a URL or the token can't be used.
    pub fn new(url: &str, token: &str, forward: &str) -> Result<Self, Error> {
        let clients = Clients::default();
        let target = |url, what| {
            Target::new(url, &clients).map_err(|why| Error::config(format!("{what}: {why}")))
        };
        let mut gateway = target(url, "the gateway's URL")?;
        let name = gateway.url().path().trim_end_matches('/').split_once(PREFIX);
        if name.is_none_or(|(_, name)| name.contains('/')) {
            return Err(Error::config("the gateway's URL must end in /_pull/NAME"));
        }
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::config("the token has a line break or a control character"))?;
        bearer.set_sensitive(true);
        gateway.headers.insert(AUTHORIZATION, bearer);
        gateway.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let mut forward = target(forward, "the URL to forward to")?;
        // Long enough to look around at a breakpoint.
        forward.timeout = Duration::from_mins(10);
        Ok(Self { gateway, forward })
    }

    /// Works until `stop`, through any outage of the gateway or the application.
    ///
    /// # Errors
    ///
    /// If the gateway refuses the token, or has no such destination.
    pub async fn run(
        &self,
        stop: impl Future<Output = ()>,
        report: impl FnMut(Heard<'_>),
    ) -> Result<(), Error> {
        let stop = pin!(stop.fuse());
        Session { listener: self, report, is_connected: None }.run(stop).await
    }

    async fn post(&self, event: &Pulled) -> Answer {
        let mut headers = HeaderMap::new();
        for (name, value) in &event.headers {
            if let (Ok(name), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                let name_text = name.as_str();
                value.set_sensitive(name_text.contains("signature") || names_a_secret(name_text));
                headers.append(name, value);
            }
        }
        let url = self.forward.url_with(event.query.as_deref());
        self.forward.post(url, headers, event.body.bytes().unwrap_or_default()).await
    }
}

/// Why a call gave no result.
enum Trouble {
    /// Trying again may help.
    Passing(String),
    Refused(Error),
}

struct Session<'a, R> {
    listener: &'a Listener,
    report: R,
    /// `None` before the first call has ended.
    is_connected: Option<bool>,
}

impl<R: FnMut(Heard<'_>)> Session<'_, R> {
    async fn run(
        mut self,
        mut stop: Pin<&mut Fuse<impl Future<Output = ()>>>,
    ) -> Result<(), Error> {
        let mut pause = Duration::ZERO;
        loop {
            let event = tokio::select! {
                event = self.next_event(pause) => event?,
                () = &mut stop => return Ok(()),
            };
            let cut_off = stop.as_mut().then(|()| sleep(GRACE));
            let outcome = tokio::select! {
                outcome = self.forward(&event) => outcome?,
                () = cut_off => return self.give_back(&event).await,
            };
            if stop.is_terminated() {
                return Ok(());
            }
            // An application that is down would otherwise be tried with the whole backlog.
            pause =
                if outcome == Some(Outcome::Postponed) { longer(pause) } else { Duration::ZERO };
        }
    }

    async fn next_event(&mut self, pause: Duration) -> Result<Pulled, Error> {
        sleep(pause).await;
        loop {
            let asked_at = SystemTime::now();
            let take = |is_connected: bool| Take {
                max: Some(NonZeroU32::MIN),
                // An answer at once shows that the gateway is there.
                wait: is_connected.then_some(Span(WAIT)),
                lease: Some(Span(LEASE)),
            };
            let Events { mut events } = self.insist("take", take).await?;
            let Some(event) = events.pop() else { continue };
            // If this machine has slept meanwhile, the event may have gone to another by now.
            let is_fresh = asked_at.elapsed().is_ok_and(|elapsed| elapsed < LEASE / 3);
            if is_fresh || self.insist::<Count, _>("extend", |_| extension(&event)).await?.count > 0
            {
                return Ok(event);
            }
        }
    }

    /// Posts the event and tells the gateway how that went. Gives `None` for a success.
    async fn forward(&mut self, event: &Pulled) -> Result<Option<Outcome>, Error> {
        let answer = tokio::select! {
            answer = self.listener.post(event) => answer,
            never = keep_lease(self.listener, event) => match never {},
        };
        (self.report)(Heard::Event {
            source: &event.source,
            id: &event.id,
            event_type: event.event_type.as_deref(),
            attempt: event.attempt,
            answer: &answer.summary,
        });
        let receipts = || vec![event.receipt.clone()];
        let outcome = match answer.verdict {
            Verdict::Accepted => {
                self.insist::<Count, _>("ack", |_| Ack { receipts: receipts() }).await?;
                return Ok(None);
            }
            Verdict::Aborted => Outcome::Dead,
            Verdict::Throttled => Outcome::Postponed,
            _ if answer.status.is_none() => Outcome::Postponed,
            _ => Outcome::Failed,
        };
        let nack = |_| Nack {
            receipts: receipts(),
            error: Some(answer.summary.clone()),
            outcome: Some(outcome),
            delay: (outcome == Outcome::Postponed).then_some(Span(answer.retry_after)),
        };
        self.insist::<Count, _>("nack", nack).await?;
        Ok(Some(outcome))
    }

    /// If this fails, the event waits out its lease.
    async fn give_back(&self, event: &Pulled) -> Result<(), Error> {
        let nack = Nack {
            receipts: vec![event.receipt.clone()],
            error: Some("the listener was stopped".into()),
            outcome: Some(Outcome::Postponed),
            delay: Some(Span(Duration::ZERO)),
        };
        let _ = timeout(GRACE, call::<Count>(self.listener, "nack", &nack)).await;
        Ok(())
    }

    /// Repeats a call until the gateway answers it. `request` is told whether it last did.
    async fn insist<T: DeserializeOwned, Q: Serialize>(
        &mut self,
        name: &str,
        request: impl Fn(bool) -> Q,
    ) -> Result<T, Error> {
        let mut pause = Duration::ZERO;
        loop {
            let result = call(self.listener, name, &request(self.is_connected == Some(true))).await;
            let has_changed = self.is_connected.replace(result.is_ok()) != Some(result.is_ok());
            match result {
                Ok(reply) => {
                    if has_changed {
                        (self.report)(Heard::Connected);
                    }
                    return Ok(reply);
                }
                Err(Trouble::Refused(error)) => return Err(error),
                Err(Trouble::Passing(why)) if has_changed => {
                    (self.report)(Heard::Disconnected(&why));
                }
                Err(Trouble::Passing(_)) => {}
            }
            pause = longer(pause);
            sleep(pause).await;
        }
    }
}

fn longer(pause: Duration) -> Duration {
    (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
}

fn extension(event: &Pulled) -> Extend {
    Extend { receipts: vec![event.receipt.clone()], lease: Some(Span(LEASE)) }
}

async fn keep_lease(listener: &Listener, event: &Pulled) -> Infallible {
    loop {
        sleep(LEASE / 5).await;
        let _ = timeout(LEASE / 3, call::<Count>(listener, "extend", &extension(event))).await;
    }
}

async fn call<T: DeserializeOwned>(
    listener: &Listener,
    name: &str,
    request: &impl Serialize,
) -> Result<T, Trouble> {
    let gateway = &listener.gateway;
    let mut url = gateway.url().clone();
    url.set_path(&format!("{}/{name}", url.path().trim_end_matches('/')));
    let request = serde_json::to_vec(request).expect("it is plain data");
    let patience = if name == "take" { WAIT + PATIENCE } else { PATIENCE };
    let (status, body) =
        gateway.exchange(url, request, patience).await.map_err(Trouble::Passing)?;
    if status == StatusCode::OK
        && let Ok(reply) = serde_json::from_slice(&body)
    {
        return Ok(reply);
    }
    // A proxy answers in its own ways while the gateway behind it restarts.
    Err(match serde_json::from_slice::<Problem>(&body) {
        Ok(Problem { code, message }) if matches!(&*code, "unauthorized" | "not_found") => {
            Trouble::Refused(Error::config(format!("the gateway refuses: {message}")))
        }
        Ok(Problem { message, .. }) => Trouble::Passing(message),
        Err(_) if status.is_redirection() => {
            Trouble::Passing(format!("HTTP {} (redirects are not followed)", status.as_u16()))
        }
        Err(_) => Trouble::Passing(format!("HTTP {}, and not from a gateway", status.as_u16())),
    })
}

/// Leaves out the URLs and the token.
impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").finish_non_exhaustive()
    }
}
