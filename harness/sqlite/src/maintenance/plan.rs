//! A view's query as SQL for SQLite: to compute it whole, and to compute its delta.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mvcheck_sql::ast::{Expr, Maintenance, Query};
use mvcheck_sql::{ErrorKind, Field, Name, SqlError};

use super::delta::{self, DeltaInput, Tree};
use super::groups::Groups;
use super::{Maintainer, shape};
use crate::catalog::StoredView;
use crate::cell::Cells;
use crate::error::refused;
use crate::logs::binlog::StoredBinlog;
use crate::logs::change_log::ChangeLog;
use crate::logs::mlog::StoredLog;
use crate::store::RefreshState;
use crate::translate::{StateMerge, Translator};
use crate::{Mutant, Result};

/// Each view's plan, made at first use.
#[derive(Default)]
pub struct PlanCache(RefCell<BTreeMap<Name, Arc<Plan>>>);

impl PlanCache {
    /// Any DDL may change what a view's query means.
    pub fn clear(&self) {
        self.0.take();
    }
}

pub struct Plan {
    pub parts: Vec<BranchPlan>,
    /// The columns that each table's log must hold, or why no log would do.
    needs: Result<BTreeMap<Name, BTreeSet<usize>>>,
}

/// One branch of a UNION ALL, or the whole of a query that has no delta.
pub struct BranchPlan {
    /// Gives view rows, or with `groups` the state of each group. So do the two queries of `delta`.
    pub whole: String,
    /// What was lost, and what was gained. `None` without the logs.
    pub delta: Option<[String; 2]>,
    pub groups: Option<Groups>,
    /// The first is left for the position.
    pub parameters: Cells,
}

