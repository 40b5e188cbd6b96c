//! Any bytes as an exported file, which is imported, exported again, redacted and searched. The
//! input's parts are the file, a pointer to redact, and a text to look for.

use futures_util::TryStreamExt;
use hookwell::{
    Event, Inbox,
    inbox::{Admin, AdminError, ErrorKind, Export, ExportReader, ExportedEvent, Filter, Import},
    json,
};
use serde_json::Value;

use crate::{
    input::{parts, text},
    scratch::with_inbox,
};

pub(super) fn run(input: &[u8]) {
    let [file, pointer, sought] = parts(input);
    let mut import = Import::default();
    for line in ExportReader::new(file).take(4) {
        let Ok(line) = line else { return };
        import.events.extend(line.event);
        import.settings = line.settings.or(import.settings);
    }
    with_inbox(async |inbox| {
        let admin = inbox.admin();
        match admin.import(&import).await {
            Ok(_) => check_imported(&admin, &import, &json::rooted(&text(pointer))).await,
            Err(error) => assert_eq!(error.kind(), ErrorKind::BadInput, "{error}"),
        }
        if !sought.is_empty() {
            check_search(inbox, &text(sought)).await;
        }
    });
}

async fn check_imported(admin: &Admin, import: &Import, pointer: &str) {
    let stored = export(admin, &[]).await.unwrap();
    let content =
        |event: Event| (event.source().to_owned(), event.id().to_owned(), event.body().clone());
    let given: Vec<_> =
        import.events.iter().filter_map(ExportedEvent::event).map(content).collect();
    for exported in &stored {
        let line = serde_json::to_vec(exported).unwrap();
        let again = ExportReader::new(&*line).next().unwrap().expect("an export can be imported");
        assert_eq!(serde_json::to_vec(&again.event).unwrap(), line);
        assert!(exported.event().is_none_or(|event| given.contains(&content(event))));
    }
    admin.errors(&Filter::new()).await.unwrap();
    admin.export_settings().await.unwrap();

    match export(admin, &[pointer.to_owned()]).await {
        Ok(redacted) => stored.iter().zip(&redacted).for_each(|pair| check_redacted(pair, pointer)),
        Err(error) => assert_eq!(error.kind(), ErrorKind::BadInput, "{error}"),
    }
}

async fn export(admin: &Admin, redact: &[String]) -> Result<Vec<ExportedEvent>, AdminError> {
    let mut export = Export::new(&Filter::new());
    export.redact = redact.to_vec();
    let stretches: Vec<_> = admin.export(&export).try_collect().await?;
    Ok(stretches.into_iter().flat_map(|stretch| stretch.events).map(|(event, _)| event).collect())
}

/// Redacting the text of a body must give what redacting its tree gives.
fn check_redacted((before, after): (&ExportedEvent, &ExportedEvent), pointer: &str) {
    let tree = |exported: &ExportedEvent| {
        serde_json::from_slice::<Value>(json::without_bom(exported.event()?.body())).ok()
    };
    let Some(mut expected) = tree(before) else { return };
    let names = pointer.split('/').skip(1).map(|name| name.replace("~1", "/").replace("~0", "~"));
    redact(&mut expected, &names.collect::<Vec<_>>());
    assert_eq!(tree(after), Some(expected));
}

fn redact(value: &mut Value, path: &[String]) {
    let is_meant = |name: &str| path.first().is_none_or(|first| first == "*" || first == name);
    let rest = path.get(1..).unwrap_or_default();
    match value {
        Value::Object(members) => {
            for (_, member) in members.iter_mut().filter(|(name, _)| is_meant(name)) {
                redact(member, rest);
            }
        }
        Value::Array(items) => {
            for (_, item) in
                items.iter_mut().enumerate().filter(|(at, _)| is_meant(&at.to_string()))
            {
                redact(item, rest);
            }
        }
        _ if !path.is_empty() => {}
        Value::String(_) => *value = "[redacted]".into(),
        Value::Number(_) => *value = 0.into(),
        Value::Bool(_) => *value = false.into(),
        Value::Null => {}
    }
}

/// An erasure goes by a search, so that must find a text however a sender has escaped it.
async fn check_search(inbox: &Inbox, sought: &str) {
    let mut bodies = vec![format!("( {sought} )")];
    // Undoing a layer of escapes would also undo those that the text itself seems to have.
    if !sought.contains(['%', '&', '\\']) {
        let units = sought.encode_utf16().map(|unit| format!("\\u{unit:04x}"));
        let entities = sought.chars().map(|c| format!("&#{};", u32::from(c)));
        bodies.extend([
            serde_json::json!({ "text": sought }).to_string(),
            format!(r#"{{"text":"{}"}}"#, units.collect::<String>()),
            format!("<text>{}</text>", entities.collect::<String>()),
            form_urlencoded::Serializer::new(String::new()).append_pair("text", sought).finish(),
        ]);
    }
    let events = bodies.iter().enumerate();
    let events = events.map(|(at, body)| Event::new("sought", &*at.to_string(), body.clone()));
    let stored = inbox.accept(events).await.unwrap();

    let filter = Filter::new().with_source("sought").with_contains(sought);
    let found: Vec<_> = inbox.admin().list(&filter).try_collect().await.unwrap();
    let ids: Vec<_> = found.iter().map(|stored| stored.event().id()).collect();
    assert!(ids.len() as u64 >= stored, "{sought:?} is found only in {ids:?} of {bodies:#?}");
}
