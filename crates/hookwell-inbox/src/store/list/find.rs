//! Finding where the copies are that may match a query: by an id, by walking the events in the
//! order of their arrival, or by sifting.
//!
//! A walk stops as soon as a page is full, so it is best when many match. Sifting reads a whole
//! index or table, but takes a fraction of the time for each row, so it is best when few do. That
//! spares the tables an index for each condition, which every event would have to enter.

use std::ops::RangeInclusive;

use crate::{
    Cursor, GroupKey, Subscriber,
    store::{
        Store,
        db::{FromRow, Plan, Result, Row, Statement, params, row},
        query::{Params, Query},
    },
    stored::{mask, unmasked_part},
};

/// A copy that meets all the conditions that SQL can test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Candidate {
    pub(crate) cursor: Cursor,
    /// Its group of errors, if the query [asks for that](Query::with_groups).
    pub(crate) group: Option<GroupKey>,
}

/// All the candidates that arrived within a range, in no order.
pub(crate) struct Stretch {
    pub(crate) found: Vec<Candidate>,
    pub(crate) covered: RangeInclusive<i64>,
}

/// What is read whole, and tested for a part of a query's conditions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sieve {
    /// The indexes of unfinished copies, for the error.
    Indexes,
    /// The table of events, for the source and the type.
    Events,
    /// The table of copies, for the state, the subscriber and the error.
    Copies,
}

row! {
    /// What a walk meets in some range.
    pub(crate) struct Sample {
        events: u64,
        /// Their copies, and then how many of those pass each table's sieve.
        copies: u64,
        by_event: u64,
        by_copy: u64,
    }
}

row! {
    struct Arrivals {
        first: Option<i64>,
        last: Option<i64>,
    }
}

/// Each event `e` with its copies `c`. One that was handled inline has none.
const WITH_COPIES: &str = "hookwell_events e LEFT JOIN hookwell_copies c ON c.event = e.seq";

impl Query {
    /// The columns that [`candidate`](Self::candidate) reads.
    fn columns(&self) -> String {
        let for_group = if self.with_groups {
            ", e.source, e.event_type, c.last_error,
             (SELECT name FROM hookwell_subscribers WHERE id = c.subscriber) AS name"
        } else {
            ""
        };
        format!(
            "e.received_at, e.seq AS event, coalesce(c.subscriber, 0) AS subscriber {for_group}"
        )
    }

    /// `None` if it is in another group than the filter's.
    fn candidate(&self, row: &Row) -> Result<Option<Candidate>> {
        let cursor = Cursor::read(row)?;
        if !self.with_groups {
            return Ok(Some(Candidate { cursor, group: None }));
        }
        let text = |column| row.get::<Option<String>>(column);
        let error = text("last_error")?.unwrap_or_default();
        let group = GroupKey::of(
            text("name")?.as_deref().filter(|name| *name != Subscriber::OWN),
            &row.get::<String>("source")?,
            text("event_type")?.as_deref().filter(|name| !name.is_empty()),
            &error,
        );
        if let Some(wanted) = self.filter.group() {
            if wanted != group {
                return Ok(None);
            }
            if self.part_of_group.get().is_none()
                && let Some(part) = unmasked_part(&mask(&error))
            {
                self.part_of_group.get_or_init(|| part.to_owned());
            }
        }
        Ok(Some(Candidate { cursor, group: Some(group) }))
    }

