//! Owns the state that outlives a connection, and lends each layer the part that it needs.

use mvcheck_sql::{FullProfile, oceanbase};

use crate::catalog::Catalog;
use crate::ddl::Ddl;
use crate::dependencies::Dependencies;
use crate::executor::Executor;
use crate::maintenance::{Maintainer, PlanCache};
use crate::mutant::Planted;
use crate::recovery::Unflushed;
use crate::recycle_bin::RecycleBin;
use crate::rewrite::{self, Rewriter};
use crate::store::Store;
use crate::translate::Schema;
use crate::users::Users;
use crate::{Result, gc};

pub struct Database {
    pub store: Store,
    pub catalog: Catalog,
    pub plans: PlanCache,
    pub dependencies: Dependencies,
    recycle_bin: RecycleBin,
    pub users: Users,
    pub settings: Settings,
    pub planted: Planted,
    pub unflushed: Unflushed,
}

/// See [`mvcheck_sql::Setting`].
#[derive(Default)]
pub struct Settings {
    pub automatic_logs: bool,
    pub log_records_max: Option<u32>,
    pub gc: gc::Settings,
    pub rewrite: rewrite::Settings,
}

fn empty_catalog(store: &Store, profile: &FullProfile) -> Result<Catalog> {
    Ok(Catalog::new(profile, store.allocate(oceanbase::LOG_CATALOG_COLUMNS.len())?))
}

impl Database {
    pub fn open(profile: &FullProfile, planted: Planted) -> Result<Self> {
        let store = Store::open()?;
        let catalog = empty_catalog(&store, profile)?;
        let (plans, dependencies, recycle_bin, users, settings, unflushed) = Default::default();
        Ok(Self { store, catalog, plans, dependencies, recycle_bin, users, settings, planted, unflushed })
    }

    /// The store is emptied and kept, since it holds the prepared statements.
    pub fn reset(&mut self, profile: &FullProfile) -> Result<()> {
        self.store.reset()?;
        self.catalog = empty_catalog(&self.store, profile)?;
        (self.plans, self.dependencies, self.recycle_bin) = Default::default();
        (self.users, self.settings, self.unflushed) = Default::default();
        Ok(())
    }

    pub fn executor(&self) -> Executor<'_> {
        let schema = Schema { catalog: &self.catalog, dependencies: &self.dependencies, planted: self.planted };
        Executor::new(Maintainer { store: &self.store, schema, plans: &self.plans })
    }

    pub fn rewriter(&self) -> Rewriter<'_> {
        Rewriter { executor: self.executor(), settings: &self.settings.rewrite }
    }

    pub fn gc_context(&self) -> gc::Context<'_> {
        gc::Context { store: &self.store, catalog: &self.catalog, settings: &self.settings.gc, planted: self.planted }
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
