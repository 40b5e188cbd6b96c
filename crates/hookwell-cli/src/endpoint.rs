//! What `send` and `check` share: the endpoint, and the events that go to it.

use std::{path::PathBuf, time::Duration};

use hookwell::{Fields, Message, Request, Scheme};
use hookwell_testkit::{Sender, Variant};

use crate::{
    capture,
    fault::Fault,
    input::{SigningArgs, read_bytes},
    output,
};

#[derive(clap::Args)]
pub(crate) struct EndpointArgs {
    #[command(flatten)]
    signing: SigningArgs,
    /// The endpoint
    #[arg(long)]
    url: String,
    /// Send here, while still signing for --url
    #[arg(long, value_name = "URL")]
    connect_to: Option<String>,
    /// The event's type [default: the body's, or for most providers hookwell.test]
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// A body to send byte for byte; - is standard input [default: a sample in the provider's shape]
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// A header to add; repeats
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// How often to retry, after 1, 2, 4… seconds or as Retry-After says
    #[arg(long, value_name = "N", default_value_t = 2)]
    retries: u32,
    /// How long to wait for each answer
    #[arg(long, value_name = "SECONDS", default_value_t = 15)]
    timeout: u64,
}

impl EndpointArgs {
    pub(crate) fn open(&self) -> Result<(Sender, Events), Fault> {
        /// Above any scheme's limit, so that an endpoint's own can be tried.
        const LARGEST_BODY: usize = 256 << 20;

        let scheme = self.signing.scheme()?;
        let mut sender = Sender::new(scheme.clone(), self.signing.keys()?, &self.url)?;
        if let Some(url) = &self.connect_to {
            sender = sender.connect_to(url)?;
        }
        let body = self.body.as_deref().map(|path| read_bytes("--body", path, LARGEST_BODY));
        let body = body.transpose()?;

        let no_headers: [(&str, &str); 0] = [];
        let request = Request::new(&no_headers, body.as_deref().unwrap_or_default());
        let own = body.is_some().then(|| Fields::new(&scheme, request));
        let headers = self.headers()?;
        let with_headers = Fields::new(&scheme, Request::new(&headers, request.body()));
        // With no body yet, only an id that the headers make a difference to is the event's.
        let own_id = with_headers.id().map(String::from).filter(|id| {
            body.is_some() || Fields::new(&scheme, request).id().as_deref() != Some(id)
        });
        let own_type = own.and_then(|fields| fields.event_type()).map(String::from);
        if self.event_type.is_some() && own_type.is_some() && self.event_type != own_type {
            output::remark("note", "the body names its own type, which --type doesn't change");
        }
        let event_type = own_type
            .or(self.event_type.clone())
            .or(with_headers.event_type().map(String::from))
            .unwrap_or(scheme.example_type().into());
        let mut events = Events { scheme, body, headers, own_id, has_id: true, event_type };
        events.check_headers(&sender)?;

        if let Some(body) = &events.body {
            let signed = sender.sign(Variant::Genuine, &events.make(None))?;
            let event = if events.scheme.wraps_event() { body } else { signed.body() };
            let sent = Fields::new(&events.scheme, Request::from(&signed).with_body(event));
            events.has_id = sent.id().is_some();
            let note = |text| output::remark("note", text);
            if signed.body() != body {
                note("this provider wraps the body, or writes its timestamp or signature into it");
            }
            if !events.has_id {
                note("no id is sent: the body has none, and this provider has no header for it");
            }
            if self.event_type.is_some() && sent.event_type().is_none() {
                note("--type is not sent: this provider has no header for it");
            }
        }
        Ok((sender.retries(self.retries).timeout(Duration::from_secs(self.timeout)), events))
    }

    fn headers(&self) -> Result<Vec<(String, String)>, Fault> {
        let headers = capture::parse_headers(self.header.join("\n").as_bytes())
            .map_err(|problem| Fault::usage(format!("--header: {problem}")))?;
        let as_text = |(name, value): (String, Vec<u8>)| {
            (name.to_ascii_lowercase(), String::from_utf8_lossy(&value).into_owned())
        };
        Ok(headers.into_iter().map(as_text).collect())
    }
}

pub(crate) struct Events {
    scheme: Scheme,
    body: Option<Vec<u8>>,
    /// With their names in lower case.
    headers: Vec<(String, String)>,
    /// The id that a given body or header holds, which `--id` can't change.
    pub(crate) own_id: Option<String>,
    has_id: bool,
    event_type: String,
}

impl Events {
    /// An event with this id, or else with a new one.
    pub(crate) fn make(&self, id: Option<String>) -> Message {
        let id = self.own_id.clone().or(id);
        let id = id.unwrap_or_else(|| format!("evt_{:016x}", fastrand::u64(..)));
        let message = match &self.body {
            Some(body) if !self.has_id => {
                Message::new(body.clone()).with_event_type(&self.event_type)
            }
            Some(body) => Message::new(body.clone()).with_id(id).with_event_type(&self.event_type),
            None => Message::example(&self.scheme, &id, &self.event_type),
        };
        self.add_headers(message)
    }

    /// Gives a message the headers of `--header`.
    pub(crate) fn add_headers(&self, mut message: Message) -> Message {
        for (name, value) in &self.headers {
            message = message.with_header(name, value);
        }
        message
    }

    /// Refuses a header that would contradict one that signing or HTTP writes.
    fn check_headers(&self, sender: &Sender) -> Result<(), Fault> {
        if self.headers.is_empty() {
            return Ok(());
        }
        let signed = sender.sign(Variant::Genuine, &self.make(None))?;
        for (name, _) in &self.headers {
            let given = self.headers.iter().filter(|(other, _)| other == name);
            let given = given.map(|(_, value)| value.as_bytes());
            let sent = signed.headers().get_all(name).iter().map(|value| value.as_bytes());
            if !sent.eq(given) || ["content-length", "transfer-encoding"].contains(&name.as_str()) {
                return Err(Fault::usage(format!("--header: hookwell writes {name} itself")));
            }
        }
        Ok(())
    }
}
