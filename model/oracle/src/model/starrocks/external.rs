//! External catalogs. Their tables have columns and no rows, and another system creates and drops them.

use std::sync::Arc;

use imbl::OrdMap;
use itertools::Itertools;
use mvcheck_sql::ast::{Expr, ExternalChange, ExternalName, Maintenance, Query};
use mvcheck_sql::{ErrorKind, Field, Type, resolve};

use crate::coverage::CoveragePoint;
use crate::halt::{Modelled, invalid, must_fail, unmodelled};
use crate::model::{Model, View};

pub(crate) type ExternalColumns = OrdMap<ExternalName, Vec<Field>>;

impl View {
    pub fn external_tables(&self) -> Vec<ExternalName> {
        self.last_resolved.external_tables()
    }

    /// An external table has no log.
    pub fn check_can_refresh(&self, method: Maintenance) -> Modelled<()> {
        if method == Maintenance::Fast && !self.external_tables().is_empty() {
            return unmodelled("a view over an external table is refreshed FAST");
        }
        Ok(())
    }
}

impl Model {
    pub fn external_fields(&self, name: &ExternalName) -> Modelled<Vec<Field>> {
        match self.starrocks.external_tables.get(name) {
            Some(fields) => Ok(fields.clone()),
            None => must_fail(ErrorKind::NoSuchObject, format!("no table {name}")),
        }
    }

    pub fn change_external_table(&mut self, change: &ExternalChange) -> Modelled<()> {
        let (ExternalChange::Create { name, .. } | ExternalChange::Drop(name)) = change;
        let tables = &mut self.starrocks.external_tables;
        match change {
            ExternalChange::Create { .. } if tables.contains_key(name) => {
                return must_fail(ErrorKind::AlreadyExists, format!("{name} already exists"));
            }
            ExternalChange::Create { fields, .. } if !fields.iter().map(|it| &it.name).all_unique() => {
                return invalid("two columns have one name");
            }
            ExternalChange::Create { fields, .. } => _ = tables.insert(name.clone(), fields.clone()),
            ExternalChange::Drop(_) if tables.remove(name).is_none() => {
                return must_fail(ErrorKind::NoSuchObject, format!("no table {name}"));
            }
            ExternalChange::Drop(_) => {}
        }
        self.next_point();
        self.follow_external(name);
        Ok(())
    }

    /// A view follows the name, and has a meaning while the columns that it uses are there with their types.
    fn follow_external(&mut self, table: &ExternalName) {
        let types = |query: &Query| -> Vec<Type> {
            let is_column = |expr: &&Expr| expr.as_column().is_some();
            query.all_exprs().into_iter().filter(is_column).map(|expr| expr.ty).collect()
        };
        let readers = self.views_over(table).cloned().collect_vec();
        for mut view in readers {
            let query = resolve::query(&view.last_resolved, self, self.meaning).ok();
            view.query = query.filter(|it| types(it) == types(&view.last_resolved)).map(Arc::new);
            for running in &mut view.in_flight {
                running.is_conflicted = true;
            }
            self.views.insert(view.def.name.clone(), view.into());
            self.emit(CoveragePoint::ExternalTableChangedUnderView);
        }
    }

    pub fn views_oldest_first(&self) -> impl Iterator<Item = &View> {
        self.views.values().map(|view| &**view).sorted_by_key(|view| view.created_at)
    }

    pub fn views_over(&self, table: &ExternalName) -> impl Iterator<Item = &View> {
        self.views_oldest_first().filter(|view| view.external_tables().contains(table))
    }
}
