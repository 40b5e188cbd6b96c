//! The workers of the pull destination. Each call goes to any replica.

use std::{collections::HashMap, convert::Infallible, future::pending, time::Duration};

use futures_util::future::join_all;
use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Application, Gateway, PULL_TOKEN, PULLED};
use crate::{balancer::Addresses, chaos::lease::lease, wait::soon};

const WORKERS: usize = 3;

/// What workers have left behind.
#[derive(Default)]
pub(super) struct Vanishing {
    /// Whether the next worker that gets events is to vanish with them.
    is_due: bool,
    /// By the events' ids.
    receipts: HashMap<String, String>,
    /// How many such events another worker has got.
    inherited: usize,
}

impl Application {
    pub(in crate::chaos) fn make_a_puller_vanish(&self) {
        self.vanishing.lock().is_due = true;
    }

    /// How many events of vanished workers have gone to others.
    pub(in crate::chaos) fn inherited(&self) -> usize {
        self.vanishing.lock().inherited
    }
}

#[derive(Deserialize)]
struct Pulled {
    receipt: String,
    id: String,
    headers: HashMap<String, String>,
    body: String,
}

struct Worker<'a> {
    application: &'a Application,
    addresses: Addresses,
    client: reqwest::Client,
}

/// Works for as long as it is polled, if there is a gateway.
pub(in crate::chaos) async fn pull(
    gateway: Option<&Gateway<'_>>,
    addresses: Addresses,
) -> Infallible {
    let Some(Gateway { application, .. }) = gateway else { return pending().await };
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(3 * lease());
    let worker = Worker { application, addresses, client: client.build().unwrap() };
    join_all((0..WORKERS).map(|_| worker.work())).await[0]
}

impl Worker<'_> {
    async fn work(&self) -> Infallible {
        loop {
            let take = json!({"max": 20, "wait": "1s", "lease": (2 * lease()).as_secs_f64()});
            let mut reply = self.call("take", take).await;
            let events: Vec<Pulled> = serde_json::from_value(reply["events"].take()).unwrap();
            if events.is_empty() {
                continue;
            }
            for event in &events {
                self.try_stale_receipt(event).await;
            }
            if std::mem::take(&mut self.application.vanishing.lock().is_due) {
                self.vanish(events).await;
                continue;
            }
            let results = join_all(events.iter().map(|event| self.handle(event))).await;
            for (call, wanted) in [("ack", true), ("nack", false)] {
                let ended = events.iter().zip(&results).filter(|(_, result)| **result == wanted);
                let receipts: Vec<_> = ended.map(|(event, _)| &event.receipt).collect();
                if !receipts.is_empty() {
                    self.call(call, json!({ "receipts": receipts })).await;
                }
            }
        }
    }

    async fn handle(&self, event: &Pulled) -> bool {
        let headers = HeaderMap::try_from(&event.headers).unwrap();
        self.application.handle(PULLED.name, &headers, event.body.as_bytes()).await
    }

    /// It does half of the work, and reports none.
    async fn vanish(&self, events: Vec<Pulled>) {
        for event in events.iter().step_by(2) {
            self.handle(event).await;
        }
        let left = events.into_iter().map(|event| (event.id, event.receipt));
        self.application.vanishing.lock().receipts.extend(left);
    }

    /// A vanished worker comes back just as its event has gone to another. It must end nothing.
    async fn try_stale_receipt(&self, event: &Pulled) {
        let left = self.application.vanishing.lock().receipts.remove(&event.id);
        let Some(receipt) = left else { return };
        let reply = self.call("ack", json!({ "receipts": [receipt] })).await;
        assert_eq!(reply["count"], 0, "a stale receipt has ended {}", event.id);
        self.application.vanishing.lock().inherited += 1;
    }

    /// Tries until a replica has answered.
    async fn call(&self, name: &str, body: Value) -> Value {
        let calling = async {
            loop {
                match self.try_call(name, &body).await {
                    Some(reply) => return reply,
                    None => sleep(Duration::from_millis(100)).await,
                }
            }
        };
        soon("an answer to a pull worker", calling).await
    }

    async fn try_call(&self, name: &str, body: &Value) -> Option<Value> {
        let address = *fastrand::choice(&*self.addresses.borrow())?;
        if address.port() == 0 {
            return None;
        }
        let request = self.client.post(format!("http://{address}/_pull/{}/{name}", PULLED.name));
        let answer = request.bearer_auth(PULL_TOKEN).body(body.to_string()).send().await.ok()?;
        let (status, reply) = (answer.status(), answer.text().await.ok()?);
        assert!(status == 200 || status == 503, "{name} got {status}: {reply}");
        (status == 200).then(|| serde_json::from_str(&reply).unwrap())
    }
}
