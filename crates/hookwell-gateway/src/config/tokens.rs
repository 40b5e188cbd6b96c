//! The tokens of the JSON API.

use hookwell::ui::{Access, Can, Operator};
use serde::Deserialize;

use super::{
    document::Place,
    secret::Value,
    values::{Named, Text},
};
use crate::Error;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenTable {
    /// An [API token](api.md#tokens), as a secret. The audit trail shows its `NAME`.
    ///
    /// Default: required
    secret: Option<Value>,
    /// Or `"repair"`, or `"manage"`.
    ///
    /// Default: `"read"`
    can: Option<Can>,
    /// Hides bodies and errors from this token.
    ///
    /// Default: `false`
    #[serde(default)]
    hide_bodies: bool,
    /// The only [tenant](tenants.md#give-a-tenant-access) that it reaches.
    ///
    /// Default: all
    tenant: Option<Text>,
}

/// Admits each token under its table's name.
pub(super) fn access(tables: &Named<TokenTable>, at: &Place<'_>) -> Result<Access, Error> {
    let mut tokens = Vec::new();
    for (name, table) in tables.iter() {
        let at = at.key(name);
        let secret =
            table.secret.as_ref().ok_or_else(|| at.lacks("secret", r#"{ env = "OPS_TOKEN" }"#))?;
        let mut operator = Operator::new(name).can(table.can.unwrap_or(Can::Read));
        if table.hide_bodies {
            operator = operator.hide_bodies();
        }
        if let Some(tenant) = table.tenant.as_deref() {
            operator = operator.for_tenant(tenant);
        }
        tokens.push((operator, secret.secret(&at.key("secret"))?.text));
    }
    Access::tokens(tokens).map_err(|why| at.fault(why.to_string()))
}
