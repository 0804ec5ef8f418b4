//! Reads the definitions of tables, logs and views.

use sqlparser::ast as sp;
use sqlparser::tokenizer::Token;

use super::{Parsed, Reader, ident, unsupported};
use crate::ast::{
    ColumnDef, Expr, ExprKind, Function, Interval, Item, LogAction, LogDef, LogPurge, Maintenance, Moment,
    PartitionScheme, Partitioning, Query, RangePartition, RefreshWindow, Schedule, TableChange, TableDef, ViewDef,
};
use crate::name::Name;
use crate::types::Type;
use crate::value::Value;

const PARTITIONS_MAX: u32 = 8192;

impl Reader {
    pub(super) fn table_def(&mut self) -> Parsed<TableDef> {
        let name = self.object()?;
        let (columns, constraints) = self.parser.parse_columns()?;
        self.table_of(name, &columns, &constraints)
    }

    /// Reads the clauses that follow the columns.
    pub(super) fn table_of(
        &mut self,
        name: Name,
        columns: &[sp::ColumnDef],
        constraints: &[sp::TableConstraint],
    ) -> Parsed<TableDef> {
        let mut table = TableDef::new(name, Vec::new(), Vec::new());
        if columns.is_empty() {
            return self.expected("columns");
        }
        for column in columns {
            self.column_def(column, &mut table)?;
        }
        for constraint in constraints {
            match constraint {
                sp::TableConstraint::PrimaryKey(key) if key.characteristics.is_none() => {
                    table.primary_key = key_columns(&key.columns)?
                }
                sp::TableConstraint::Unique(key) if is_plain(key) => table.unique_keys.push(key_columns(&key.columns)?),
                sp::TableConstraint::Check(check) if check.enforced != Some(false) => {
                    table.checks.push(self.expr(&check.expr)?)
                }
                sp::TableConstraint::Index(_) => {}
                _ => return unsupported(constraint),
            }
        }
        self.table_clauses(&mut table)?;
        Ok(table)
    }

    /// Adds the column, and its inline constraints, to the table.
    fn column_def(&mut self, source: &sp::ColumnDef, table: &mut TableDef) -> Parsed<()> {
        let mut column = ColumnDef::new(ident(&source.name), self.data_type(&source.data_type)?);
        for option in &source.options {
            match (&option.option, &mut column.ty) {
                (sp::ColumnOption::Null | sp::ColumnOption::Comment(_), _) => {}
                (sp::ColumnOption::NotNull, _) => column.not_null = true,
                (sp::ColumnOption::Default(value), _) => column.default = Some(self.expr(value)?),
                (sp::ColumnOption::PrimaryKey(key), _) if key.characteristics.is_none() => {
                    table.primary_key = vec![column.name.clone()]
                }
                (sp::ColumnOption::Unique(key), _) if is_plain(key) => {
                    table.unique_keys.push(vec![column.name.clone()])
                }
                (sp::ColumnOption::Check(check), _) if check.enforced != Some(false) => {
                    table.checks.push(self.expr(&check.expr)?)
                }
                (sp::ColumnOption::Collation(name), Type::Text { collation, .. }) => {
                    *collation = self.collation(name)?
                }
                (sp::ColumnOption::Generated { generation_expr: Some(value), .. }, _) => {
                    column.generated = Some(self.expr(value)?);
                }
                _ => return unsupported(format!("{option}, on the column {}", source.name)),
            }
        }
        table.columns.push(column);
        Ok(())
    }

    pub(super) fn partitioning(&mut self) -> Parsed<Option<Partitioning>> {
        let hashed = self.eat("PARTITION BY HASH");
        if !hashed && !self.eat("PARTITION BY RANGE") {
            return Ok(None);
        }
        let column = self.parenthesised(Self::name)?;
        let scheme = if !hashed {
            PartitionScheme::Range(self.parenthesised(|reader| reader.list(Self::range_partition))?)
        } else {
            match if self.eat("PARTITIONS") { self.count()? } else { 1 } {
                count @ 1..=PARTITIONS_MAX => PartitionScheme::Hash { count },
                count => return unsupported(format!("PARTITIONS {count}")),
            }
        };
        Ok(Some(Partitioning { column, scheme }))
    }