impl Maintainer<'_> {
    pub fn plan(&self, view: &StoredView) -> Result<Arc<Plan>> {
        if let Some(plan) = self.plans.0.borrow().get(&view.def.name) {
            return Ok(Arc::clone(plan));
        }
        // The query follows names, and DDL may have given them other columns.
        let query = self.schema.catalog.resolve(&view.def.query)?;
        let types = |query: &Query| query.all_exprs().iter().map(|expr| expr.ty).collect::<Vec<_>>();
        if types(&query) != types(&view.def.query) {
            return refused(format!("the columns that {} reads have changed their types", view.def.name));
        }
        let plan = Arc::new(match shape::branches(&query, self.schema) {
            Ok(branches) => {
                let fields = query.fields();
                let parts =
                    branches.iter().enumerate().map(|(place, branch)| self.plan_branch(view, place, branch, &fields));
                Plan { parts: parts.collect::<Result<_>>()?, needs: Ok(shape::logged_columns(&branches)) }
            }
            Err(reason) => {
                let mut translator = Translator::new(self.schema);
                let whole = translator.query(&query)?;
                let part = BranchPlan { whole, delta: None, groups: None, parameters: translator.into_parameters() };
                Plan { parts: vec![part], needs: Err(reason) }
            }
        });
        self.plans.0.borrow_mut().insert(view.def.name.clone(), Arc::clone(&plan));
        Ok(plan)
    }

    fn plan_branch(
        &self,
        view: &StoredView,
        place: usize,
        branch: &shape::Branch,
        fields: &[Field],
    ) -> Result<BranchPlan> {
        let select = branch.select;
        let mut translator =
            Translator::over_columns(self.schema, (0..branch.sources.len()).map(delta::column_prefix).collect());
        let position = translator.reserve();
        assert_eq!(position, 0, "the delta's SQL takes the position as its first parameter");
        let tree = Tree::of(branch.from, &mut translator)?;
        let filter = select.filter.as_ref().map_or(Ok("1".into()), |filter| translator.condition(filter))?;
        let mut inputs = Vec::new();
        for (table, columns) in &branch.sources {
            inputs.push(DeltaInput { heap: self.schema.catalog.table(table)?.heap, columns });
        }
        let current = tree.current(&inputs);

        let outputs: Vec<(&Expr, _)> = select.outputs().zip(fields.iter().map(|field| field.ty)).collect();
        let (items, grouping, groups) = if select.distinct || select.is_grouped() {
            let keys =
                if select.distinct { select.outputs().collect() } else { select.group_by.iter().collect::<Vec<_>>() };
            let state = translator.grouped(&keys, &outputs)?;
            let known = view.group_states.borrow().get(&place).copied();
            let heap = known.map_or_else(|| self.store.allocate(state.columns.len()), Ok)?;
            view.group_states.borrow_mut().insert(place, heap);
            if view.maintenance == Maintenance::InsertOnly
                && state.columns.iter().any(|it| matches!(it.merge, StateMerge::Rescan))
            {
                return refused("an insert-only view cannot rescan a group, since its table may have lost rows");
            }
            let items = state.items();
            let grouping = state.group_by();
            let rescan = format!("SELECT {items} FROM ({current}) WHERE {filter}{}{grouping}", state.narrowing);
            (items, grouping, Some(Groups { heap, state, rescan }))
        } else {
            let items = outputs.iter().map(|(expr, ty)| translator.stored(expr, *ty)).collect::<Result<Vec<_>>>()?;
            (items.join(", "), String::new(), None)
        };
        let over = |rows: &str| format!("SELECT {items} FROM ({rows}) WHERE {filter}{grouping}");

        let logs: Option<Vec<ChangeLog>> =
            branch.sources.iter().map(|(table, _)| self.records_for(view, table)).collect();
        let delta = logs
            .map(|logs| tree.split(self.schema.planted, &inputs, &logs))
            .map(|split| [over(&split.lost), over(&split.gained)]);
        Ok(BranchPlan { whole: over(&current), delta, groups, parameters: translator.into_parameters() })
    }

    fn records_for(&self, view: &StoredView, table: &Name) -> Option<ChangeLog> {
        self.log_for(view, table).map(StoredLog::records).or_else(|| self.binlog_for(table)?.records())
    }

    fn binlog_for(&self, table: &Name) -> Option<&StoredBinlog> {
        self.schema.catalog.tables.get(table)?.binlog.as_ref().filter(|binlog| binlog.has_old_rows)
    }

    fn log_for<'a>(&'a self, view: &'a StoredView, table: &Name) -> Option<&'a StoredLog> {
        match view.maintenance {
            method if method.is_on_write() => view.private_logs.get(table),
            _ => self.schema.catalog.tables.get(table)?.log.as_ref(),
        }
    }

    /// Checks that the logs hold all that has happened to the view's columns since its position.
    pub fn check_fast(&self, view: &StoredView, refresh_state: RefreshState) -> Result<()> {
        let needs_log = |code: u32, message: String| Err(SqlError::new(ErrorKind::NeedsLog, message).with_code(code));
        let plan = self.plan(view)?;
        for (table, columns) in plan.needs.as_ref().map_err(Clone::clone)? {
            if let Some(binlog) = self.binlog_for(table) {
                if binlog.since > refresh_state.position {
                    return needs_log(9759, format!("the row binlog of {table} is younger than the last refresh"));
                }
                continue;
            }
            let Some(log) = self.log_for(view, table) else {
                return needs_log(9760, format!("table {table} has no materialized view log"));
            };
            let Some(starts) = columns.iter().map(|column| log.columns.get(column)).collect::<Option<Vec<_>>>() else {
                return needs_log(9760, format!("the log of {table} lacks a column that the view uses"));
            };
            let is_younger = starts.into_iter().chain([&log.since]).any(|&start| start > refresh_state.position);
            if is_younger && !self.schema.planted.has(Mutant::YoungLogAccepted) {
                return needs_log(9759, format!("the log of {table} is younger than the last refresh"));
            }
            if log.metadata(self.store)?.purge_point > refresh_state.position {
                return needs_log(9759, format!("the log of {table} has been purged past the last refresh"));
            }
        }
        if refresh_state.needs_full_refresh {
            return needs_log(9759, "the view needs a complete refresh first".into());
        }
        Ok(())
    }
}
