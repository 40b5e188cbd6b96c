//! Tenants whose secrets are kept in the inbox's database.
//!
//! `admin` changes them, with their `secrets` sealed under the `master` key. Each process's
//! `watcher` reads the changes into a `directory` of names for each `source`. A tenant's secrets are
//! opened only when a request or a sweep needs them.

mod admin;
mod directory;
mod master;
mod secrets;
mod source;
mod watcher;

use std::{
    error::Error,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use hookwell_receiver::{
    Receiver, Tenant, Tenants,
    store::{StoreError, StoreSettings},
};
use tokio::sync::mpsc;
use zeroize::Zeroizing;

pub(crate) use self::watcher::Registry;
pub use self::{
    admin::{RemovedTenant, Resealed, StoredTenant, TenantPage},
    directory::ApiKeyChange,
    master::{MasterKey, MasterKeyError},
    secrets::TenantSecrets,
    source::TenantSource,
};
use self::{directory::Directory, secrets::Contents};
use crate::{AdminError, Inbox, Store, store::tenants::TenantKey};

type Found = BoxFuture<'static, Result<Option<Tenant>, Box<dyn Error + Send + Sync>>>;

/// How many tenants' keys are kept ready, and for how long. A change drops them sooner.
const CACHED: (u64, Duration) = (100_000, Duration::from_mins(10));

/// One source's tenants, which can be added while the program runs. Clones are cheap.
///
/// Once it is open, [`Admin::put_tenant`](crate::Admin::put_tenant) and the JSON API can put that
/// source's tenants. A change is in force in this process at once, and in the others within 5 s.
///
/// - A name has up to 128 bytes, with no `/`, `*` or control character. Letter case counts.
/// - A tenant has up to 16 secrets. One that the provider's format can't use is refused at the put.
/// - An unknown name gets the same 401 as a wrong signature, though sooner, so names are no secret.
///   Each process keeps the names in memory, and guesses cause at most eight queries a second
///   together.
/// - A tenant whose row is damaged gets 503 until it is put again. The others are served.
/// - A source keeps 64 fetched key sets, and fetches five a minute. If many tenants each have an
///   address for keys, as at Kinde, put their public keys as their secrets.
/// - A backup of the database has the tenants' secrets, sealed, and an export has none.
///
/// ```
/// # mod hookwell { pub use {hookwell_core::*, hookwell_inbox::*, hookwell_receiver::Receiver}; }
/// use hookwell::{
///     Inbox, MasterKey, Receiver, StoredTenants, TenantSecrets, TenantSource, providers,
/// };
///
/// async fn shops(inbox: &Inbox, first_secret: &str) -> anyhow::Result<Receiver> {
///     let source = TenantSource::new("shop", providers::stripe());
///     let shops = StoredTenants::open(inbox, source, &MasterKey::from_env("MASTER_KEY")?).await?;
///     inbox.admin().put_tenant("shop", "42", &TenantSecrets::new(first_secret)).await?;
///     Ok(shops.by_path())
/// }
/// ```
#[derive(Clone)]
pub struct StoredTenants {
    inbox: Inbox,
    source: Arc<OpenSource>,
}

/// The inbox keeps this, so it must not keep the inbox.
struct OpenSource {
    described: TenantSource,
    master: MasterKey,
    directory: Directory,
    store: Store,
    settings: StoreSettings,
}

impl OpenSource {
    fn key<'a>(&'a self, name: &'a str) -> TenantKey<'a> {
        TenantKey { consumer: &self.settings.consumer, source: &self.described.name, name }
    }

    async fn contents(&self, name: &str) -> Result<Option<Contents>, StoreError> {
        let sealed = self.settings.call(self.store.sealed_tenant(self.key(name))).await?;
        sealed.map(|sealed| Contents::open(&self.master, self.key(name), &sealed)).transpose()
    }
}

impl StoredTenants {
    /// Checks the master key, and makes the source known to the inbox. It opens no tenant's secrets.
    ///
    /// # Errors
    ///
    /// If tenants are sealed under another master key, the source's name is empty, has a `/` or a
    /// `*` or is open already, or the store fails.
    pub async fn open(
        inbox: &Inbox,
        source: TenantSource,
        master: &MasterKey,
    ) -> Result<Self, AdminError> {
        let name = source.name.clone();
        if name.is_empty() || name.contains(['/', '*']) {
            return Err(AdminError::bad_input("a source needs a name, with no `/` or `*`"));
        }
        master.check(inbox).await?;
        let shared = &inbox.shared;
        let source = Arc::new(OpenSource {
            described: source,
            master: master.clone(),
            directory: Directory::new(shared.tenants.wake.clone()),
            store: shared.store.clone(),
            settings: shared.settings.clone(),
        });
        if !shared.tenants.add(&source) {
            let problem = format!("the tenants of {name:?} are open already; clone those");
            return Err(AdminError::bad_input(problem));
        }
        Ok(Self { inbox: inbox.clone(), source })
    }

    /// An endpoint whose tenant is named by the last segment of the path.
    pub fn by_path(&self) -> Receiver {
        let scheme = self.source.described.scheme.clone();
        self.receiver(Tenants::by_path(scheme, self.lookup()))
    }

    /// An endpoint whose tenant is named by a header.
    ///
    /// # Panics
    ///
    /// If no header can have that name.
    #[track_caller]
    pub fn by_header(&self, header: &str) -> Receiver {
        let scheme = self.source.described.scheme.clone();
        self.receiver(Tenants::by_header(scheme, header, self.lookup()))
    }

    fn lookup(&self) -> impl Fn(String) -> Found + Send + Sync + use<> {
        // The inbox is kept too, since its watcher ends with it.
        let this = self.clone();
        move |name| {
            let Self { source, .. } = this.clone();
            Box::pin(async move {
                let contents = source.contents(&name).await?;
                Ok(contents.map(|contents| source.described.tenant(&name, &contents)))
            })
        }
    }

    fn receiver(&self, tenants: Tenants) -> Receiver {
        watcher::start(&self.inbox.shared);
        let (one, all) = (self.source.clone(), self.source.clone());
        let revision_of = move |name: String| {
            let source = one.clone();
            async move { Ok(source.directory.revision_of(&name).await?) }
        };
        let tenants = tenants
            .cache(CACHED.0, CACHED.1)
            .revisions(revision_of, move || all.directory.revision());
        Receiver::for_tenants(tenants).source(self.source.described.name.clone())
    }

    /// The inbox that holds them.
    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    /// The source of one tenant's events.
    pub fn source_of(&self, tenant: &str) -> String {
        self.source.described.of(tenant)
    }
}

/// hookwell's reconcilers call these by themselves.
impl StoredTenants {
    /// Gives each tenant that has an API key, and from then on each change to one.
    pub fn api_key_changes(&self) -> mpsc::UnboundedReceiver<ApiKeyChange> {
        watcher::start(&self.inbox.shared);
        self.source.directory.listen()
    }

    /// A tenant's API key, and since when it has had one. `None` if it has none, or doesn't exist.
    ///
    /// # Errors
    ///
    /// If the store fails, or the tenant's secrets can't be opened.
    pub async fn api_key(
        &self,
        tenant: &str,
    ) -> Result<Option<(Zeroizing<String>, SystemTime)>, StoreError> {
        let contents = self.source.contents(tenant).await?;
        Ok(contents.and_then(|contents| Some((contents.api_key?.0, contents.polled_since?))))
    }

    /// Forgets the sweeps of a tenant that is no longer polled. Its gaps stay.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn forget_sweeps(&self, tenant: &str) -> Result<(), StoreError> {
        let OpenSource { store, settings, .. } = &*self.source;
        settings.call(store.forget_tenants_sweeps(self.source.key(tenant))).await
    }
}

impl fmt::Debug for StoredTenants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StoredTenants").field(&self.source.described).finish()
    }
}
