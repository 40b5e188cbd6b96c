//! What the end-to-end tests share.

pub mod servers;
pub mod database;
pub mod feed;
pub mod logs;
pub mod provider;
pub mod script;
pub mod serve;
pub mod wait;
pub mod wire;
