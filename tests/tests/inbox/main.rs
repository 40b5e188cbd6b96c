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

mod accepting;
mod alerts;
mod audit;
mod building;
mod changes;
mod choosing;
mod copies;
mod deploys;
mod endings;
mod erasures;
mod errors;
mod fairness;
mod findings;
mod gates;
mod groups;
mod handlers;
mod health;
mod history;
mod inline;
mod leases;
mod limited_runs;
mod lines;
mod listing;
mod look_alikes;
mod manual;
mod model;
mod obedient;
mod operating;
mod order;
mod order_settings;
mod pauses;
mod payloads;
mod postponing;
mod pulling;
mod quarantine;
mod races;
mod rare;
mod records;
mod refusals;
mod reordering;
mod repairs;
mod replying;
mod retention;
mod rollouts;
mod scale;
mod shared_transactions;
mod stored_tenants;
mod subscribers;
mod support;
mod tenants;
mod traces;
mod transactions;
mod typed;
mod waiting;
mod watching;
