//! Owns the state that outlives a connection, and lends each layer the part that it needs.

use mvcheck_sql::{FullProfile, oceanbase};

use crate::Result;
use crate::admin::dependencies::DependencyMap;
use crate::admin::gc;
use crate::admin::recycle_bin::RecycleBin;
use crate::admin::users::Accounts;
use crate::catalog::StoredCatalog;
use crate::executor::Executor;
use crate::maintenance::{Maintainer, PlanCache};
use crate::mutant::Planted;
use crate::recovery::Unflushed;
use crate::statement::ddl::Ddl;
use crate::statement::rewrite::{self, Rewriter};
use crate::store::Store;
use crate::translate::TranslationSchema;

pub struct DurableState {
    pub store: Store,
    pub catalog: StoredCatalog,
    pub plans: PlanCache,
    pub dependencies: DependencyMap,
    recycle_bin: RecycleBin,
    pub users: Accounts,
    pub settings: ServerSettings,
    pub planted: Planted,
    pub unflushed: Unflushed,
}

/// See [`mvcheck_sql::Setting`].
#[derive(Default)]
pub struct ServerSettings {
    pub automatic_logs: bool,
    pub log_records_max: Option<u32>,
    pub gc: gc::GcSettings,
    pub rewrite: rewrite::RewriteSettings,
}

fn empty_catalog(store: &Store, profile: &FullProfile) -> Result<StoredCatalog> {
    Ok(StoredCatalog::new(profile, store.allocate(oceanbase::LOG_CATALOG_COLUMNS.len())?))
}

impl DurableState {
    pub fn open(profile: &FullProfile, planted: Planted) -> Result<Self> {
        let store = Store::open()?;
        let catalog = empty_catalog(&store, profile)?;
        Ok(Self {
            store,
            catalog,
            plans: Default::default(),
            dependencies: Default::default(),
            recycle_bin: Default::default(),
            users: Default::default(),
            settings: Default::default(),
            planted,
            unflushed: Default::default(),
        })
    }

    /// The store is emptied and kept, since it holds the prepared statements.
    pub fn reset(&mut self, profile: &FullProfile) -> Result<()> {
        self.store.reset()?;
        self.catalog = empty_catalog(&self.store, profile)?;
        self.plans = Default::default();
        self.dependencies = Default::default();
        self.recycle_bin = Default::default();
        self.users = Default::default();
        self.settings = Default::default();
        self.unflushed = Default::default();
        Ok(())
    }

    pub fn executor(&self) -> Executor<'_> {
        let schema =
            TranslationSchema { catalog: &self.catalog, dependencies: &self.dependencies, planted: self.planted };
        Executor::new(Maintainer { store: &self.store, schema, plans: &self.plans })
    }

    pub fn rewriter(&self) -> Rewriter<'_> {
        Rewriter { executor: self.executor(), settings: &self.settings.rewrite }
    }

    pub fn gc_context(&self) -> gc::GcContext<'_> {
        gc::GcContext { store: &self.store, catalog: &self.catalog, settings: &self.settings.gc, planted: self.planted }
    }

    pub fn ddl(&mut self) -> Ddl<'_> {
        Ddl {
            store: &self.store,
            catalog: &mut self.catalog,
            dependencies: &mut self.dependencies,
            recycle_bin: &mut self.recycle_bin,
            plans: &self.plans,
            automatic_logs: self.settings.automatic_logs,
            planted: self.planted,
        }
    }
}