    fn direction(&self) -> &'static str {
        if self.filter.is_newest_first() { "DESC" } else { "" }
    }

    /// The rows that pass a sieve, as `candidate` (the event), `whose` and `arrival`.
    fn passing(&self, sieve: Sieve, params: &mut Params, is_server: bool) -> String {
        // A sort that keeps only the first rows is far quicker if they come first. Postgres reads
        // a table backwards only through an index, which costs it more than that saves.
        let table = |select: String, key: &str| {
            if is_server {
                return select;
            }
            format!("SELECT * FROM ({select} ORDER BY {key} {} LIMIT -1)", self.direction())
        };
        let events = |params: &mut Params, condition: &str| {
            let select = format!(
                "SELECT seq AS candidate, 0 AS whose, received_at AS arrival FROM hookwell_events e
                 WHERE {condition} AND e.consumer || '' = {}",
                params.bind(&*self.consumer)
            );
            table(select, "seq")
        };
        let copies = "SELECT event AS candidate, subscriber AS whose, received_at AS arrival";
        match sieve {
            Sieve::Indexes => {
                let errors = self.error_conditions(params);
                format!("{copies} FROM ({}) AS c", self.indexed_copies(&errors, params))
            }
            Sieve::Events => {
                let labels = self.label_conditions(params);
                events(params, &labels)
            }
            Sieve::Copies => {
                let select = format!(
                    "{copies} FROM hookwell_copies c WHERE {} AND c.subscriber + 0 IN ({})",
                    self.stored_copy_conditions(params),
                    self.subscribers(params),
                );
                let copies = table(select, "event");
                if !self.takes_inline() {
                    return copies;
                }
                format!("{copies} UNION ALL {}", events(params, "kind = 'inline'"))
            }
        }
    }
}

impl Store {
    /// When a consumer's first and last events arrived. `None` if it has none.
    pub(crate) async fn arrivals(&self, consumer: &str) -> Result<Option<RangeInclusive<i64>>> {
        let query = "SELECT
            (SELECT received_at FROM hookwell_events WHERE consumer = $1 ORDER BY received_at LIMIT 1) AS first,
            (SELECT received_at FROM hookwell_events WHERE consumer = $1 ORDER BY received_at DESC LIMIT 1) AS last";
        let arrivals = self.db().query::<Arrivals>(query, params![consumer]).await?.pop();
        Ok(arrivals.and_then(|Arrivals { first, last }| Some(first?..=last?)))
    }

    /// All the candidates of a query that names an id, in no order.
    pub(crate) async fn find_by_id(&self, query: &Query) -> Result<Vec<Candidate>> {
        let mut params = Params::default();
        let events = format!("e.consumer || '' = {}", params.bind(&*query.consumer));
        self.candidates_among(&events, query, params).await
    }

    /// Covers about the first `events` events that arrived within a range, in the query's order.
    pub(crate) async fn walk(
        &self,
        query: &Query,
        range: RangeInclusive<i64>,
        events: u64,
    ) -> Result<Stretch> {
        let covered = match self.arrival_after(query, range.clone(), events).await? {
            Some(edge) if query.filter.is_newest_first() => edge..=*range.end(),
            Some(edge) => *range.start()..=edge,
            None => range,
        };
        let mut params = Params::default();
        let events = query.arrived_within(&mut params, covered.clone());
        Ok(Stretch { found: self.candidates_among(&events, query, params).await?, covered })
    }

    /// Where a walk would be after this many events. `None` if the range has no more.
    pub(crate) async fn arrival_after(
        &self,
        query: &Query,
        range: RangeInclusive<i64>,
        events: u64,
    ) -> Result<Option<i64>> {
        let mut params = Params::default();
        let statement = format!(
            "SELECT received_at AS value FROM hookwell_events e WHERE {} ORDER BY received_at {} LIMIT 1 OFFSET {}",
            query.arrived_within(&mut params, range),
            query.direction(),
            params.bind(events),
        );
        Ok(self.db().query(&statement, &params.0).await?.pop())
    }

    async fn candidates_among(
        &self,
        events: &str,
        query: &Query,
        mut params: Params,
    ) -> Result<Vec<Candidate>> {
        let statement = format!(
            "SELECT {} FROM {WITH_COPIES} WHERE {events} AND {}",
            query.columns(),
            self.all_conditions(query, &mut params),
        );
        let rows = self.read_rows(Statement::from(&statement), &params).await?;
        rows.iter().filter_map(|row| query.candidate(row).transpose()).collect()
    }

