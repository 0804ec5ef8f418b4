//! Races: writers, refreshers, readers, a purger and DDL, each on a connection of its own.
//!
//! The clients are given what the other operations generate. Afterwards every view is refreshed and read, since a
//! delta that was lost or applied twice stays in it.

use mvcheck_sql::ast::{Housekeeping, Maintenance, Refresh, Statement, TableDef};
use mvcheck_sql::profile::{Construct, Variants};
use mvcheck_sql::race::RowClaims;
use mvcheck_sql::{Action, Capability, Connection, Control, Name, Race, Sql, Step};

use super::Generator;

const WRITERS: [Connection; 4] = [Connection(5), Connection(6), Connection(7), Connection(8)];
const REFRESHERS: [Connection; 2] = [Connection(9), Connection(10)];
const READERS: [Connection; 2] = [Connection(11), Connection(12)];
const PURGER: Connection = Connection(13);
const HOUSEKEEPER: Connection = Connection(14);
const DEFINER: Connection = Connection(15);
/// It works on whatever the DDL is about.
const RIVAL: Connection = Connection(16);

/// In the other races, writers add and remove each other's rows, and so only the checks at rest can be judged.
const ORDERED_PERCENT: usize = 75;
/// How many writes are proposed in search of one that keeps a race ordered.
const PROPOSALS_MAX: usize = 8;

