//! Judges the records of a change feed: replayed from the table's creation, they must give the table.

use itertools::Itertools;
use mvcheck_sql::ast::Query;
use mvcheck_sql::{Name, Row, Value};

use super::net_effect::{exact_key, net_effect};
use super::{Candidate, Judged};
use crate::coverage::Unjudged;
use crate::eval::{Difference, Tolerance, values};
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

impl Candidate {
    /// `log.replays` for a feed of every change since the table was made.
    pub(super) fn change_feed(&mut self, name: &Name, rows: &[Row]) -> Judged {
        let Some(table) = self.model.tables.get(name) else {
            return self
                .leave_unjudged(Unjudged::because("the change feed is of a table that the model does not know"));
        };
        if table.rows().any(|(_, row)| row.iter().any(|cell| cell.tolerance != Tolerance::Exact)) {
            return self.leave_unjudged(Unjudged::because("a change feed holds rounded values"));
        }
        let signed = |row: &Row| (exact_key(row.iter().skip(1)), row.first().and_then(Value::as_int).unwrap_or(0));
        let present = table.rows().map(|(_, row)| values(row)).collect_vec();
        let unexplained =
            net_effect(rows.iter().map(signed).chain(present.iter().map(|row| (exact_key(row.iter()), -1))));
        if unexplained.is_empty() {
            self.model.emit(Rule::LogReplays);
            return Ok(());
        }
        let images = || present.iter().cloned().chain(rows.iter().map(|row| row.get(1..).unwrap_or_default().to_vec()));
        let with_sign = |sign: i128| {
            let has_sign =
                |row: &Row| unexplained.get(&exact_key(row.iter())).is_some_and(|count| count.signum() == sign);
            images().filter(has_sign).unique().collect()
        };
        let summary = format!("replaying the changes to {name} does not give the table as it is");
        let violation = Violation::new(Rule::LogReplays, Kind::WrongResult, summary);
        let diagnostic_reads = vec![self.read_of(Query::star(name.clone()))];
        Err(Violation {
            difference: Difference { missing: with_sign(-1), extra: with_sign(1) },
            diagnostic_reads,
            ..violation
        }
        .into())
    }
}
