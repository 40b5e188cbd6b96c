//! The chaos run, through the gateway.

use hookwell_tests::chaos::{self, Engine};

const PROGRAM: &str = env!("CARGO_BIN_EXE_hookwell");

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn on_sqlite() {
    chaos::gateway(PROGRAM, Engine::Sqlite).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs Postgres"]
async fn on_postgres() {
    chaos::gateway(PROGRAM, Engine::Postgres).await;
}
