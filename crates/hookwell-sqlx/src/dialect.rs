//! All that differs between the databases.

use std::time::Duration;

use sqlx::{Pool, Transaction};

use crate::value::{Row, Value};

/// A database that [`SqlStore`](crate::SqlStore) runs on. It can't be implemented elsewhere.
pub trait Database: Dialect {}

impl<D: Dialect> Database for D {}

/// A statement's parameters.
#[derive(Debug, Default)]
pub struct Params {
    /// The columns of the table `input`, which come first.
    pub(crate) input: Vec<(&'static str, Vec<Value>)>,
    pub(crate) scalars: Vec<Value>,
}

#[doc(hidden)]
pub trait Dialect: sqlx::Database {
    /// Makes each format from the one before.
    const MIGRATIONS: &[&str];
    /// Gives a row if the table `hookwell_schema` exists.
    const HAS_SCHEMA: &str;
    /// Ends a `SELECT` whose rows are about to change, and leaves out those that others hold.
    const SKIP_LOCKED: &str;
    /// How many transactions can usefully write at once.
    const WRITERS: usize;
    /// Takes a transaction back from a handler, and fails if the handler has ended it.
    const AFTER_HANDLER: &str;
    /// Whether a handler's transaction shuts out every other writer.
    const HANDLER_EXCLUDES: bool;

    /// The query that gives the rows of `input`, and how many placeholders it uses.
    fn input(columns: &[(&'static str, Vec<Value>)]) -> (String, usize);

    /// The time in microseconds. `bind` gives a placeholder for a value.
    fn now(bind: impl FnOnce(Value) -> String) -> String;

    /// Follows a column, to test whether it is among a subquery's rows. The subquery runs once.
    fn among(subquery: &str) -> String;

    /// Follows a table, to name the index to use, or else to walk it by `seq`.
    fn by(index: Option<&str>) -> String;

    fn begin(
        pool: &Pool<Self>,
    ) -> impl Future<Output = sqlx::Result<Transaction<'static, Self>>> + Send;

    fn begin_for_handler(
        pool: &Pool<Self>,
        timeout: Duration,
    ) -> impl Future<Output = sqlx::Result<Transaction<'static, Self>>> + Send;

    /// Shuts others out of these numbered locks until the transaction ends.
    fn lock(
        connection: &mut Self::Connection,
        sorted: &[i32],
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    fn fetch(
        connection: &mut Self::Connection,
        sql: String,
        params: Params,
    ) -> impl Future<Output = sqlx::Result<Vec<Row>>> + Send;

    fn script(
        connection: &mut Self::Connection,
        sql: &'static str,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;
}
