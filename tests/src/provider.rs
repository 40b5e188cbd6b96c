//! A provider with a key of its own.

use hookwell::{Keys, Message, Receiver, Scheme, Signer, Verifier};

use crate::wire::{Edit, Sent};

/// Signs requests, and makes the verifier that accepts them.
#[derive(Debug, Clone)]
pub struct Provider {
    scheme: Scheme,
    secret: String,
}

impl Provider {
    /// A provider with a new key.
    pub fn new(scheme: Scheme) -> Self {
        let key = Keys::generate(&scheme).expect("a new key");
        Self::with_secret(scheme, key.secret())
    }

    /// A provider with this secret or private key.
    pub fn with_secret(scheme: Scheme, secret: &str) -> Self {
        Self { scheme, secret: secret.to_owned() }
    }

    /// Its scheme.
    pub fn scheme(&self) -> Scheme {
        self.scheme.clone()
    }

    /// Its secret or private key.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// Its key.
    pub fn keys(&self) -> Keys {
        Keys::new(self.secret())
    }

    /// A verifier with its key.
    pub fn verifier(&self) -> Verifier {
        Verifier::new(self.scheme(), self.keys()).expect("a usable key")
    }

    /// A receiver with its key.
    pub fn receiver(&self) -> Receiver {
        self.verifier().into()
    }

    /// A signer with its key.
    pub fn signer(&self) -> Signer {
        Signer::new(self.scheme(), self.keys()).expect("a usable key")
    }

    /// A signed request to `/hook`.
    pub fn sign(&self, message: &Message) -> Sent {
        self.signer().sign(message).expect("a message that can be signed").at("/hook")
    }

    /// A signed request with this id and body.
    pub fn deliver(&self, id: &str, body: impl Into<Vec<u8>>) -> Sent {
        self.sign(&Message::new(body).with_id(id))
    }

    /// A small event of this type.
    pub fn typed(&self, id: &str, event_type: &str) -> Sent {
        self.sign(&Message::example(&self.scheme, id, event_type))
    }

    /// A small event.
    pub fn event(&self, id: &str) -> Sent {
        self.typed(id, "invoice.paid")
    }
}
