//! Queries over `BINLOG(…)` and `@incr`.
//!
//! LSNs, and a real server's TSOs, are known only once the binlog has been read whole. Until then the model has
//! placeholders in the same order, which serve any query that only shows them, or sorts or groups as they allow.

use mvcheck_sql::ast::{Access, BinlogRead, Expr, From, Item, Query, Spelling, TableRef};
use mvcheck_sql::{Name, Row, Value};

use crate::coverage::Unjudged;
use crate::eval::{Answer, Difference, Evaluator};
use crate::judge::read::{Read, certain};
use crate::judge::{Candidate, Judged};
use crate::model::{Choice, whole_source};
use crate::rule::Rule;
use crate::violation::Violation;

const TSO: usize = 1;
const LSN: usize = 2;

fn is_record_column(expr: &Expr, which: usize) -> bool {
    let is_named =
        |name: &Name| [Spelling::Binlog, Spelling::Changelog].iter().any(|it| it.record_fields()[which].name == *name);
    expr.as_column().is_some_and(|column| is_named(&column.name))
}

fn is_binlog(named: &TableRef) -> bool {
    matches!(named.access, Some(Access::Binlog(_) | Access::Increments(_)))
}

/// The outputs that show one of the `unknown` columns. `None` if the result depends on their values in any other way.
fn unknown_outputs(query: &Query, unknown: &[usize]) -> Option<Vec<usize>> {
    let is_unknown = |expr: &Expr| unknown.iter().any(|which| is_record_column(expr, *which));
    let mentions = query.all_exprs().into_iter().filter(|expr| is_unknown(expr)).count();
    if mentions == 0 {
        return Some(Vec::new());
    }
    let select = query.as_select().filter(|it| !it.distinct && it.sources().len() == 1)?;
    let outputs = select.outputs().enumerate().filter(|(_, expr)| is_unknown(expr));
    let outputs: Vec<usize> = outputs.map(|(index, _)| index).collect();
    let keys = select.group_by.iter().chain(query.order_by.iter().map(|key| &key.expr));
    let by_tso = keys.filter(|key| is_unknown(key) && is_record_column(key, TSO)).count();
    let by_lsn = matches!(&query.order_by[..], [.., tso, lsn]
        if is_record_column(&tso.expr, TSO) && is_record_column(&lsn.expr, LSN));
    (mentions == outputs.len() + by_tso + usize::from(by_lsn)).then_some(outputs)
}

fn rule_of(named: &TableRef, difference: Option<&Difference>) -> Rule {
    match &named.access {
        Some(Access::Increments(_)) => Rule::BinlogIncr,
        _ if difference == Some(&Difference::default()) => Rule::BinlogOrder,
        _ if selects(named) => Rule::BinlogArguments,
        _ => Rule::BinlogUnfolded,
    }
}

fn selects(named: &TableRef) -> bool {
    !named.partitions.is_empty() || matches!(&named.access, Some(Access::Binlog(read)) if !read.tablets.is_empty())
}

impl Candidate {
    /// `named` is the first binlog that the query reads.
    pub fn binlog_read(&mut self, read: Read, named: &TableRef, rows: &[Row]) -> Judged {
        let is_whole = matches!(named.access, Some(Access::Binlog(_))) && !selects(named);
        if is_whole && whole_source(read.query).is_some() {
            return self.whole_binlog(read, named, rows);
        }
        let Some((answer, blanked)) = self.binlog_answer(read) else {
            return self
                .leave_unjudged(Unjudged::because("a query computes on numbers that a binlog chooses for itself"));
        };
        let mut rows = rows.to_vec();
        for (index, value) in rows.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
            if blanked.contains(&index) {
                *value = Value::Null;
            }
        }
        self.emit_check(read, (), !answer.is_empty());
        let difference = answer.difference(&rows);
        let rule = rule_of(named, difference.as_ref());
        let Some(difference) = difference else {
            self.model.emit(rule);
            return Ok(());
        };
        let summary = format!("a query of the changes to {} is wrong", named.name);
        let read = BinlogRead { spelling: self.model.profile.tables.row_binlog, tablets: Vec::new() };
        let whole = From::accessed(named.name.clone(), Access::Binlog(read), None);
        let mut diagnostic_read = Query::star(named.name.clone());
        diagnostic_read.first_select_mut().from = Some(whole);
        let violation = Violation::wrong_rows(rule, summary, difference, answer.values());
        let expected = violation.expected.filter(|_| blanked.is_empty());
        Err(Violation { expected, diagnostic_reads: vec![self.read_of(diagnostic_read)], ..violation }.into())
    }

    /// The answer, with NULL in the outputs that are listed beside it because the model cannot know them.
    fn binlog_answer(&self, read: Read) -> Option<(Answer, Vec<usize>)> {
        let mut unknown = Vec::new();
        for named in read.query.table_refs().into_iter().filter(|it| is_binlog(it)) {
            let binlog = self.model.binlog(read.connection, named).ok()?;
            if !binlog.knows_tsos() {
                unknown.push(TSO);
            }
            if !binlog.knows_lsns() {
                unknown.push(LSN);
            }
        }
        let blanked = unknown_outputs(read.query, &unknown)?;
        let mut query = read.query.clone();
        for (index, item) in query.first_select_mut().items.iter_mut().enumerate() {
            if let (Item::Expr { expr, .. }, true) = (item, blanked.contains(&index)) {
                *expr = Expr::literal(Value::Null);
            }
        }
        let inputs = |named: &TableRef| {
            if is_binlog(named) {
                self.model.binlog(read.connection, named)?.rows(named).map(Answer::bag)
            } else {
                self.model.input(read.connection, named, &Choice::default())
            }
        };
        Some((certain(Evaluator::new(self.model.meaning, &inputs).answer(&query)).ok()?, blanked))
    }
}
