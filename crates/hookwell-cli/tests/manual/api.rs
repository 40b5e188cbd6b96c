//! The reference of the JSON API, from the OpenAPI document that it serves.

use hookwell::{
    Inbox, SqliteStore,
    ui::{Access, Api, Operator},
};
use http_body_util::BodyExt;
use serde_json::Value;

use crate::markdown::{code_list, table};

pub(crate) async fn reference() -> String {
    let document = Document(openapi().await);
    let mut rows: Vec<[String; 3]> = Vec::new();
    let mut paths: Vec<_> = document.0["paths"].as_object().unwrap().iter().collect();
    // Routes for events come first, and those that only read precede the others.
    paths.sort_by_key(|(path, operations)| {
        (
            !path.starts_with("/api/v1/events"),
            operations["get"].is_null(),
            path.ends_with("/preview"),
        )
    });
    for (path, operations) in paths {
        for (method, operation) in operations.as_object().unwrap() {
            let path = path.strip_prefix("/api/v1").unwrap();
            let route = format!("`{} {path}`", method.to_uppercase());
            let [does, takes] = document.describe(operation);
            match rows.iter_mut().find(|row| row[1] == does) {
                Some([routes, ..]) => *routes += &format!(", {route}"),
                None => rows.push([route, does, takes]),
            }
        }
    }
    // From the end, so that each row is compared with one that is still whole.
    for index in (1..rows.len()).rev() {
        let takes = &rows[index][2];
        if takes.contains(',') && *takes == rows[index - 1][2] {
            rows[index][2] = "the same".into();
        }
    }
    format!(
        "## Routes\n\nEach is under `/api/v1`, and needs `read` unless it says otherwise. The *filters* \
         are named as\n[the command's flags](cli.md#inbox): {}.\nIn a body they are under `filter`, \
         and `state` and `where` are lists.\n\n{}",
        code_list(document.filters()),
        table(["Route", "Does", "Takes"], &rows),
    )
}

struct Document(Value);

impl Document {
    /// What an operation does and takes.
    fn describe(&self, operation: &Value) -> [String; 2] {
        let summary = operation["summary"].as_str().unwrap();
        let needs = operation["description"].as_str().unwrap();
        let does = match needs.strip_prefix("Needs a token that can ").unwrap() {
            "read." => summary.to_owned(),
            right => format!("{summary} (`{}`)", right.trim_end_matches('.')),
        };

        let parameters = operation["parameters"].as_array().unwrap().iter();
        let in_query = parameters.filter(|parameter| parameter["in"] == "query");
        let mut inputs: Vec<_> =
            in_query.filter_map(|parameter| parameter["name"].as_str()).collect();
        inputs.extend(self.fields(json_schema(&operation["requestBody"])));
        let takes = if inputs == self.filters() { "the filters".into() } else { code_list(inputs) };

        let reply = self.fields(json_schema(&operation["responses"]["200"]));
        let is_paged = reply.contains(&"items") && reply.contains(&"next");
        [if is_paged { format!("{does}, in pages") } else { does }, takes]
    }

    fn filters(&self) -> Vec<&str> {
        self.fields(&self.0["components"]["schemas"]["Filter"])
    }

    /// An object's fields, with those of its alternatives.
    fn fields<'a>(&'a self, schema: &'a Value) -> Vec<&'a str> {
        let schema = self.resolved(schema);
        let own = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
        let mut fields: Vec<_> = own.map(String::as_str).collect();
        for alternative in schema["oneOf"].as_array().into_iter().flatten() {
            fields.extend(self.fields(alternative));
        }
        fields.sort_unstable();
        fields
    }

    fn resolved<'a>(&'a self, schema: &'a Value) -> &'a Value {
        match schema["$ref"].as_str() {
            Some(reference) => self.0.pointer(reference.trim_start_matches('#')).unwrap(),
            None => schema,
        }
    }
}

fn json_schema(message: &Value) -> &Value {
    &message["content"]["application/json"]["schema"]
}

async fn openapi() -> Value {
    let inbox = Inbox::builder(SqliteStore::open("sqlite::memory:").await.unwrap()).build();
    let token = "a token that is long enough to need no wait";
    let api = Api::new(&inbox, Access::tokens([(Operator::new("manual"), token)]).unwrap());
    let request = http::Request::get("/api/v1/openapi.json")
        .header("authorization", format!("Bearer {token}"));
    let response = api.respond(request.body(String::new()).unwrap()).await;
    assert_eq!(response.status(), 200);
    serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes()).unwrap()
}
