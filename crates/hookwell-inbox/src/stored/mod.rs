//! What an inbox says about its events: their states, filters, counts and records.

mod causes;
mod counts;
mod event;
mod filter;
mod group;
mod mask;
mod place;
mod quarantined;
mod records;
mod search;
mod state;
pub(crate) mod times;

pub(crate) use self::{
    causes::{RECENT, advice},
    filter::source_matches,
    mask::{mask, unmasked_part},
    search::{Search, without_addresses},
};
pub use self::{
    counts::{Backlog, Stats},
    event::StoredEvent,
    filter::{Filter, ValueAt},
    group::GroupKey,
    place::{Cursor, ParseError, Snapshot},
    quarantined::Quarantined,
    records::{
        Activity, ActivityKind, Attempt, AttemptOutcome, AuditEntry, RecordFilter, Repair, Sweep,
    },
    search::{Excerpt, FoundIn},
    state::{Ending, State, WaitingFor},
};
