//! What the end-to-end tests share.

pub mod bait;
pub mod balancer;
#[cfg(target_os = "linux")]
pub mod chaos;
pub mod database;
pub mod dying;
pub mod feed;
pub mod logs;
#[cfg(doctest)]
mod manual;
pub mod provider;
pub mod proxy;
#[cfg(unix)]
pub mod replica;
pub mod script;
pub mod serve;
pub mod servers;
pub mod tickets;
pub mod wait;
pub mod wire;

/// The number in an environment variable that sizes or seeds a test.
pub fn setting(name: &str, default: usize) -> usize {
    let Ok(text) = std::env::var(name) else { return default };
    text.trim().parse().unwrap_or_else(|_| panic!("{name} is not a whole number"))
}
