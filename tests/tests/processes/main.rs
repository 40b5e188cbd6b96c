//! Real `test-receiver` processes that are killed, frozen, stopped and flooded.
#![cfg(unix)]

#[cfg(target_os = "linux")]
mod chaos;
mod crashes;
mod downtime;
mod fleet;
mod freezes;
#[cfg(target_os = "linux")]
mod large_bodies;
#[cfg(target_os = "linux")]
mod overload;
mod partitions;
mod program;
mod records;
mod recovery;
mod replica;
mod replicas;
mod shutdown;
mod subscribers;
