//! The inbox in one process, on each database.

/// Makes two tests of each scenario.
macro_rules! on_each_database {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$scenario(crate::support::Database::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs Postgres"]
            async fn postgres() {
                super::$scenario(crate::support::Database::postgres().await).await;
            }
        }
    )*};
}

mod handlers;
mod leases;
mod operating;
mod order;
mod scale;
mod support;
mod transactions;
