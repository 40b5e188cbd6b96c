//! Starting `test-receiver`.

use std::{fs::File, path::Path, process::Stdio};

use hookwell_tests::replica::Replica;
use tokio::process::Command;

pub(crate) fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_test-receiver"));
    command.kill_on_drop(true).env("RUST_LOG", "warn").stdin(Stdio::null());
    command
}

pub(crate) async fn start(arguments: &[String], log: &Path) -> Replica {
    let stderr = File::options().create(true).append(true).open(log).unwrap();
    Replica::start(command().args(arguments).stderr(stderr)).await.unwrap_or_else(|| {
        let log = std::fs::read_to_string(log).unwrap();
        panic!("the receiver didn't start: {}", log.lines().last().unwrap_or_default())
    })
}
