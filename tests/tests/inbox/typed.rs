//! The providers' own types, on bodies of their real shape.

use std::time::SystemTime;

use hookwell::{
    DecodeError, Event, Message, Payload, Scheme,
    events::{Time, clement, clemta, dual, stripe},
    providers,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::second;

pub(crate) const INVOICE_PAID: &str = include_str!("bodies/stripe-invoice-paid.json");
pub(crate) const COMPANY_CREATED: &str = include_str!("bodies/clemta-company-created.json");

fn read<T: Payload>(body: impl ToString) -> Result<Event<T>, DecodeError> {
    Event::new("shop", "from-the-header", body.to_string()).decode()
}

fn sample<T: Payload>(scheme: Scheme, event_type: &str) -> Event<T> {
    let message = Message::example(&scheme, "evt_1", event_type);
    read(str::from_utf8(message.body()).unwrap()).unwrap()
}

#[derive(Debug, Deserialize)]
struct Invoice {
    id: String,
    amount_paid: i64,
}

#[test]
fn fields_are_stripes_objects_and_methods_the_events() {
    let invoice: Event<stripe::Event<Invoice>> = read(INVOICE_PAID).unwrap();
    assert_eq!((&*invoice.id, invoice.amount_paid), ("in_1QmadeUp0000000000000001", 2900));
    assert_eq!((invoice.kind(), invoice.livemode()), ("invoice.paid", Some(false)));
    assert_eq!(invoice.account(), Some("acct_1MadeUp000000001"));
    assert_eq!((invoice.request_id(), invoice.idempotency_key()), (Some("req_1"), Some("key_1")));
    assert_eq!(invoice.previous_attributes().unwrap()["status"], "open");
    assert_eq!(invoice.created().map(SystemTime::from), Some(second(1_790_845_200)));
    assert_eq!(invoice.into_payload().id(), "evt_1QmadeUp0000000000000001");

    let old =
        json!({ "id": "e", "type": "a", "request": "req_2", "data": { "object": { "n": 1 } } });
    let old: Event<stripe::Event> = read(old).unwrap();
    assert_eq!((old.request_id(), old.idempotency_key()), (Some("req_2"), None));
    assert_eq!(old["n"], 1);
}

#[test]
fn a_misfit_names_its_whole_path_and_no_value() {
    let body = INVOICE_PAID.replace(r#""amount_paid": 2900"#, r#""amount_paid": "private""#);
    let error = read::<stripe::Event<Invoice>>(body).unwrap_err().to_string();
    assert!(error.contains("`data.object.amount_paid`") && !error.contains("private"), "{error}");

    for time in [json!("private"), json!(u64::MAX), json!(i64::MIN), json!(1.5)] {
        let error = read::<Time>(time).unwrap_err().to_string();
        assert!(error.contains("expected a time") && !error.contains("private"), "{error}");
    }
}

#[test]
fn a_clemta_company_is_read_to_its_owners() {
    let company: Event<clemta::Event<clemta::Company>> = read(COMPANY_CREATED).unwrap();
    assert_eq!(company.kind(), &clemta::Kind::CompanyCreated);
    assert_eq!(company.company_id(), Some(&*company.id));
    assert_eq!(company.created().to_string(), "2026-10-01T09:00:00Z");
    assert!(company.created_at < company.timestamp() && company.timestamp() < company.created());
    assert_eq!(company.entity_type, clemta::EntityType::CCorp);
    assert_eq!(company.status, clemta::CompanyStatus::RequiresInformation);
    assert_eq!(company.shareholders[0].relationship.percent_ownership, Some(100.0));
    assert_eq!(company.shareholders[0].document.status, clemta::DocumentStatus::Required);
    assert_eq!(company.officers[0].roles, ["director", "ceo"]);
    assert!(company.foreign_qualifications.is_empty() && company.ein.is_none());
}

#[test]
fn what_clemta_adds_later_is_tolerated() {
    let mut body: Value = serde_json::from_str(COMPANY_CREATED).unwrap();
    body["type"] = "company.merged".into();
    body["new"] = json!([1]);
    body["data"]["object"]["new"] = json!({ "a": null });
    body["data"]["object"]["status"] = "merged".into();
    let event: Event<clemta::Event> = read(&body).unwrap();
    assert_eq!(event.kind(), &clemta::Kind::Other("company.merged".into()));
    let clemta::Object::Company(company) = event.object() else { panic!("{event:?}") };
    assert_eq!(company.status.as_str(), "merged");

    body["data"]["object"] = json!({ "object": "trademark", "id": 7 });
    assert!(matches!(read::<clemta::Event>(body).unwrap().object(), clemta::Object::Other));
}

#[test]
fn each_of_clemtas_samples_fits_the_object_of_its_type() {
    use clemta::{Kind, Object};
    for (kind, wanted) in [
        (Kind::CompanyEinAssigned, "cmp_1"),
        (Kind::ServiceOrderCompleted, "so_1"),
        (Kind::RequirementSignatureSigned, "rqmt_1"),
        (Kind::TaxFilingCreated, "txf_1"),
        (Kind::InvoiceFinalized, "in_1"),
        (Kind::FileCreated, "file_1"),
        (Kind::CalendarReminder, "cal_1"),
    ] {
        let event: Event<clemta::Event> = sample(providers::clemta(), kind.as_str());
        let id = match event.object() {
            Object::Company(company) => &company.id,
            Object::ServiceOrder(order) => &order.id,
            Object::Requirement(requirement) => &requirement.id,
            Object::TaxFiling(filing) => &filing.id,
            Object::Invoice(invoice) => &invoice.id,
            Object::File(file) => &file.id,
            Object::CalendarEvent(deadline) => &deadline.id,
            other => panic!("{other:?}"),
        };
        assert_eq!((event.kind(), id.as_str()), (&kind, wanted));
    }
}

#[test]
fn clemtas_quotes_and_signers_are_read() {
    let order = json!({
        "id": "so_1", "company": "cmp_1", "product_key": "books", "status": "quote_pending",
        "unit_amount": 0, "currency": "usd", "created_at": "2026-10-01T09:00:00Z",
        "options": { "year": "y2025" }, "fees": [{ "kind": "state_fee", "unit_amount": 300 }],
        "quote": { "state": "quoted", "unit_amount": 900, "expires_at": "2026-10-08T09:00:00Z" },
    });
    let order: Event<clemta::ServiceOrder> = read(order).unwrap();
    let quote = order.quote.as_ref().unwrap();
    assert_eq!((&quote.state, quote.unit_amount), (&clemta::QuoteState::Quoted, Some(900)));
    assert_eq!((order.fees[0].unit_amount, &*order.options["year"]), (300, "y2025"));

    let requirement = json!({
        "id": "rqmt_1", "company": "cmp_1", "type": "signature", "status": "open",
        "requested_by": "system", "livemode": true, "created_at": "2026-10-01T09:00:00Z",
        "signers": [{ "ref": "sgr_1", "status": "pending_email" }], "response": [{ "value": 3 }],
    });
    let requirement: Event<clemta::Requirement> = read(requirement).unwrap();
    assert_eq!(requirement.kind, clemta::RequirementKind::Signature);
    assert_eq!(requirement.signers[0].r#ref, "sgr_1");
    assert_eq!(requirement.response[0].value, 3);
}

#[test]
fn duals_envelope_leads_to_the_action() {
    let body = json!({
        "id": "6abe2a900000000000000001", "type": "template_activity", "new": 1,
        "event": { "name": "mint" }, "when_created": "2026-10-01T09:00:00Z",
    });
    let action: Event<dual::Event> = read(body).unwrap();
    assert_eq!(action["name"], "mint");
    assert_eq!(action.kind(), &dual::Kind::TemplateActivity);
    assert_eq!((action.id(), action.body_id()), ("from-the-header", "6abe2a900000000000000001"));
    assert_eq!(action.created().unix_seconds(), 1_790_845_200);
    assert_eq!(sample::<dual::Event>(providers::dual(), "new").kind().as_str(), "new");
}

#[test]
fn clements_envelope_needs_no_member() {
    let body = json!({
        "type": "message.replied", "created_at": "2026-10-01T09:00:00Z",
        "metadata": { "test": true }, "data": { "id": "msg_1" },
    });
    let reply: Event<clement::Event> = read(body).unwrap();
    assert_eq!(reply.kind(), Some(&clement::Kind::MessageReplied));
    assert_eq!(reply.metadata()["test"], true);
    assert_eq!(reply.object(), &json!({ "data": { "id": "msg_1" } }));

    let bare: Event<clement::Event> = read(r#"{"metadata":null}"#).unwrap();
    assert_eq!((bare.kind(), bare.created()), (None, None));
    assert!(sample::<clement::Event>(providers::clement(), "message.opened").created().is_some());
}

#[test]
fn a_members_name_starts_no_line_in_an_error() {
    let error = read::<Value>(r#"{"a\nb\u001b": tru}"#).unwrap_err().to_string();
    assert!(error.contains(r"at `a\nb\u{1b}`"), "{error:?}");
}
