//! Carries a suite for a law over to an engine of another dialect, or with other kinds of view.
//!
//! The statements are printed again, less what the engine has no counterpart for. The literal results were written
//! for another collation, isolation and way of refreshing, so they stay behind, and the judge alone decides.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_model::literal::Expected;
use mvcheck_model::{Rule, Section};
use mvcheck_sql::ast::{
    ColumnDef, Distribution, Expr, Housekeeping, InsertSource, Item, KeyModel, Maintenance, Olap, OnConflict,
    SessionSetting, Source, Statement, TableDef, ViewDef,
};
use mvcheck_sql::profile::{Construct, Keys, Variants, ViewKind};
use mvcheck_sql::{Action, Capability, Dialect, FullProfile, Name, Sql, Type, parse};

use crate::script::{Entry, Script};

/// The column that is added where every table must be partitioned.
const PARTITION: &str = "batch";

impl Script {
    /// What keeps an engine that has the script's dialect and capabilities from running it as it is written.
    pub(crate) fn misfit(&self, profile: &FullProfile) -> Option<String> {
        let statements = self.entries.iter().filter_map(|entry| entry.step.statement());
        statements.filter(|_| !profile.summary().has(Capability::AnyDialect)).find_map(|statement| match statement {
            Statement::CreateView(view) if profile.kind_of(view, &Variants::default()).is_none() => {
                Some("another kind of view".into())
            }
            Statement::CreateTable(table) if profile.tables.partition_column && table.partitioned_by.is_empty() => {
                Some("a table without partitions".into())
            }
            Statement::Housekeeping(work) => Some(format!("the housekeeping `{}`", work.operation)),
            Statement::CreateTable(table) if let Some(binlog) = table.row_binlog() => {
                (binlog.spelling != profile.tables.row_binlog).then(|| format!("the spelling {}", binlog.spelling))
            }
            _ => None,
        })
    }

    /// `None` unless the script is about laws that bind this engine, and the engine has all else that it needs.
    pub(crate) fn ported_to(&self, profile: &FullProfile) -> Option<Self> {
        let rules: Vec<Rule> =
            (self.entries.iter()).map(|entry| entry.rule.as_ref()?.parse().ok()).collect::<Option<_>>()?;
        if self.dialect.is_olap() || !rules.iter().all(|rule| rule.is_law() && rule.applies_to(profile.summary())) {
            return None;
        }
        // To a law of refresh or rewrite, logs are only a means.
        let mut needs = self.needs.clone();
        if rules.iter().all(|rule| matches!(rule.section(), Section::Refresh | Section::Rewrite)) {
            needs.retain(|need| *need != Capability::Logs);
        }
        if profile.lacks(Construct::Transaction) {
            needs.retain(|need| *need != Capability::Savepoints);
        }

        let mut port = Port::to(profile);
        let mut entries = Vec::new();
        for entry in &self.entries {
            let entry = Entry { expected: Expected::default(), retry: None, ..entry.clone() };
            let Some(sql) = entry.step.action.sql() else {
                entries.push(entry);
                continue;
            };
            let statements = port.statements(sql.statement.clone());
            // An overlap or a lost reply is what its suite is about.
            if statements.is_empty() && !matches!(entry.step.action, Action::Execute(_)) {
                return None;
            }
            for statement in statements {
                let mut entry = entry.clone();
                *entry.step.action.sql_mut()? = reread(&statement, profile.dialect)?;
                entries.push(entry);
            }
        }
        let has_views = port.left_out.is_empty() || !port.views.is_empty();
        let ported = Self { dialect: profile.dialect, needs, entries, name: self.name.clone(), ..Self::default() };
        (has_views && ported.unmet_need(profile.summary()).is_none()).then_some(ported)
    }
}

/// The same words can mean another thing in another dialect, and the judge must know what the engine understands.
fn reread(statement: &Statement, dialect: Dialect) -> Option<Sql> {
    let mut sql = parse(&dialect.print(statement), dialect).ok()?;
    sql.forget_printed_text(dialect);
    Some(sql)
}

