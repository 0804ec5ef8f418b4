//! Reads of Doris's row binlog, and the views that refresh from it.

use chrono::{DateTime, NaiveDateTime};
use mvcheck_sql::ast::{
    Access, BinlogRead, Expr, FIRST_TABLET, From, IncrementMode, IncrementRead, Item, Maintenance, Query, Relation,
    RowBinlog, Select, Statement, ViewDef,
};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::system::EPOCH;
use mvcheck_sql::{Action, Capability, Control, Type};

use crate::generate::Generator;
use crate::generate::query::select::QueryClass;
use crate::generate::query::spec::columns_of;
use crate::generate::query::term::Term;
use crate::generate::table::GeneratedTable;
use crate::generate::views::view::GeneratedView;

impl GeneratedTable {
    pub fn binlog(&self) -> Option<RowBinlog> {
        self.def().row_binlog()
    }

    /// Whether its binlog records the old row of each change.
    fn logs_old_rows(&self) -> bool {
        self.binlog().is_some_and(|binlog| binlog.before_images || self.only_appends())
    }
}

fn select_star(from: From) -> Query {
    Select { items: vec![Item::Star(None)], from: Some(from), ..Select::default() }.into()
}

impl Generator<'_> {
    pub fn read_binlog(&mut self, table: usize) {
        let read = BinlogRead { spelling: self.spelling(), tablets: Vec::new() };
        let from = From::accessed(self.tables[table].name.clone(), Access::Binlog(read), None);
        let reader = self.reader();
        self.emit(reader, Statement::Select(select_star(from)));
    }

    /// The table may have none, which is an error with a documented message.
    pub fn read_any_binlog(&mut self) {
        let table = self.choices.below(self.tables.len());
        self.read_binlog(table);
    }

    /// A part of `BINLOG(…)`, or `@incr`, as it is or filtered, and then perhaps sorted or grouped.
    pub fn query_binlog(&mut self) {
        let logged = self.tables.iter().filter_map(|it| Some((it.clone(), it.binlog()?)));
        let Some((table, binlog)) = self.choices.pick(logged) else { return };
        let from = if self.choices.percent(55) { self.increments(&table) } else { self.records(&table, binlog) };
        let [operation, tso, lsn] = binlog.spelling.record_fields().map(|field| Expr::column(field.name));
        let mut columns = columns_of(&table, None);
        columns.push(Term::new(operation.clone(), Type::INT));

        let is_increments = from
            .sources()
            .iter()
            .any(|it| it.table().is_some_and(|it| matches!(it.access, Some(Access::Increments(_)))));
        let mut query = select_star(from);
        if is_increments {
            query.first_select_mut().items.extend([&operation, &tso, &lsn].map(|column| column.clone().into()));
        }
        query.first_select_mut().filter = self.choices.percent(60).then(|| self.predicate(&columns));
        match self.choices.below(5) {
            0 => query.order_by = vec![tso.into(), lsn.into()],
            1 => {
                let key = self.choices.one_of([operation, tso]);
                let select = query.first_select_mut();
                select.items = vec![key.clone().into(), Expr::count_rows().into()];
                select.group_by = vec![key];
            }
            _ => {}
        }
        let reader = self.reader();
        self.emit(reader, Statement::Select(query));
    }

    fn records(&mut self, table: &GeneratedTable, binlog: RowBinlog) -> From {
        let mut partitions = table.partitioning.as_ref().map(|it| it.names()).unwrap_or_default();
        let distribution = table.olap.as_ref().and_then(|olap| olap.distribution.as_ref());
        let count = partitions.len().max(1) as u64 * distribution.map_or(1, |it| u64::from(it.buckets));
        let knows_tablets = self.can(Capability::Simulated) && self.choices.percent(40);
        let tablets = FIRST_TABLET..FIRST_TABLET + count;
        let tablets = tablets.filter(|_| knows_tablets && self.choices.percent(50)).collect();
        partitions.retain(|_| self.choices.percent(40));

        let read = BinlogRead { spelling: binlog.spelling, tablets };
        let mut from = From::accessed(table.name.clone(), Access::Binlog(read), None);
        if let From::Source(source) = &mut from
            && let Relation::Named(named) = &mut source.relation
        {
            named.partitions = partitions;
        }
        from
    }

    fn increments(&mut self, table: &GeneratedTable) -> From {
        use IncrementMode::{AppendOnly, Detail, MinDelta};
        let mode = if table.logs_old_rows() || self.choices.percent(10) {
            self.choices.one_of([MinDelta, MinDelta, Detail, AppendOnly])
        } else {
            AppendOnly
        };
        let mut ends = [self.any_past_moment(), self.any_past_moment()];
        if ends[1].is_some() {
            ends.sort();
        }
        let [start, end] = ends;
        From::accessed(table.name.clone(), Access::Increments(IncrementRead { start, end, mode }), None)
    }

    /// A time that the simulated clock has shown, so that commits fall exactly on the ends of a window.
    fn any_past_moment(&mut self) -> Option<NaiveDateTime> {
        let spans = self.steps.iter().filter_map(|step| match step.action {
            Action::Control(Control::Jump(span) | Control::Advance(span)) => Some(span),
            _ => None,
        });
        let moments = spans.scan(EPOCH, |now, span| {
            *now += span;
            Some(*now)
        });
        let moment = self.choices.pick(moments).filter(|_| self.choices.percent(55))?;
        DateTime::from_timestamp(moment, 0).map(|moment| moment.naive_utc())
    }

    /// A view that applies the binlog, if any table has one that can be applied.
    pub fn create_binlog_view(&mut self) {
        let logged: Vec<GeneratedTable> = self.tables.iter().filter(|it| it.logs_old_rows()).cloned().collect();
        let count = if self.sometimes(Construct::Join, 50) { 2 } else { 1 };
        let sources: Vec<GeneratedTable> = (0..count).filter_map(|_| self.choices.pick(&logged).cloned()).collect();
        if sources.is_empty() {
            return;
        }
        let spec = self.query_spec(&sources, QueryClass::Incremental);
        let maintenance = self.choices.one_of([Maintenance::Fast, Maintenance::Fast, Maintenance::Force]);
        let def = ViewDef { maintenance: Some(maintenance), ..ViewDef::new(self.fresh_name("v"), spec.query()) };
        if self.run(Statement::CreateView(def.clone())) {
            self.views.push(GeneratedView::new(def, vec![spec], self.profile));
        }
    }
}