impl Generator<'_> {
    /// A simulated engine has time for its clock and its faults between the races.
    pub(super) fn is_race_next(&mut self) -> bool {
        let has_binlog = self.tables.iter().any(|table| table.binlog().is_some());
        self.options.races
            && self.bulk.is_none()
            && !has_binlog
            && self.crowded_table().is_none()
            && (!self.can(Capability::Simulated) || self.choices.percent(12))
    }

    pub(super) fn race(&mut self) {
        self.finish_pending();
        if self.can(Capability::Simulated) && self.uses(Construct::Overlap) {
            // It ends any job that has been left at a failpoint.
            self.control(Control::Advance(0));
        }
        let crashes =
            self.can(Capability::Crash) && self.sometimes(Construct::Restart, if self.has_slow_ddl() { 5 } else { 15 });
        let has_snapshots = self.admits(Construct::Transaction);
        let is_ordered = !has_snapshots || self.choices.percent(ORDERED_PERCENT);
        let only_inserts = !has_snapshots && self.choices.percent(50);
        let start = self.steps.len();
        self.queue_writers(is_ordered, only_inserts);
        for refresher in REFRESHERS {
            self.queue(refresher, Self::refresh_some_views);
        }
        for reader in READERS {
            self.queue(reader, Self::read_in_race);
        }
        if self.choices.percent(60) {
            self.queue(PURGER, Self::purge);
        }
        if self.choices.percent(40) {
            self.queue(HOUSEKEEPER, Self::online_housekeeping);
        }
        // What DDL has done cannot be told once its reply is lost.
        if !crashes && self.choices.percent(if self.has_slow_ddl() { 15 } else { 50 }) {
            self.queue_ddl();
        }
        if !is_ordered || !(has_snapshots || only_inserts) {
            let is_of_reading =
                |it: &mut Step| matches!(it.statement(), Some(Statement::Select(_) | Statement::Set(_)));
            self.queued -= self.steps.extract_if(start.., is_of_reading).count();
        }
        let seed = self.choices.below(1000) as u64;
        self.emit(super::MAIN, Action::Race(Race { seed, crashes }));
        if crashes {
            self.switch_rewrite_on();
        }
        self.check_after_race(is_ordered && has_snapshots);
    }

    fn check_after_race(&mut self, are_versions_known: bool) {
        let is_whole = |view: &usize| self.views[*view].maintenance != Maintenance::Windowed;
        if let Some(view) = self.choices.pick((0..self.views.len()).filter(is_whole))
            && are_versions_known
            && self.choices.percent(40)
        {
            self.read_view(view);
        }
        // Catching up uses FORCE, which would recompute a view whose log has lost what it needs, and so hide that.
        let fast = self.views.iter().filter(|it| it.maintenance == Maintenance::Fast);
        for name in Vec::from_iter(fast.map(|it| it.def.name.clone())) {
            self.run(Statement::Refresh(Refresh::new(name, None)));
        }
        self.catch_up_views();
        self.check_kept_views();
        // The records of a race are in no known order, so a log can be judged again only once they are gone.
        for table in self.tables.clone().into_iter().filter(|table| table.logged.is_some()) {
            self.run(Statement::PurgeLog(table.name));
        }
    }

    /// Gives the client the statements that `generate` emits, in place of running them.
    fn queue(&mut self, client: Connection, generate: impl FnOnce(&mut Self)) {
        let start = self.steps.len();
        self.asked.clear();
        generate(self);
        let emitted = self.steps.split_off(start);
        self.steps
            .extend(emitted.iter().filter_map(|it| Some(Step::new(client, Action::Queue(it.action.sql()?.clone())))));
        self.queued += self.steps.len() - start;
    }

    /// They take turns, so that each gets its share of the rows.
    fn queue_writers(&mut self, is_ordered: bool, only_inserts: bool) {
        let start = self.steps.len();
        let mut claims = is_ordered.then(|| RowClaims::new(self.profile));
        let writers = &WRITERS[..self.choices.between(2, WRITERS.len())];
        let begin = self.any_begin();
        let transaction_percent =
            if self.admits(Construct::Transaction) { self.choices.one_of([30, 70, 100]) } else { 0 };
        // Where the checks after a race are slow, it is worth a longer one.
        let turns = self.choices.between(2, if self.has_slow_ddl() { 12 } else { 5 });
        for writer in writers.iter().copied().cycle().take(writers.len() * turns) {
            let is_transaction = self.choices.percent(transaction_percent);
            let count = if is_transaction { self.choices.between(1, 3) } else { 1 };
            let writes =
                Vec::from_iter((0..count).filter_map(|_| self.race_write(writer, claims.as_mut(), only_inserts)));
            let end = if self.sometimes(Construct::Rollback, 10) { Statement::Rollback } else { Statement::Commit };
            let is_transaction = is_transaction && !writes.is_empty();
            self.queue(writer, |generator| {
                let statements =
                    is_transaction.then(|| begin.clone()).into_iter().chain(writes.into_iter().map(Sql::from));
                for sql in statements.chain(is_transaction.then(|| end.into())) {
                    generator.emit(writer, Action::Execute(sql));
                }
            });
        }
        self.steps[start..].sort_by_key(|step| step.connection);
    }

    /// A user's own code is held only to the first isolation level, which is the engine's usual one.
    fn any_begin(&mut self) -> Sql {
        let mut begin = Sql::from(Statement::Begin);
        if self.options.schema.is_none()
            && let index @ 1.. = self.choices.below(self.profile.begin.len())
        {
            begin.variants.0.insert(Variants::BEGIN.into(), (index + 1).to_string());
        }
        begin
    }

    fn race_write(
        &mut self,
        writer: Connection,
        mut claims: Option<&mut RowClaims>,
        only_inserts: bool,
    ) -> Option<Statement> {
        for _ in 0..PROPOSALS_MAX {
            let before = (self.tables.clone(), self.user_rows.clone());
            let write = self.update_of_hot_row().unwrap_or_else(|| self.any_write(writer));
            let is_wanted = self.profile.admits(&write, &Variants::default())
                && (!only_inserts || matches!(write, Statement::Insert(_)));
            if is_wanted && claims.as_mut().is_none_or(|claims| self.claim(claims, writer, &write)) {
                return Some(write);
            }
            (self.tables, self.user_rows) = before;
        }
        None
    }

    /// Writers meet in a table's first row.
    fn update_of_hot_row(&mut self) -> Option<Statement> {
        let table = self.choices.pick(&self.tables).filter(|it| !it.only_appends() && it.olap.is_none())?.clone();
        let id =
            *table.ids.first().filter(|_| self.options.schema.is_none() && self.sometimes(Construct::Update, 25))?;
        let filter = self.has_id(&table, id);
        Some(self.update(&table, Some(filter)))
    }

    fn claim(&self, claims: &mut RowClaims, writer: Connection, write: &Statement) -> bool {
        let generated: Vec<TableDef>;
        let tables = match &self.options.schema {
            Some(schema) => &schema.tables,
            None => {
                generated = self.tables.iter().map(|table| table.def()).collect();
                &generated
            }
        };
        let table = tables.iter().find(|table| Some(&table.name) == write.written_table());
        table.is_some_and(|table| {
            let is_parent = tables.iter().flat_map(|it| &it.foreign_keys).any(|key| key.parent == table.name);
            claims.admit(writer, write, table, is_parent)
        })
    }

    fn refresh_some_views(&mut self) {
        for _ in 0..self.choices.below(self.views.len().min(3) + 1) {
            if let Some(view) = self.any_view() {
                self.refresh(view);
            }
        }
        let kept = self.choices.pick(self.kept_views().iter().filter_map(|it| it.view.refresh.as_ref()));
        if let Some(refresh) = kept.filter(|_| self.choices.percent(40)) {
            self.emit(super::MAIN, Action::Execute(Sql::opaque(refresh)));
        }
    }

    fn read_in_race(&mut self) {
        let tolerates_stale = self.tolerates_stale;
        if self.choices.percent(50) {
            self.switch_rewrite_on();
        }
        for _ in 0..self.choices.between(1, 3) {
            let readable = Vec::from_iter((0..self.views.len()).filter(|view| self.is_readable_in_race(*view)));
            let view = self.choices.pick(readable);
            match (self.choices.below(10), view) {
                (0..=5, Some(view)) => self.read_view(view),
                (6 | 7, Some(view)) => self.rewrite_query(view),
                (8, Some(_)) if self.uses(Construct::QueryOfView) && self.admits(Construct::Transaction) => {
                    self.query_view()
                }
                _ if self.uses(Construct::Log) && self.choices.percent(60) => self.read_any_log(),
                _ => self.read_any_table(),
            }
        }
        self.tolerates_stale = tolerates_stale;
    }

    /// Without transactions, only a query that names the table has a snapshot.
    fn is_readable_in_race(&self, view: usize) -> bool {
        let view = &self.views[view];
        !view.is_opaque && (self.admits(Construct::Transaction) || view.maintenance == Maintenance::Projection)
    }

    fn online_housekeeping(&mut self) {
        let profile = self.profile;
        let of_tables = self.tables.iter().map(|table| (&table.name, &profile.housekeeping));
        let of_views = self.views.iter().map(|view| (&view.def.name, &profile.views[view.kind].housekeeping));
        let mut all = Vec::new();
        for (object, operations) in of_tables.chain(of_views) {
            let online =
                profile.online.iter().filter(|it| operations.get(*it).is_some_and(|it| !it.mentions("column")));
            all.extend(online.map(|it| Housekeeping {
                operation: it.to_string().into(),
                object: object.clone(),
                column: None,
            }));
        }
        for _ in 0..self.choices.between(1, 3) {
            if let Some(work) = self.choices.pick(&all) {
                self.run(Statement::Housekeeping(work.clone()));
            }
        }
    }

    fn queue_ddl(&mut self) {
        // DDL that came first would meet nothing under way.
        for _ in 0..self.choices.below(4) {
            self.queue(DEFINER, Self::read_any_table);
        }
        let table = self.choices.below(self.tables.len());
        let name = self.tables[table].name.clone();
        let is_read = self.views.iter().any(|view| view.sources.contains(&name));
        let unread = (0..self.views.len()).filter(|it| !self.is_read_by_a_view(*it) && !self.views[*it].has_log);
        let unread = Vec::from_iter(unread);
        // A query can be using one of these without having named it.
        let rewritable = self.choices.pick(unread.iter().copied().filter(|it| self.views[*it].def.rewrite));
        let to_drop = rewritable.or_else(|| self.choices.pick(unread));
        match self.choices.below(10) {
            0 | 1 if self.uses(Construct::LogDdl) && self.tables[table].logged.is_none() => {
                let log = self.log_def(table, false);
                self.queue(DEFINER, |generator| generator.add_log(table, log));
            }
            0 | 1 if self.uses(Construct::LogDdl) && !is_read => {
                self.queue(DEFINER, |generator| _ = generator.run(Statement::DropLog(name)));
                self.tables[table].logged = None;
            }
            2 if self.uses(Construct::TableDdl) && self.tables[table].olap.is_none() => {
                let index = Some(self.fresh_name("i"));
                let create =
                    Statement::CreateIndex { name: index, table: name, columns: vec!["a".into()], unique: false };
                self.queue(DEFINER, |generator| _ = generator.run(create));
            }
            _ if !self.uses(Construct::ViewDdl) => {}
            kind if let Some(view) = to_drop.filter(|_| kind < 6 || self.views.len() > 3) => {
                self.queue(RIVAL, |generator| generator.use_view(view));
                let drop = Statement::DropView(self.views.remove(view).def.name);
                self.queue(DEFINER, |generator| _ = generator.run(drop));
                if self.views.is_empty() {
                    self.queue_new_view();
                }
            }
            _ => self.queue_new_view(),
        }
    }

    fn use_view(&mut self, view: usize) {
        let tolerates_stale = self.tolerates_stale;
        if self.is_readable_in_race(view) {
            self.switch_rewrite_on();
            self.rewrite_query(view);
            self.rewrite_query(view);
            self.read_view(view);
        }
        self.refresh(view);
        self.tolerates_stale = tolerates_stale;
    }

    /// A view that sees only inserts is documented to miss those that come while it is made.
    fn queue_new_view(&mut self) {
        let is_ready =
            |generator: &Self, name: &Name| generator.views.iter().all(|it| it.def.name != *name || it.has_log);
        let view = self.any_admitted_view().filter(|view| view.maintenance != Maintenance::InsertOnly);
        if let Some(view) =
            view.filter(|it| !self.uses(Construct::Log) || it.sources.iter().all(|it| is_ready(self, it)))
        {
            for source in &view.sources {
                self.queue(RIVAL, |generator| generator.drain_log(source));
            }
            self.queue(DEFINER, |generator| _ = generator.add_view(view));
        }
    }

    /// Lets a purge take all that the table's other views have applied.
    fn drain_log(&mut self, table: &Name) {
        if self.tables.iter().any(|it| it.name == *table && it.logged.is_some()) {
            for view in Vec::from_iter((0..self.views.len()).filter(|it| self.views[*it].sources.contains(table))) {
                self.refresh(view);
            }
            self.run(Statement::PurgeLog(table.clone()));
        }
    }
}
