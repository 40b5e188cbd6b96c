//! The manual's own handlers, on bodies of the providers' real shape and on `hookwell send`'s samples.
// A snippet leaves unused what its reader would go on to use.
#![allow(dead_code, unused_variables)]

use hookwell::{Message, Scheme, inbox::Builder, providers, tower::InboxService};
use hookwell_tests::provider::Provider;

use crate::{
    support::{Database, deliver, idle, quick},
    typed::{COMPANY_CREATED, INVOICE_PAID},
};

/// The code under a heading, which the build script has copied.
macro_rules! snippet {
    ($path:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $path, ".rs"));
    };
}

fn real_and_sample(scheme: &Scheme, body: &str, event_type: &str) -> Vec<Message> {
    let real = Message::new(body).with_event_type(event_type);
    vec![real, Message::example(scheme, "evt_sample", event_type)]
}

fn paid_invoices() -> Vec<Message> {
    real_and_sample(&providers::stripe(), INVOICE_PAID, "invoice.paid")
}

fn new_companies() -> Vec<Message> {
    real_and_sample(&providers::clemta(), COMPANY_CREATED, "company.created")
}

async fn handles_all(inbox: Builder, scheme: Scheme, messages: Vec<Message>) {
    let inbox = quick(inbox).build();
    let provider = Provider::new(scheme);
    let endpoint = InboxService::new(&inbox, provider.verifier());
    for message in &messages {
        assert_eq!(deliver(&endpoint, provider.sign(message)).await, 200);
    }
    let report = idle(&inbox).await;
    assert_eq!((report.done(), report.failed()), (messages.len() as u64, 0), "{report:?}");
}

mod readme {
    snippet!("README/in-rust");

    #[tokio::test]
    async fn handles_a_new_company() {
        let database = super::Database::sqlite();
        let inbox = database.replica().await.handle("company.created", created);
        super::handles_all(inbox, providers::clemta(), super::new_companies()).await;
    }
}

/// The tutorial's own test runs here too.
mod tutorial {
    snippet!("tutorial/write-the-service");

    #[tokio::test]
    async fn credits_each_invoices_customer() {
        let store = SqliteStore::open("sqlite::memory:").await.unwrap();
        let inbox = payments(&store).await.unwrap();
        super::handles_all(inbox, providers::stripe(), super::paid_invoices()).await;
        let ledger = sqlx::query_as("SELECT customer, cents FROM ledger ORDER BY cents");
        let ledger: Vec<(String, i64)> = ledger.fetch_all(store.pool()).await.unwrap();
        assert_eq!(ledger, [("cus_1".into(), 500), ("cus_MadeUp00000001".into(), 2900)]);
    }
}

mod inline {
    snippet!("receiving/inline");

    #[tokio::test]
    async fn answers_a_new_company() {
        let clemta = super::Provider::new(hookwell::providers::clemta());
        let (app, _) = endpoint(clemta.verifier());
        let status = async |message: &super::Message| {
            let request = clemta.sign(message).map(axum::body::Body::from);
            tower::ServiceExt::oneshot(app.clone(), request).await.unwrap().status()
        };
        for message in super::new_companies() {
            assert_eq!(status(&message).await, 200);
        }
        // So the 200 is the route's, and not that for a type which is filtered out.
        assert_eq!(status(&super::Message::new(r#"{"type":"company.created"}"#)).await, 500);
    }
}

mod first_handler {
    snippet!("handlers/a-first-handler");

    #[tokio::test]
    async fn handles_invoices_and_customers() {
        let database = super::Database::sqlite();
        let stripe = hookwell::providers::stripe();
        let mut messages = super::paid_invoices();
        messages.push(super::Message::example(&stripe, "evt_customer", "customer.updated"));
        super::handles_all(register(database.replica().await, App {}), stripe, messages).await;
    }
}

mod exactly_once {
    snippet!("handlers/exactly-once-writes");

    #[tokio::test]
    #[ignore = "needs Postgres"]
    async fn credits_each_invoices_customer() {
        let database = super::Database::postgres().await;
        let accounts = "CREATE TABLE accounts (id text PRIMARY KEY, balance bigint);
            INSERT INTO accounts VALUES ('cus_1', 1), ('cus_MadeUp00000001', 2)";
        database.execute(accounts).await;
        let inbox = ledger(PostgresStore::open(&database.url).await.unwrap());
        super::handles_all(inbox, hookwell::providers::stripe(), super::paid_invoices()).await;
        let balances = "SELECT balance::text FROM accounts ORDER BY accounts.balance";
        assert_eq!(database.sql().await.column(balances).await, ["501", "2902"]);
    }
}