/// Follows a script's statements, and gives each as the engine can have it.
pub struct Port<'a> {
    profile: &'a FullProfile,
    /// Where every table must be partitioned, each INSERT makes a partition.
    inserts: i64,
    tables: BTreeMap<Name, TableDef>,
    /// The kind that each view has become.
    views: BTreeMap<Name, &'a ViewKind>,
    /// The tables and views that the engine cannot have. What names one of them is left out too.
    left_out: BTreeSet<Name>,
}

impl<'a> Port<'a> {
    pub fn to(profile: &'a FullProfile) -> Self {
        Self { profile, inserts: 0, tables: BTreeMap::new(), views: BTreeMap::new(), left_out: BTreeSet::new() }
    }

    /// None, if the engine has nothing like it.
    pub fn statements(&mut self, statement: Statement) -> Vec<Statement> {
        let made = match &statement {
            Statement::CreateTable(TableDef { name, .. }) | Statement::CreateView(ViewDef { name, .. }) => {
                self.left_out.remove(name);
                Some(name.clone())
            }
            _ => None,
        };
        let sources = statement.query().into_iter().flat_map(|it| it.tables());
        let is_left_out = statement.subject().cloned().into_iter().chain(sources).any(|it| self.left_out.contains(&it));
        let ported = match statement {
            _ if is_left_out => Vec::new(),
            Statement::Housekeeping(work) => self.all_housekeeping(&work.object),
            other => Vec::from_iter(self.statement(other).filter(|it| self.profile.admits(it, &Variants::default()))),
        };
        if let Some(name) = made.filter(|_| ported.is_empty()) {
            self.views.remove(&name);
            self.left_out.insert(name);
        }
        ported
    }

    fn statement(&mut self, mut statement: Statement) -> Option<Statement> {
        let profile = self.profile;
        let has_logs = self.profile.offers(Capability::Logs);
        let has_fraction = Construct::of(&statement, profile.dialect).contains(&Construct::Fraction);
        let keeps_fractions = profile.meaning.fraction_digits > 0;
        match &mut statement {
            Statement::CreateTable(table) => self.table(table),
            Statement::CreateView(view) => self.view(view)?,
            Statement::Delete(delete) if profile.tables.partition_column && delete.filter.is_some() => return None,
            Statement::Insert(_) if has_fraction && !keeps_fractions => return None,
            Statement::Insert(insert) => {
                if let InsertSource::Series(series) = &mut insert.source {
                    series.count = series.count.min(profile.cost.rows.unwrap_or(usize::MAX));
                }
                if self.tables.get(&insert.table).is_some_and(has_added_partition) {
                    let rows = Some(insert.source.written_mut()).filter(|rows| !rows.is_empty())?;
                    self.inserts += 1;
                    rows.iter_mut().for_each(|row| row.push(Expr::literal(self.inserts)));
                    insert.columns.extend((!insert.columns.is_empty()).then(|| PARTITION.into()));
                }
                if let OnConflict::Update { key, .. } = &mut insert.on_conflict {
                    key.clone_from(&self.tables.get(&insert.table)?.primary_key);
                }
            }
            Statement::Refresh(refresh) if let Some(kind) = self.views.get(&refresh.view) => {
                refresh.method = refresh.method.filter(|_| has_logs);
                return (!kind.maintenance().is_on_write()).then_some(statement);
            }
            Statement::Set(SessionSetting::StaleTolerated(_)) if !profile.rewrite.tolerates_stale => return None,
            Statement::CreateLog(_) | Statement::AlterLog { .. } | Statement::DropLog(_) | Statement::PurgeLog(_)
                if !has_logs =>
            {
                return None;
            }
            _ => {}
        }
        Some(statement)
    }