    fn range_partition(&mut self) -> Parsed<RangePartition> {
        self.expect("PARTITION")?;
        let name = self.name()?;
        self.expect("VALUES LESS THAN")?;
        if self.eat("MAXVALUE") {
            return Ok(RangePartition { name, below: None });
        }
        let below = self.parenthesised(|reader| {
            if reader.eat("MAXVALUE") {
                return Ok(None);
            }
            let written = reader.read_expr()?;
            // Doris and StarRocks write their bounds in quotes.
            let quoted = written.as_literal().and_then(Value::as_text).filter(|_| reader.dialect.is_olap());
            let bound = (quoted.and_then(Value::parse_exact).as_ref())
                .or(written.as_literal())
                .and_then(Value::as_int)
                .and_then(|int| int.try_into().ok());
            bound.map_or_else(|| reader.expected("an integer bound"), |bound| Ok(Some(bound)))
        })?;
        Ok(RangePartition { name, below })
    }

    pub(super) fn table_change(&mut self) -> Parsed<TableChange> {
        Ok(if self.dialect.is_olap() && self.at("ADD PARTITION") {
            self.expect("ADD")?;
            TableChange::AddPartition(self.range_partition()?)
        } else if self.eat("ADD PARTITION") {
            TableChange::AddPartition(self.parenthesised(Self::range_partition)?)
        } else if self.eat("DROP PARTITION") {
            TableChange::DropPartition(self.name()?)
        } else if self.eat("TRUNCATE PARTITION") {
            TableChange::TruncatePartition(self.name()?)
        } else if ["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY"].iter().any(|it| self.at(&format!("ADD {it}"))) {
            self.expect("ADD")?;
            return self.unknown_after("ALTER TABLE … ADD");
        } else if self.eat("ADD COLUMN") || self.eat("ADD") {
            let source = self.parser.parse_column_def()?;
            let mut holder = TableDef::new("".into(), Vec::new(), Vec::new());
            self.column_def(&source, &mut holder)?;
            if !(holder.primary_key.is_empty() && holder.unique_keys.is_empty() && holder.checks.is_empty()) {
                return unsupported(source);
            }
            TableChange::AddColumn(holder.columns.remove(0))
        } else if self.eat("DROP COLUMN") {
            TableChange::DropColumn(self.name()?)
        } else if self.eat("RENAME COLUMN") {
            let from = self.name()?;
            self.expect("TO")?;
            TableChange::RenameColumn { from, to: self.name()? }
        } else if self.eat("RENAME TO") || self.eat("RENAME") {
            TableChange::Rename(self.object()?)
        } else {
            return self.expected("ADD, DROP, RENAME or TRUNCATE");
        })
    }

    pub(super) fn log_def(&mut self, or_replace: bool) -> Parsed<LogDef> {
        let mut log = LogDef { or_replace, ..LogDef::new(self.object()?, Vec::new()) };
        log.parallel = self.parallel()?;
        if self.eat("WITH") {
            while self.eat("PRIMARY KEY") || self.eat("ROWID") || self.eat("SEQUENCE") || self.eat_token(Token::Comma) {
            }
            if self.at_token(Token::LParen) {
                log.columns = self.names()?;
            }
        }
        self.eat("INCLUDING NEW VALUES");
        if self.eat("PURGE IMMEDIATE") {
            self.eat("SYNCHRONOUS");
            log.purge = Some(LogPurge::Immediate);
        } else if self.eat("PURGE") {
            log.purge = self.schedule()?.map(LogPurge::Scheduled);
        }
        Ok(log)
    }

    fn parallel(&mut self) -> Parsed<Option<u32>> {
        if self.eat("NOPARALLEL") {
            return Ok(Some(1));
        }
        self.eat("PARALLEL").then(|| self.count()).transpose()
    }

    pub(super) fn log_action(&mut self) -> Parsed<LogAction> {
        if let Some(degree) = self.parallel()? {
            Ok(LogAction::Parallel(degree))
        } else if self.eat("PURGE") {
            Ok(LogAction::Purge(self.schedule()?))
        } else {
            self.expect("LOB_INROW_THRESHOLD")?;
            self.eat_token(Token::Eq);
            Ok(LogAction::LobInRowThreshold(self.count()?))
        }
    }

    fn schedule(&mut self) -> Parsed<Option<Schedule>> {
        let start = self.eat("START WITH").then(|| self.moment()).transpose()?;
        let every = match self.eat("NEXT").then(|| self.moment()).transpose()? {
            None => None,
            Some(Moment::FromNow(Some(interval @ Interval { count: 1.., .. }))) => Some(interval),
            Some(_) => return unsupported("a NEXT that is not sysdate() plus an interval"),
        };
        Ok((start.is_some() || every.is_some()).then_some(Schedule { start, every }))
    }