    /// Covers a range as far as the first `most` rows that pass a sieve, in the query's order.
    pub(crate) async fn sift(
        &self,
        query: &Query,
        sieve: Sieve,
        range: RangeInclusive<i64>,
        most: u64,
    ) -> Result<Stretch> {
        let mut params = Params::default();
        let (first, last) = range.into_inner();
        // The other conditions only mark the rows, since the last one tells how far this has come.
        let statement = format!(
            "SELECT {columns}, CASE WHEN {conditions} THEN true ELSE false END AS is_candidate
             FROM (SELECT * FROM ({passing}) AS passing WHERE arrival + 0 BETWEEN {first} AND {last}
                   ORDER BY arrival + 0 {direction} LIMIT {most}) AS sifted
             CROSS JOIN {WITH_COPIES} {only_its_copy} WHERE e.seq = candidate",
            columns = query.columns(),
            conditions = self.all_conditions(query, &mut params),
            passing = query.passing(sieve, &mut params, self.db().traits().is_server),
            first = params.bind(first),
            last = params.bind(last),
            direction = query.direction(),
            most = params.bind(most),
            only_its_copy = if sieve == Sieve::Events { "" } else { "AND c.subscriber = whose" },
        );
        let plan = if sieve == Sieve::Indexes { Plan::Fresh } else { Plan::MayScan };
        let rows = self.read_rows(Statement::from(&statement).planned(plan), &params).await?;

        let (mut found, mut earliest, mut latest) = (Vec::new(), last, first);
        for row in &rows {
            let arrival: i64 = row.get("received_at")?;
            (earliest, latest) = (earliest.min(arrival), latest.max(arrival));
            if row.get("is_candidate")? {
                found.extend(query.candidate(row)?);
            }
        }
        // The limit may have cut off some that arrived at the same time as the last.
        let covered = if (rows.len() as u64) < most {
            first..=last
        } else if query.filter.is_newest_first() {
            earliest + 1..=last
        } else {
            first..=latest - 1
        };
        found.retain(|candidate| covered.contains(&candidate.cursor.received_at));
        Ok(Stretch { found, covered })
    }

    /// How many copies pass [`Sieve::Indexes`]. Counting stops at `cap`.
    pub(crate) async fn count_indexed(&self, query: &Query, cap: u64) -> Result<u64> {
        let mut params = Params::default();
        let statement = format!(
            "SELECT count(*) AS value FROM (SELECT 1 FROM ({}) AS c LIMIT {}) AS first",
            query.indexed_copies(&[], &mut params),
            params.bind(cap),
        );
        Ok(self.db().query(&statement, &params.0).await?.pop().unwrap_or(0))
    }

    pub(crate) async fn sample(
        &self,
        query: &Query,
        range: RangeInclusive<i64>,
    ) -> Result<Option<Sample>> {
        let mut params = Params::default();
        let statement = format!(
            "SELECT count(DISTINCT e.seq) AS events, count(*) AS copies,
                 count(CASE WHEN {} THEN 1 END) AS by_event,
                 count(CASE WHEN {} THEN 1 END) AS by_copy
             FROM {WITH_COPIES} WHERE {}",
            query.label_conditions(&mut params),
            query.copy_conditions(&mut params),
            query.arrived_within(&mut params, range),
        );
        Ok(self.db().query(&statement, &params.0).await?.pop())
    }

    /// About how many events all consumers have.
    pub(crate) async fn table_size(&self) -> Result<u64> {
        let size = Statement::each(
            "SELECT reltuples::bigint AS value FROM pg_class WHERE oid = 'hookwell_events'::regclass",
            "SELECT count(*) AS value FROM hookwell_events",
        );
        Ok(self.db().query(size, &[]).await?.pop().unwrap_or(0))
    }

    fn all_conditions(&self, query: &Query, params: &mut Params) -> String {
        let copies = query.copy_conditions(params);
        format!("{copies} AND {}", query.event_conditions(params, self.db().traits().may_hold))
    }

    async fn read_rows(&self, statement: Statement<'_>, params: &Params) -> Result<Vec<Row>> {
        let mut session = self.db().read().await?;
        let rows = session.rows(statement, &params.0).await?;
        session.commit().await?;
        Ok(rows)
    }
}
