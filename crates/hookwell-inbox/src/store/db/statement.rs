//! Statements. Those on an event's way have a file for each database, in `statements/`. The rest
//! are written once, in SQL that both databases run.

/// How Postgres is to plan a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plan {
    /// Once for each connection. That is only for statements that have one way to find their rows.
    Kept,
    /// At each run, and through indexes.
    Fresh,
    /// At each run, and it may read whole tables.
    MayScan,
    /// At each run, with no settings and no transaction. The statement takes no parameters.
    Bare,
}

#[derive(Debug, Clone, Copy)]
#[cfg_attr(
    not(all(feature = "postgres", any(feature = "sqlite", feature = "sqlite-unbundled"))),
    allow(dead_code, reason = "each database reads only its own fields")
)]
pub(crate) struct Statement<'a> {
    pub(crate) postgres: &'a str,
    pub(crate) sqlite: &'a str,
    /// A locking clause that ends it on Postgres. SQLite's one writer holds every lock already.
    pub(crate) lock: &'static str,
    pub(crate) plan: Plan,
}

impl<'a> Statement<'a> {
    pub(crate) const fn each(postgres: &'a str, sqlite: &'a str) -> Self {
        Self { postgres, sqlite, lock: "", plan: Plan::Fresh }
    }

    pub(crate) const fn locking(sql: &'a str, lock: &'static str) -> Self {
        Self { lock, ..Self::each(sql, sql) }
    }

    pub(crate) const fn planned(self, plan: Plan) -> Self {
        Self { plan, ..self }
    }
}

impl<'a> From<&'a str> for Statement<'a> {
    fn from(sql: &'a str) -> Self {
        Self::each(sql, sql)
    }
}

impl<'a> From<&'a String> for Statement<'a> {
    fn from(sql: &'a String) -> Self {
        Self::each(sql, sql)
    }
}

/// The statement in the files of this name. Where one function does two things on Postgres, SQLite
/// runs a second file with the same parameters.
macro_rules! hot {
    ($name:literal $(, then on sqlite $second:literal)?) => {
        $crate::store::db::Statement::each(
            include_str!(concat!("../../statements/postgres/", $name, ".sql")),
            concat!(
                include_str!(concat!("../../statements/sqlite/", $name, ".sql")),
                $(";", include_str!(concat!("../../statements/sqlite/", $second, ".sql")),)?
            ),
        )
        .planned($crate::store::db::Plan::Kept)
    };
}
pub(crate) use hot;
