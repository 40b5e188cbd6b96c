//! An order that is set takes effect, or the inbox doesn't start.

use hookwell::inbox::Order;
use hookwell_tests::tickets::Tickets;

use crate::{
    obedient::{obey, told},
    support::{Database, idle},
};

on_each_database!(a_new_order_for_one_source_binds_the_events_that_wait);

async fn a_new_order_for_one_source_binds_the_events_that_wait(database: Database) {
    let old = database.unhurried().await.gate(Tickets::new(0)).on("order", obey).build();
    idle(&old).await;
    old.accept([told("1", "fail -"), told("2", "")]).await.unwrap();

    let new = database.unhurried().await.order_for("shop", Order::by_source());
    let report = idle(&new.on("order", obey).build()).await;
    assert_eq!((report.failed(), report.done()), (1, 0));
}

#[tokio::test]
async fn a_pointer_that_could_match_nothing_is_refused() {
    let database = Database::sqlite();
    let builder = database.replica().await.order(Order::by_pointer("/a~b")).on("order", obey);
    let error = builder.try_start().await.unwrap_err().to_string();
    assert!(error.contains("is not a JSON pointer"), "{error}");
}
