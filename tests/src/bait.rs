//! An event whose handler hangs or fails for as long as a test wants.
//!
//! The event names a file. While that exists, each run notes its replica there, and doesn't succeed.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

/// The variable that tells a process which replica it is.
pub const REPLICA: &str = "HOOKWELL_TEST_REPLICA";

/// What a handler does until the bait is released.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// It waits, and so keeps its lease.
    Hangs,
    /// It fails at once.
    Fails,
}

/// The part of the event's body that says so.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bait {
    file: PathBuf,
    effect: Effect,
}

impl Bait {
    /// Creates its file.
    pub fn lay(file: &Path, effect: Effect) -> Self {
        fs::write(file, "").unwrap();
        Self { file: file.to_owned(), effect }
    }

    /// A handler's side. Returns whether the run may succeed.
    pub async fn take(&self, replica: &str) -> bool {
        let Ok(mut file) = File::options().append(true).open(&self.file) else { return true };
        if file.write_all(format!("{replica}\n").as_bytes()).is_err() {
            return false;
        }
        while self.effect == Effect::Hangs && self.file.exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.effect == Effect::Hangs
    }

    /// The replica of each run so far.
    pub fn takers(&self) -> Vec<usize> {
        let takers = fs::read_to_string(&self.file).unwrap();
        takers.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Lets its runs succeed.
    pub fn release(&self) {
        fs::remove_file(&self.file).unwrap();
    }
}
