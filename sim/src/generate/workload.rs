//! The three phases of a scenario: set-up, random operations, and quiescing.
//!
//! Where DDL is slow, the tables and their logs outlive several generations of views.

use mvcheck_sql::ast::{Build, Maintenance, Refresh, Statement};
use mvcheck_sql::profile::{Construct, StaleWhen};
use mvcheck_sql::{Capability, Control, Setting};

use super::Generator;

type Weighted<'a> = fn(&mut Generator<'a>);

/// How many steps each generation of views gets, where DDL is slow.
const GENERATION_STEPS: usize = 130;

impl<'a> Generator<'a> {
    pub(super) fn set_up(&mut self) {
        self.configure();
        self.tune();
        if let Some(schema) = &self.options.schema {
            return self.set_up_user_schema(schema);
        }
        let is_slow = self.has_slow_ddl();
        let tables = self.choices.between(if is_slow { 2 } else { 1 }, 3);
        let views = self.views_at_once();
        for name in ["t", "u", "w"].into_iter().take(tables) {
            self.create_table(name.into());
        }
        for table in 0..self.tables.len() {
            let logs_first = self.choices.percent(30);
            if logs_first {
                self.create_log(table);
            }
            if self.choices.percent(85) || is_slow {
                self.insert_first_rows(table);
            }
            if self.choices.percent(50) {
                self.load(table);
            }
            if !logs_first {
                self.create_log(table);
            }
        }
        self.create_plain_view();
        self.switch_rewrite_on();
        for _ in 0..views {
            self.create_any_view();
        }
        self.set_up_external_catalog();
    }

    fn configure(&mut self) {
        if self.uses(Construct::AutomaticLog) {
            self.set(Setting::AutomaticLogs(true));
        }
        if self.sometimes(Construct::Meddling, 70) {
            let ids = self.choices.one_of([1, 2, 3]);
            self.set(Setting::GcBatch(ids));
        }
    }

    fn views_at_once(&mut self) -> usize {
        if self.has_slow_ddl() { self.choices.between(3, 5) } else { self.choices.between(1, 3) }
    }

    pub(super) fn emit_generations(&mut self) {
        let steps = self.at_most_for_size(self.options.steps);
        let is_long_lived = self.has_slow_ddl() && self.options.schema.is_none();
        let generations = if is_long_lived { steps.div_ceil(GENERATION_STEPS).max(1) } else { 1 };
        self.emit_operations(steps / generations);
        for _ in 1..generations {
            self.replace_views();
            self.emit_operations(steps / generations);
        }
    }

    /// Checks each view a last time, and makes new ones from another draw of constructs.
    fn replace_views(&mut self) {
        self.finish_pending();
        self.catch_up_views();
        while let Some((name, has_log)) = self.views.last().map(|view| (view.def.name.clone(), view.has_log)) {
            if has_log {
                self.run(Statement::DropLog(name.clone()));
            }
            if !self.run(Statement::DropView(name)) {
                break;
            }
            self.views.pop();
        }
        for table in 0..self.tables.len() {
            if self.tables[table].logged.is_none() {
                self.create_log(table);
            }
        }
        self.swarm.redraw_queries(self.options, &mut self.choices);
        for _ in 0..self.views_at_once() {
            self.create_any_view();
        }
    }

    fn emit_operations(&mut self, steps: usize) {
        // A race counts as one step, however much is queued for it.
        let count = |generator: &Self| generator.steps.len() - generator.queued;
        let end = count(self) + steps;
        // An operation may emit no step, so the number of steps alone does not bound the loop.
        for _ in 0..self.options.steps * 4 {
            if count(self) >= end {
                break;
            }
            self.emit_operation();
        }
    }

