//! Reads the definitions of logs and views.

use chrono::NaiveDateTime;
use sqlparser::tokenizer::Token;

use super::query::rename_outputs;
use super::{Parsed, Reader, unsupported};
use crate::ast::{
    Build, Expr, ExprKind, Function, Interval, LogAction, LogDef, LogPurge, Maintenance, Moment, Query, RefreshWindow,
    Schedule, ViewDef,
};
use crate::dialect::Dialect;
use crate::name::Name;
use crate::value::Value;

/// How the properties of a view begin that change neither its rows nor when it is fresh.
#[rustfmt::skip]
const STORAGE_PROPERTIES: &[&str] = &[
    "fillfactor", "autovacuum_", "toast", "parallel_workers", "storage_table", "format",
    "timescaledb.continuous", "timescaledb.create_group_indexes", "timescaledb.materialized_only = true",
];

impl Reader {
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
            (ExprKind::AddInterval(base, interval), _) if is_now(base) && interval.months().is_none() => {
                Ok(Moment::FromNow(Some(*interval)))
            }
            (_, Some(Value::Timestamp(moment))) => Ok(Moment::At(*moment)),
            (_, Some(Value::Date(date))) => Ok(Moment::At((*date).into())),
            _ => unsupported("a time that is neither a literal nor sysdate() plus an interval"),
        }
    }

    pub(super) fn refresh_window(&mut self) -> Parsed<RefreshWindow> {
        if self.dialect == Dialect::StarRocks && self.eat("PARTITION START") {
            let from = Some(self.parenthesised(Self::window_end)?);
            self.expect("END")?;
            return Ok(RefreshWindow { from, to: Some(self.parenthesised(Self::window_end)?) });
        }
        let mut end = |word| self.eat(word).then(|| self.window_end()).transpose();
        Ok(RefreshWindow { from: end("FROM")?, to: end("TO")? })
    }

    pub(super) fn window_end(&mut self) -> Parsed<NaiveDateTime> {
        let text = self.parser.parse_literal_string()?;
        match Value::parse_temporal(&text) {
            Some(Value::Timestamp(moment)) => Ok(moment),
            Some(Value::Date(date)) => Ok(date.into()),
            _ => unsupported(format!("the time '{text}'")),
        }
    }

    pub(super) fn view_def(&mut self) -> Parsed<ViewDef> {
        let name = self.object_if("IF NOT EXISTS")?;
        let columns = self.view_columns()?;
        let mut partitioned_by = if self.eat("WITH") { self.with_properties(STORAGE_PROPERTIES)? } else { Vec::new() };
        // Doris and StarRocks take a view that says nothing of its refresh or its layout for an index of its table.
        let is_synchronous = self.dialect.is_olap() && self.at("AS");
        if self.dialect == Dialect::OceanBase
            && let Some((option, value)) = self.next_option()?
        {
            return unsupported(format!("{option} = {value}, on a view"));
        }
        let partitioning = self.partitioning()?;
        let mut maintenance = is_synchronous.then_some(Maintenance::Projection);
        let mut schedule = None;
        let mut build = Build::Immediate;
        if self.dialect.is_olap() {
            self.comment()?;
            if self.eat("BUILD DEFERRED") {
                build = Build::Deferred;
            }
            self.eat("BUILD IMMEDIATE");
            partitioned_by.extend(self.view_layout()?);
        }
        if self.eat("NEVER REFRESH") {
            maintenance = Some(Maintenance::Complete);
            build = Build::Once;
        } else if self.eat("REFRESH") {
            if self.dialect.is_olap() && !self.eat("IMMEDIATE") && self.eat("DEFERRED") {
                build = Build::Deferred;
            }
            maintenance = self.view_method();
            if let Some((method, _)) = Maintenance::CLAUSES.into_iter().find(|(_, words)| self.eat(words)) {
                maintenance = Some(method);
            }
            self.eat("ON DEMAND");
            schedule = self.schedule()?;
        }
        let mut rewrite = false;
        let mut real_time = false;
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
            partitioned_by.extend(self.view_layout()?);
            self.properties()?;
        }
        let query = self.view_query(columns)?;
        if !self.eat("WITH DATA") && self.eat("WITH NO DATA") {
            build = Build::Deferred;
        }
        Ok(ViewDef { name, maintenance, schedule, rewrite, real_time, partitioning, partitioned_by, build, query })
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
        rename_outputs(&mut query, columns)?;
        Ok(query)
    }
}