    fn table(&mut self, table: &mut TableDef) {
        for column in &mut table.columns {
            match &mut column.ty {
                Type::Text { collation, .. } => *collation = self.profile.dialect.default_collation(),
                Type::Decimal { .. } if self.profile.lacks(Construct::Decimal) => column.ty = Type::Double,
                _ => {}
            }
        }
        if self.profile.lacks(Construct::NotNull) {
            table.columns.iter_mut().for_each(|column| column.not_null = false);
        }
        if self.profile.tables.partition_column && table.partitioned_by.is_empty() {
            table.columns.push(ColumnDef::new(PARTITION, Type::INT));
            table.partitioned_by.push(Name::new(PARTITION).into());
        }
        match self.profile.tables.keys {
            Keys::Enforced => {}
            Keys::None => (table.primary_key, table.unique_keys) = Default::default(),
            Keys::Upsert => {
                let columns = if table.primary_key.is_empty() {
                    vec![table.columns[0].name.clone()]
                } else {
                    table.primary_key.clone()
                };
                let model =
                    if table.primary_key.is_empty() { KeyModel::Duplicate(columns.clone()) } else { KeyModel::Unique };
                let properties = vec![("replication_num".into(), "1".into())];
                table.olap = Some(Olap { model, distribution: Some(Distribution { columns, buckets: 1 }), properties });
                table.unique_keys.clear();
            }
        }
        self.tables.insert(table.name.clone(), table.clone());
    }

    /// A view that is simply refreshed becomes the first kind that then equals its query. Any other stays as it is.
    fn view(&mut self, view: &mut ViewDef) -> Option<()> {
        if view.partitioned_by.is_empty() && self.profile.tables.partition_column {
            select_partitions(view);
        }
        let constructs = Construct::of_query(&view.query);
        let stated = view.maintenance.filter(|it| !it.is_on_demand());
        let fits = |kind: &&ViewKind| match stated {
            _ if kind.partitioned_by.is_some() == view.partitioned_by.is_empty() => false,
            Some(maintenance) => kind.maintenance() == maintenance && kind.real_time == view.real_time,
            None => !kind.reads_one_table() && !kind.real_time,
        };
        let kind = self.profile.views.values().filter(fits).find(|kind| kind.admits(&constructs));
        let kind =
            kind.filter(|_| self.profile.admits(&Statement::Select(view.query.clone()), &Variants::default()))?;
        self.views.insert(view.name.clone(), kind);
        let maintenance = kind.maintenance();
        if !(self.profile.offers(Capability::Logs) && maintenance.is_on_demand()) {
            let default = self.profile.meaning.default_maintenance;
            let is_default = |it: Maintenance| it == default || (it.is_on_demand() && default.is_on_demand());
            view.maintenance = Some(maintenance).filter(|it| !is_default(*it));
        }
        Some(())
    }

    /// Each operation that the profile has for the table or the view.
    fn all_housekeeping(&self, object: &Name) -> Vec<Statement> {
        let kind = self.views.get(object);
        let column = self.tables.get(object).and_then(|table| table.columns.last()).map(|column| column.name.clone());
        let work = |operation: String| Housekeeping {
            operation: operation.into(),
            object: object.clone(),
            column: column.clone(),
        };
        let operations = kind.map_or(&self.profile.housekeeping, |kind| &kind.housekeeping);
        operations.keys().map(|operation| Statement::Housekeeping(work(operation.to_string()))).collect()
    }
}

fn has_added_partition(table: &TableDef) -> bool {
    table.partitioned_by.iter().any(|key| key.column.is(PARTITION))
}

/// Splits the view by the partition column of each table that it joins. One of several branches is left as it is.
fn select_partitions(view: &mut ViewDef) {
    let Some(select) = view.query.as_select_mut() else { return };
    let is_grouped = select.is_grouped();
    let sources = select.sources();
    let column = |source: &&Source| match (&source.alias, source.table()?) {
        (None, _) if sources.len() == 1 => Some(Expr::column(PARTITION)),
        (alias, table) => Some(Expr::qualified(alias.clone().unwrap_or(table.name.clone()), PARTITION)),
    };
    // A `*` has them already, and last.
    if select.items == [Item::Star(None)] && sources.len() == 1 {
        return view.partitioned_by.push(Name::new(PARTITION).into());
    }
    for (index, expr) in Vec::from_iter(sources.iter().filter_map(column)).into_iter().enumerate() {
        let name = Name::from(format!("{PARTITION}{index}"));
        select.group_by.extend(is_grouped.then(|| expr.clone()));
        select.items.push(Item::Expr { expr, alias: Some(name.clone()) });
        view.partitioned_by.push(name.into());
    }
}
