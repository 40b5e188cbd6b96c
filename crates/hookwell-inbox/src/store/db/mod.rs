//! What the store needs of a database. [`crate::sql`] provides it for SQLite and Postgres.
//!
//! The store's code isn't generic over the database, so it is compiled once, here, and not again in
//! every program.

pub(crate) mod error;
pub(crate) mod runtime;
mod statement;
mod value;

use std::{any::Any, time::Duration};

use hookwell_receiver::store::{StoreError, async_trait};

pub(crate) use self::{
    statement::{Plan, Statement, hot},
    value::{Columns, FromRow, Param, Row, Table, duration, micros, row, timestamp},
};
use super::Line;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

/// The most rows to pass to one statement, or to change in one chore.
pub(crate) const BATCH: usize = 512;

/// How a database differs from the other.
pub(crate) struct Traits {
    pub(crate) name: &'static str,
    /// Whether it is reached over a network, where round trips count and connections go silent.
    /// Otherwise it is a file with one write lock.
    pub(crate) is_server: bool,
    /// The condition that a column of bytes may hold a text: it fits a lower-case pattern for `LIKE`,
    /// given as a placeholder, or it has escapes that could hide the text.
    pub(crate) may_hold: fn(&str, &str) -> String,
    /// The scripts that make each format from the one before.
    pub(crate) migrations: &'static [&'static str],
}

#[async_trait]
pub(crate) trait Driver: Send + Sync {
    fn traits(&self) -> &'static Traits;

    async fn read(&self) -> Result<Session>;

    /// On SQLite this waits for the process's one writer, and the first statement for the write lock.
    async fn write(&self) -> Result<Session>;

    /// Begins a transaction for a handler, with limits on the time between its statements and on
    /// each statement.
    async fn lend(&self, idle: Duration, statement: Duration) -> Result<Session>;

    /// Says whether the writes that follow may sort more than fits in memory.
    async fn expect_large_sorts(&self, _are_large: bool) -> Result<()> {
        Ok(())
    }

    /// Moves what a log beside the database holds into the database, and empties the log.
    async fn empty_log(&self) -> Result<()>;
}

/// A borrowed connection. Its statements share one transaction, which dropping it rolls back.
#[async_trait]
pub(crate) trait Connection: Any + Send {
    /// As [`Traits::is_server`].
    fn is_server(&self) -> bool;

    async fn rows(&mut self, statement: Statement<'_>, params: &[Param]) -> Result<Vec<Row>>;

    async fn script(&mut self, script: &str) -> Result<()>;

    /// Lets the next statement commit by itself, which saves the calls that begin and commit a
    /// transaction. On Postgres it must see to its own durability and plan, and be safe to repeat.
    fn allow_autocommit(&mut self);

    /// Gives the transaction these lines to itself. They may come in any order, and repeat.
    async fn lock_lines(&mut self, lines: Vec<Line>) -> Result<()>;

    /// The database's clock, in microseconds.
    async fn now(&mut self) -> Result<i64>;

    /// Takes the transaction back from a handler. It fails if the handler has ended it.
    async fn reclaim(&mut self) -> Result<()>;

    /// Waits for whatever a cancelled handler left running.
    async fn settle(&mut self, patience: Duration);

    async fn commit(self: Box<Self>) -> Result<()>;
}

pub(crate) type Session = Box<dyn Connection>;

impl dyn Connection {
    pub(crate) async fn fetch<T: FromRow>(
        &mut self,
        statement: impl Into<Statement<'_>>,
        params: &[Param],
    ) -> Result<Vec<T>> {
        self.rows(statement.into(), params).await?.iter().map(T::read).collect()
    }

    /// Runs a statement, and returns how many rows it gave.
    pub(crate) async fn run(
        &mut self,
        statement: impl Into<Statement<'_>>,
        params: &[Param],
    ) -> Result<usize> {
        Ok(self.rows(statement.into(), params).await?.len())
    }
}

impl dyn Driver {
    /// Runs one query by itself.
    pub(crate) async fn query<T: FromRow>(
        &self,
        statement: impl Into<Statement<'_>>,
        params: &[Param],
    ) -> Result<Vec<T>> {
        let mut session = self.read().await?;
        let rows = session.fetch(statement, params).await?;
        session.commit().await?;
        Ok(rows)
    }
}

/// A statement's parameters, from values of any type that converts.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::db::Param::from($value)),*]
    };
}
pub(crate) use params;
