//! The stores, against real servers. Run the ignored tests under `scripts/with-servers`.

mod backlogs;
mod broken;
mod chains;
mod clocks;
mod commits;
mod conformance;
mod connections;
mod contention;
mod expiry;
mod fixtures;
mod format_2;
mod formats;
mod holds;
mod incident;
mod lost_replies;
mod memory;
mod migrations;
mod outages;
mod pgbouncer;
mod reading;
mod redis;
#[path = "../processes/replica.rs"]
mod replica;
mod round_trips;
mod sqlite;
mod support;
mod upgrades;
mod versions;
