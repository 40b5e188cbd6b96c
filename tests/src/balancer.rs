//! The sender that reaches a fleet's replicas.

use std::{cell::RefCell, net::SocketAddr, rc::Rc};

use hookwell::Message;
use hookwell_testkit::{Attempt, Sender, Variant};

use crate::wait::until;

/// Where each replica listens. The port is 0 while one is being restarted.
pub type Addresses = Rc<RefCell<Vec<SocketAddr>>>;

/// A sender behind a load balancer, which follows the replicas across restarts.
#[derive(Debug, Clone)]
pub struct Balancer {
    sender: Sender,
    addresses: Addresses,
}

impl Balancer {
    /// Sends to `/hook` at these addresses.
    pub fn new(sender: Sender, addresses: Addresses) -> Self {
        Self { sender, addresses }
    }

    /// One attempt at one replica, counted round the fleet. `None` if that is being restarted.
    pub async fn attempt(
        &self,
        replica: usize,
        variant: Variant,
        message: &Message,
    ) -> Option<Attempt> {
        let address = {
            let addresses = self.addresses.borrow();
            Some(addresses[replica % addresses.len()]).filter(|address| address.port() != 0)?
        };
        let sender = self.sender.clone().connect_to(format!("http://{address}/hook")).unwrap();
        Some(sender.send_as(variant, message).await.unwrap())
    }

    /// The status of one genuine attempt. `None` if there was no answer.
    pub async fn status(&self, replica: usize, message: &Message) -> Option<u16> {
        Some(self.attempt(replica, Variant::Genuine, message).await?.status()?.as_u16())
    }

    /// Tries one replica after another, and never again once one has acknowledged the event.
    pub async fn deliver(&self, mut replica: usize, message: &Message) {
        until("an acknowledgement", async || {
            let attempt = self.attempt(replica, Variant::Genuine, message).await;
            replica += 1;
            attempt.is_some_and(|attempt| attempt.is_accepted())
        })
        .await;
    }
}
