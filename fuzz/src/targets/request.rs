//! Edits to a genuine request. This reaches all that is parsed before a signature is checked.
//!
//! The first line names a preset. Each other line is `PLACE AT DROPPED TEXT`, which replaces
//! `DROPPED` bytes from `AT` on with `TEXT`.

use base64::prelude::*;
use hookwell::{Delivery, Request, Verifier};

use crate::{
    input::{assert_printable, cut, find, number, text},
    presets::{Genuine, Preset, read},
};

/// The only hosts that a request may have keys fetched from.
const KEY_HOSTS: [&str; 11] = [
    "api.circle.com",
    "api.ebay.com",
    "api.paypal.com",
    "api-m.paypal.com",
    "keys.fireblocks.io",
    "login.microsoftonline.com",
    "ours.example",
    "production.plaid.com",
    "rest.fal.ai",
    "sns.eu-west-1.amazonaws.com",
    "www.googleapis.com",
];

pub(super) fn run(input: &[u8]) {
    let [name, edits] = cut(input, b"\n");
    let genuine = Preset::named(name).genuine();
    let mut edited = Edited::of(genuine);
    for line in edits.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).take(8) {
        edited.apply(line);
    }
    let (method, target) = (text(&edited.method), text(&edited.target));
    let request =
        Request::new(&edited.headers, &edited.body).with_method(&method).with_target(&target);

    let verifier = &genuine.verifier;
    verifier.unsigned_handshake(request);
    verifier.public_key_checks(request);
    if let Some(fetching) = &genuine.fetching {
        assert_fetches_safely(fetching, request);
    }
    match verifier.verify_request(request) {
        Ok(delivery) => {
            verifier.check_head(request).expect("the head of a genuine request passes");
            assert_same_where_signed(genuine, &delivery);
            read(&delivery);
        }
        Err(error) => {
            assert_printable(error);
            if edited.is_explained {
                verifier.explain(request).into_iter().for_each(assert_printable);
            }
        }
    }
}

struct Edited {
    method: Vec<u8>,
    target: Vec<u8>,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
    /// Explaining checks the request many times over, so an input has to ask for it.
    is_explained: bool,
}

impl Edited {
    fn of(genuine: &Genuine) -> Self {
        Self {
            method: b"POST".into(),
            target: genuine.target.clone().into(),
            headers: genuine.headers.clone(),
            body: genuine.body.clone(),
            is_explained: false,
        }
    }

    fn apply(&mut self, line: &[u8]) {
        let [place, at, dropped, new] = cut(line, b" ");
        let edit = |value: &mut Vec<u8>| {
            let start = value.len().min(number(at));
            value.splice(start..value.len().min(start + number(dropped)), new.iter().copied());
        };
        match place {
            b"method" => edit(&mut self.method),
            b"target" => edit(&mut self.target),
            b"body" => edit(&mut self.body),
            b"jose" => self.edit_token(0, edit),
            b"claims" => self.edit_token(1, edit),
            b"explain" => self.is_explained = true,
            b"add" => self.headers.push((text(at), new.to_vec())),
            _ if self.headers.is_empty() => {}
            b"repeat" => self.headers.push(self.headers[number(at) % self.headers.len()].clone()),
            b"remove" => drop(self.headers.remove(number(at) % self.headers.len())),
            header => {
                let index = number(header) % self.headers.len();
                edit(&mut self.headers[index].1);
            }
        }
    }

    /// Edits the JSON in one part of a JWT. Few edits to its base64 would leave it JSON.
    fn edit_token(&mut self, part: usize, edit: impl Fn(&mut Vec<u8>)) {
        let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        for value in self.headers.iter_mut().map(|(_, value)| value).chain([&mut self.body]) {
            let Some(mut start) = find(value, b"eyJ") else { continue };
            let end_of =
                |start: usize| start + value.iter().skip(start).take_while(is_base64).count();
            for _ in 0..part {
                start = value.len().min(end_of(start) + 1);
            }
            let range = start..end_of(start);
            if let Ok(mut json) = BASE64_URL_SAFE_NO_PAD.decode(&value[range.clone()]) {
                edit(&mut json);
                value.splice(range, BASE64_URL_SAFE_NO_PAD.encode(json).into_bytes());
            }
        }
    }
}

/// An edited request that passed must have the genuine one's event and id, if those are signed.
fn assert_same_where_signed(genuine: &Genuine, edited: &Delivery<'_>) {
    let scheme = genuine.verifier.scheme();
    // These sign a form's decoded fields with nothing between them.
    if ["twilio", "mandrill"].contains(&scheme.name()) {
        return;
    }
    let genuine = genuine.verifier.verify_request(genuine.request()).unwrap();
    if scheme.signs_body() {
        assert_eq!(text(edited.event_body()), text(genuine.event_body()), "{}", scheme.name());
    }
    // Adyen signs each item and not the batch, so an item can be repeated.
    let first_id = |delivery: &Delivery<'_>| {
        let whole = delivery.fields();
        whole.items().map_or(whole, |items| items[0]).id().map(String::from)
    };
    if scheme.signs_id() {
        assert_eq!(first_id(edited), first_id(&genuine), "{}", scheme.name());
    }
}

fn assert_fetches_safely(verifier: &Verifier, request: Request<'_>) {
    let Ok(Some(wanted)) = verifier.key_request(request) else { return };
    let url = wanted.to_http().uri().clone();
    assert!(url.scheme_str() == Some("https") && url.query().is_none(), "{url}");
    assert!(KEY_HOSTS.contains(&url.authority().unwrap().as_str()), "{url}");
    assert!(!url.path().contains(".."), "{url}");
}