    fn moment(&mut self) -> Parsed<Moment> {
        let is_now = |expr: &Expr| matches!(expr.kind, ExprKind::Call(Function::Now, _));
        let expr = self.read_expr()?;
        let written = expr.as_literal().and_then(Value::as_text).and_then(Value::parse_temporal);
        match (&expr.kind, written.as_ref().or(expr.as_literal())) {
            _ if is_now(&expr) => Ok(Moment::FromNow(None)),
            (ExprKind::AddInterval(base, interval), _) if is_now(base) => Ok(Moment::FromNow(Some(*interval))),
            (_, Some(Value::Timestamp(moment))) => Ok(Moment::At(*moment)),
            (_, Some(Value::Date(date))) => Ok(Moment::At((*date).into())),
            _ => unsupported("a time that is neither a literal nor sysdate() plus an interval"),
        }
    }

    pub(super) fn refresh_window(&mut self) -> Parsed<RefreshWindow> {
        let mut end = |word| {
            let text = self.eat(word).then(|| self.parser.parse_literal_string()).transpose()?;
            text.map(|text| match Value::parse_temporal(&text) {
                Some(Value::Timestamp(moment)) => Ok(moment),
                Some(Value::Date(date)) => Ok(date.into()),
                _ => unsupported(format!("the time '{text}'")),
            })
            .transpose()
        };
        Ok(RefreshWindow { from: end("FROM")?, to: end("TO")? })
    }

    pub(super) fn view_def(&mut self) -> Parsed<ViewDef> {
        let name = self.object()?;
        let columns = self.view_columns()?;
        if self.eat("WITH") {
            // HetuEngine's storage properties change no result.
            self.parenthesised(|reader| reader.list(|reader| Ok(reader.parser.parse_expr()?)))?;
        }
        let partitioning = self.partitioning()?;
        let (mut maintenance, mut schedule) = (None, None);
        if self.dialect.is_olap() {
            self.eat("BUILD IMMEDIATE");
            self.distribution()?;
        }
        if self.eat("REFRESH") {
            maintenance = self.view_method();
            if let Some((method, _)) = Maintenance::CLAUSES.into_iter().find(|(_, words)| self.eat(words)) {
                maintenance = Some(method);
            }
            self.eat("ON DEMAND");
            schedule = self.schedule()?;
        }
        let (mut rewrite, mut real_time) = (false, false);
        loop {
            if self.eat("ENABLE QUERY REWRITE") {
                rewrite = true;
            } else if self.eat("ENABLE ON QUERY COMPUTATION") {
                real_time = true;
            } else if !self.eat("DISABLE QUERY REWRITE") && !self.eat("DISABLE ON QUERY COMPUTATION") {
                break;
            }
        }
        if self.dialect.is_olap() {
            // How a view's rows are stored changes no result.
            self.distribution()?;
            self.properties()?;
        }
        let query = self.view_query(columns)?;
        self.eat("WITH DATA");
        Ok(ViewDef { name, maintenance, schedule, rewrite, real_time, partitioning, query })
    }

    pub(super) fn method(&mut self) -> Option<Maintenance> {
        let methods = [Maintenance::Fast, Maintenance::Complete, Maintenance::Force];
        methods.into_iter().find(|method| self.eat(&method.to_string()))
    }

    pub(super) fn view_columns(&mut self) -> Parsed<Vec<Name>> {
        if self.at_token(Token::LParen) { self.names() } else { Ok(Vec::new()) }
    }

    /// `AS query`, with the view's column list, if it has one, as the query's aliases.
    pub(super) fn view_query(&mut self, columns: Vec<Name>) -> Parsed<Query> {
        self.expect("AS")?;
        let mut query = self.read_query()?;
        let ordered = !query.order_by.is_empty();
        let items = &mut query.first_select_mut().items;
        if !columns.is_empty() && (ordered || columns.len() != items.len()) {
            return unsupported("a column list that does not simply rename the select list");
        }
        for (item, name) in items.iter_mut().zip(columns) {
            match item {
                Item::Expr { alias, .. } => *alias = Some(name),
                Item::Star(_) => return unsupported("a column list over *"),
            }
        }
        Ok(query)
    }
}

/// Whether the key is checked at once, and lets NULLs repeat.
fn is_plain(key: &sp::UniqueConstraint) -> bool {
    key.characteristics.is_none() && key.nulls_distinct != sp::NullsDistinctOption::NotDistinct
}

fn key_columns(columns: &[sp::IndexColumn]) -> Parsed<Vec<Name>> {
    let name = |column: &sp::IndexColumn| match &column.column.expr {
        sp::Expr::Identifier(name) => Ok(ident(name)),
        other => unsupported(other),
    };
    columns.iter().map(name).collect()
}
