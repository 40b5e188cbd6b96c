//! The queue, in SQL that both databases run.
//!
//! An event is one row. Its `state` says what `due_at` means:
//!
//! | `state` | The event | `due_at` |
//! |---|---|---|
//! | `claimed` | is running inline, or was released | when the lease ends |
//! | `pending` | can be taken, or is running if it has a `token` | when it can be taken (again) |
//! | `blocked` | waits behind another with its ordering key | the earliest that it may run |
//! | `paused`, `unhandled`, `dead` | is put away | when that happened |
//! | `done` | is finished, and has its body | when the body goes |
//! | `seen` | is finished, and is only an id | when the id goes |
//!
//! A transaction locks ordering keys first and rows second, each in sorted order, so that replicas
//! don't deadlock.

mod accept;
mod change;
mod checkpoint;
mod inline;
mod lease;
mod line;
mod pause;
mod read;
mod tidy;

use hookwell_receiver::Selector;
use sqlx::Pool;

pub(crate) use self::{
    accept::Accept,
    inline::ClaimKey,
    lease::{Renew, Settle},
};
use crate::{
    dialect::Dialect,
    sql::{Input, Sql},
    value::Row,
};

/// The condition of the index `hookwell_events_due`, for the statements that are to use it.
const BY_DUE: &str = "due_at >= 0";

/// The operations that have a transaction to themselves. The rest are [batched](crate::batch).
pub(crate) struct Queue<'a, D: Dialect> {
    pub(crate) writers: &'a Pool<D>,
    pub(crate) readers: &'a Pool<D>,
}

impl<D: Dialect> Queue<'_, D> {
    /// In a transaction, or a pooler could prepare the statement in one session and run it in another.
    async fn read(&self, sql: Sql<D>, statement: String) -> sqlx::Result<Vec<Row>> {
        sql.fetch(&mut *self.readers.begin().await?, statement).await
    }

    /// Commits one statement. It is made after the wait for a lock, so that its clock is fresh.
    async fn write(&self, make: impl FnOnce() -> (Sql<D>, String)) -> sqlx::Result<Vec<Row>> {
        let mut transaction = D::begin(self.writers).await?;
        let (sql, statement) = make();
        let rows = sql.fetch(&mut transaction, statement).await?;
        transaction.commit().await?;
        Ok(rows)
    }
}

/// One type or prefix of a selector, as a range that an index can serve.
struct TypeRange<'a> {
    source: Option<&'a str>,
    from: &'a str,
    to: String,
}

impl<'a> TypeRange<'a> {
    fn new(source: Option<&'a str>, pattern: &'a str) -> Self {
        match pattern.strip_suffix('*') {
            Some(prefix) => Self { source, from: prefix, to: format!("{prefix}{}", char::MAX) },
            None => Self { source, from: pattern, to: pattern.to_owned() },
        }
    }

    fn all(selectors: &'a [Selector]) -> Vec<Self> {
        let of =
            |it: &'a Selector| it.types().iter().map(|pattern| Self::new(it.source(), pattern));
        selectors.iter().flat_map(of).collect()
    }

    fn condition<D: Dialect>(&self, sql: &mut Sql<D>) -> String {
        let (from, to) = (sql.bind(self.from), sql.bind(self.to.as_str()));
        let source = self.source.map(|source| format!(" AND source = {}", sql.bind(source)));
        format!("event_type BETWEEN {from} AND {to}{}", source.unwrap_or_default())
    }

    fn input<D: Dialect>(ranges: &[Self]) -> Sql<D> {
        Input::of(ranges)
            .column("i_any_source", |range| range.source.is_none())
            .column("i_source", |range| range.source.unwrap_or_default())
            .column("i_from", |range| range.from)
            .column("i_to", |range| range.to.as_str())
            .sql()
    }
}
