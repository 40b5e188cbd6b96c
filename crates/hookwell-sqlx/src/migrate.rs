//! Bringing a database to this release's format, or refusing it.

use hookwell_receiver::store::StoreError;
use sqlx::Pool;

use crate::{dialect::Dialect, error::classify, sql::Sql};

/// Apart from the locks of ordering keys, which aren't negative.
const LOCK: i32 = -1;

/// The migrations that the database lacks. It writes nothing, so it needs no right to.
pub(crate) async fn missing<D: Dialect>(
    connection: &mut D::Connection,
) -> Result<&'static [&'static str], StoreError> {
    let mut fetch =
        async |sql: &str| Sql::<D>::new().fetch(connection, sql.into()).await.map_err(classify);
    if fetch(D::HAS_SCHEMA).await?.is_empty() {
        return Ok(D::MIGRATIONS);
    }
    let mut rows = fetch("SELECT version, min_compatible FROM hookwell_schema").await?;
    let [row] = &mut rows[..] else {
        return Err(StoreError::permanent("the table hookwell_schema must have exactly one row"));
    };
    let (version, min_compatible, ours) = (row.count(), row.count(), D::MIGRATIONS.len() as u64);
    if min_compatible > ours {
        return Err(StoreError::permanent(format!(
            "the database has hookwell's format {version}, which needs a release that knows \
             format {min_compatible}; this one knows format {ours}, so upgrade hookwell"
        )));
    }
    Ok(&D::MIGRATIONS[version.min(ours) as usize..])
}

/// Refuses a database that isn't ready as it stands.
pub(crate) async fn require<D: Dialect>(connection: &mut D::Connection) -> Result<(), StoreError> {
    match missing::<D>(connection).await?.len() {
        0 => Ok(()),
        all if all == D::MIGRATIONS.len() => {
            Err(StoreError::permanent("the database has no hookwell tables"))
        }
        _ => Err(StoreError::permanent(
            "the database has an older hookwell format; migrate it first",
        )),
    }
}

/// Of several replicas that start at once, one migrates and the others then find nothing to do.
pub(crate) async fn run<D: Dialect>(writers: &Pool<D>) -> Result<(), StoreError> {
    let mut transaction = D::begin(writers).await.map_err(classify)?;
    D::lock(&mut transaction, &[LOCK]).await.map_err(classify)?;
    for migration in missing::<D>(&mut transaction).await? {
        D::script(&mut transaction, migration).await.map_err(classify)?;
    }
    transaction.commit().await.map_err(classify)
}