    /// Picks one operation by weight. A new operation gets a row in this table.
    fn emit_operation(&mut self) {
        if self.is_race_next() {
            return self.race();
        }
        let when = |construct, weight: usize| if self.uses(construct) { weight } else { 0 };
        // An operation that takes seconds on a server runs a tenth as often there.
        let costly =
            |construct, weight: usize| when(construct, if self.has_slow_ddl() { weight.div_ceil(10) } else { weight });
        let rewrites_little = !self.profile.rewrite.declines.is_empty();
        let notices_changes = self.profile.rewrite.every_view && self.profile.stale_when() == StaleWhen::Changed;
        let operations: [(usize, Weighted<'a>); _] = [
            (70, Self::write),
            (
                self.table_to_load().map_or(0, |it| if self.tables[it].loads == Some(0) { 400 } else { 15 }),
                Self::load_and_read,
            ),
            (when(Construct::BulkLoad, 40), Self::change_many_rows),
            (when(Construct::Transaction, 12), Self::begin),
            (12 * self.transactions.len(), Self::continue_transaction),
            (40, Self::refresh_and_read),
            (when(Construct::NestedView, 3), Self::rebuild_inner_view),
            (8, Self::read_any_view),
            (when(Construct::QueryOfView, if self.has_slow_ddl() { 60 } else { 15 }), Self::query_view),
            (4, Self::read_any_table),
            (when(Construct::Log, 9), Self::read_any_log),
            (when(Construct::Log, 7), Self::purge),
            (when(Construct::Rewrite, if rewrites_little { 200 } else { 30 }), Self::any_rewrite_query),
            (costly(Construct::Rewrite, if notices_changes { 50 } else { 5 }), Self::query_stale_view),
            (costly(Construct::ViewDdl, 7), Self::view_ddl),
            (when(Construct::ViewDdl, when(Construct::Transaction, 4)), Self::create_view_during_transaction),
            (costly(Construct::LogDdl, 7), Self::log_ddl),
            (costly(Construct::TableDdl, 5), Self::table_ddl),
            (when(Construct::Overlap, 14), Self::send_any),
            (16 * self.waiting.len(), Self::await_any),
            (costly(Construct::Restart, 4 + 10 * self.waiting.len()), Self::restart),
            (when(Construct::LostReply, 3), Self::lose_reply),
            (when(Construct::InjectedError, 6) + when(Construct::FullDisk, 3), Self::inject_fault),
            (when(Construct::Time, 5) + when(Construct::Schedule, 8), Self::advance_clock),
            (when(Construct::Meddling, 6), Self::inject_gc_fault),
            (costly(Construct::Housekeeping, 14), Self::housekeeping),
            (when(Construct::Housekeeping, if self.can_pause() { 14 } else { 0 }), Self::leave_work_pending),
            (costly(Construct::ViewDdl, when(Construct::ReusedName, 5)), Self::redefine_any_view),
            (costly(Construct::ColumnDdl, 6), Self::column_ddl),
            (when(Construct::KeyModel, 15), Self::upsert),
            (when(Construct::KeyModel, 12), Self::change_one_key),
            (when(Construct::PartialUpdate, 12), Self::partial_update),
            (when(Construct::ClockStep, 18), Self::jump_clock),
            (when(Construct::RowBinlog, 14), Self::read_any_binlog),
            (when(Construct::RowBinlog, 35), Self::query_binlog),
            (when(Construct::Inspection, 35), Self::inspect),
            (when(Construct::Inspection, 3), Self::inspect_as_new_user),
            (when(Construct::Inspection, when(Construct::Transaction, 15)), Self::read_dependencies_during_ddl),
            (when(Construct::ExternalTable, 18), Self::change_external_table),
            (when(Construct::ExternalTable, 60), Self::change_dependents),
            (costly(Construct::RenameView, when(Construct::ViewDdl, 4)), Self::rename_view),
            (when(Construct::TransactionalDdl, when(Construct::Transaction, 8)), Self::change_views_in_transaction),
            (10 * usize::from(self.options.schema.is_some()), Self::feed_user_view),
            (250 * self.kept_views().len().min(1), Self::write_and_check_kept),
            (100 * usize::from(self.crowded_table().is_some()), Self::empty_crowded_table),
        ];
        if let Some(operation) = self.choices.weighted(&operations) {
            operation(self);
        }
    }

    pub(super) fn catch_up_views(&mut self) {
        for view in 0..self.views.len() {
            let name = self.views[view].def.name.clone();
            let maintenance = self.views[view].maintenance;
            let is_too_slow = maintenance == Maintenance::Complete && self.has_slow_ddl();
            if !maintenance.is_on_write() && !is_too_slow && self.views[view].def.build != Build::Once {
                self.run(Statement::Refresh(Refresh::new(
                    name,
                    (self.uses(Construct::Log) && maintenance.is_on_demand()).then_some(Maintenance::Force),
                )));
            }
            self.read_view(view);
        }
    }

    /// Clears all faults, and checks that everything converges: views catch up, logs empty and GC removes orphans.
    pub(super) fn quiesce(&mut self) {
        self.finish_pending();
        debug_assert!(self.transactions.is_empty() && self.waiting.is_empty(), "nothing is open while quiescing");
        let has_gc = self.can(Capability::Simulated) && self.uses(Construct::Log);
        if self.can(Capability::Simulated) {
            self.control(Control::Calm);
        }
        let is_quick = self.can(Capability::Restart) && !self.has_slow_ddl();
        if is_quick && self.sometimes(Construct::Restart, 50) {
            self.control(Control::Restart(Default::default()));
        }
        self.catch_up_views();
        self.check_kept_views();
        for table in 0..self.tables.len() {
            self.read_table(table);
            if self.tables[table].binlog().is_some() {
                self.read_binlog(table);
            }
            if self.can(Capability::ChangeFeed) {
                self.control(Control::Changes(self.tables[table].name.clone()));
            }
        }
        if let Some(table) = self.any_logged_table() {
            self.run(Statement::PurgeLog(self.tables[table].name.clone()));
            self.read_log(table);
        }
        if self.uses(Construct::Inspection) {
            self.read_dependencies();
        }
        if has_gc {
            // Runs GC for the rest of the current round, and two whole ones.
            self.control(Control::Advance(73 * 3600));
        }
        if self.can(Capability::LogMetadata) && self.uses(Construct::Log) {
            self.control(Control::LogMetadata);
        }
    }
}
