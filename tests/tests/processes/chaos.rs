//! The chaos run, on an application that uses the library.

use hookwell_tests::chaos::{self, Engine};

const PROGRAM: &str = env!("CARGO_BIN_EXE_test-receiver");

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn on_sqlite() {
    chaos::library(PROGRAM, Engine::Sqlite).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs Postgres"]
async fn on_postgres() {
    chaos::library(PROGRAM, Engine::Postgres).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs Postgres"]
#[should_panic = "the fence is broken"]
async fn a_broken_fence_fails_the_run() {
    chaos::library_without_its_fence(PROGRAM).await;
}
