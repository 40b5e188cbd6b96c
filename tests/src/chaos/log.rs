//! What the replicas have logged. It comes through pipes, which a full disk doesn't stop.

use std::{
    io::{BufRead, BufReader, PipeWriter},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

/// How much of it a failed run prints.
const LAST_LINES: usize = 150;

#[derive(Default)]
pub(super) struct Log(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    /// Since the latest fault began, each with its replica.
    recent: Vec<(usize, String)>,
    /// Those that no event has asked for.
    panics: Vec<String>,
}

impl Log {
    /// The standard error of a new process.
    pub(super) fn pipe(&self, replica: usize) -> PipeWriter {
        let (reader, writer) = std::io::pipe().unwrap();
        let lines = self.0.clone();
        thread::spawn(move || {
            for line in BufReader::new(reader).lines().map_while(Result::ok) {
                let mut lines = lines.lock();
                if line.contains("panicked at") && !line.contains("src/script.rs") {
                    lines.panics.push(line.clone());
                }
                lines.recent.push((replica, line));
            }
        });
        writer
    }

    pub(super) fn forget_recent(&self) {
        self.0.lock().recent.clear();
    }

    pub(super) fn has(&self, text: &str) -> bool {
        self.0.lock().recent.iter().any(|(_, line)| line.contains(text))
    }

    pub(super) fn count_from(&self, replica: usize, text: &str) -> usize {
        let recent = &self.0.lock().recent;
        recent.iter().filter(|(from, line)| *from == replica && line.contains(text)).count()
    }

    pub(super) fn panics(&self) -> Vec<String> {
        self.0.lock().panics.clone()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if thread::panicking() {
            let recent = &self.0.lock().recent;
            for (replica, line) in &recent[recent.len().saturating_sub(LAST_LINES)..] {
                println!("replica {replica}: {line}");
            }
        }
    }
}
