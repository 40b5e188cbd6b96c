//! Deliveries that hold several events.

use hookwell_core::{Field, Fields, Request, Scheme, providers::*};

const NO_HEADERS: [(&str, &str); 0] = [];

fn fields<'a>(scheme: &'a Scheme, body: &'a str) -> Fields<'a> {
    Fields::new(scheme, Request::new(&NO_HEADERS, body.as_bytes()))
}

#[test]
fn each_item_keeps_its_bytes_id_and_type() {
    let (first, second) = (r#"{ "sg_event_id":"a", "event":"open" }"#, r#"{"event":"click"}"#);
    let (scheme, body) = (sendgrid(), format!("[{first},\r\n{second}]\r\n"));
    let items = fields(&scheme, &body).items().unwrap();
    assert_eq!(
        items.iter().map(Fields::body).collect::<Vec<_>>(),
        [first, second].map(str::as_bytes)
    );
    assert_eq!(items[0].id().unwrap(), "a");
    assert_eq!(items[1].event_type().unwrap(), "click");
    assert!(items[0].items().is_none());
    assert!(fields(&scheme, first).items().is_none());
    assert!(fields(&stripe(), &body).items().is_none());
}

#[test]
fn a_whole_batch_has_an_id_only_if_every_item_has() {
    let id = |ids: [&str; 2]| {
        let body = serde_json::json!(ids.map(|id| serde_json::json!({ "sg_event_id": id })));
        fields(&sendgrid().with_event_id(Field::json("/sg_event_id")), &body.to_string())
            .id()
            .map(String::from)
    };
    assert_ne!(id(["ab", "c"]).unwrap(), id(["a", "bc"]).unwrap());
    assert_eq!(id(["a", ""]), None);
}

#[test]
fn a_hubspot_id_ignores_the_attempt_and_nothing_else() {
    let ids = |object: &str, attempt: u8| {
        let body = format!(r#"[{{"eventId":1,"attemptNumber":{attempt},"objectId":{object}}}]"#);
        let scheme = hubspot();
        let whole = fields(&scheme, &body);
        [whole, whole.items().unwrap()[0]].map(|fields| fields.id().unwrap().into_owned())
    };
    // These differ only past the precision of a float.
    let (one, other) = ("100000000000000000001", "100000000000000000002");
    assert_eq!(ids(one, 0), ids(one, 1));
    assert!(ids(one, 0).iter().all(|id| !ids(other, 0).contains(id)));
}

#[test]
fn an_array_that_is_not_utf8_is_neither_split_nor_counted() {
    let scheme = sendgrid();
    let fields = Fields::new(&scheme, Request::new(&NO_HEADERS, b"[{\"event\":\"\xFF\"},{}]"));
    assert!(fields.items().is_none());
    assert_eq!(fields.item_count(), 0);
}
