//! Warning of a Redis that may drop ids to make room.

use std::collections::BTreeSet;

use redis::{InfoDict, Value};

use crate::connection::Connection;

/// It asks with `INFO`, because hosted services often forbid `CONFIG`.
pub(crate) async fn warn_unless_off(connection: &dyn Connection) {
    let reply = match connection.send(redis::cmd("INFO").arg("memory")).await {
        Ok(reply) => reply,
        Err(error) => return tracing::info!(%error, "can't check Redis's eviction policy"),
    };
    // A Cluster answers for each node.
    let nodes = match reply {
        Value::Map(nodes) => nodes.into_iter().map(|(_, info)| info).collect(),
        info => vec![info],
    };
    let policy = |info| redis::from_redis_value::<InfoDict>(info).ok()?.get("maxmemory_policy");
    let policies: BTreeSet<String> = nodes.into_iter().filter_map(policy).collect();
    for policy in policies.iter().filter(|policy| *policy != "noeviction") {
        tracing::warn!(
            policy,
            "Redis may evict event ids, and duplicates would then run; \
             set maxmemory-policy to noeviction"
        );
    }
}
