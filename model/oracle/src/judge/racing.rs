//! The judge's side of a race: which reads follow it, what it adds to the coverage, and when it has shown too little.

use std::collections::BTreeSet;

use itertools::Itertools;
use mvcheck_sql::ast::{Expr, Query, Statement};
use mvcheck_sql::oceanbase::{ROW_ID, log_name};
use mvcheck_sql::profile::Variants;
use mvcheck_sql::race::{Operation, RaceHistory};
use mvcheck_sql::{Effect, ErrorKind, Name, Outcome, Sql, Step, Uncertainty};

use super::race::Rulings;
use super::{Judge, Judged};
use crate::coverage::Unjudged;
use crate::violation::Objection;

/// With fewer attempts at one kind of work, most may have failed by chance.
const ATTEMPTS_MIN: u64 = 40;

#[derive(Debug, Default)]
pub struct RaceRuling {
    pub objection: Option<Objection>,
    /// The operation that it is to.
    pub blamed: Option<Operation>,
    pub unjudged: Vec<Unjudged>,
}

impl Judge {
    /// The reads of every table that these steps may change, and of its log.
    pub fn reads_after_race(&self, queued: &[Step]) -> Vec<Step> {
        let candidate = &self.candidates[0];
        let model = &candidate.model;
        let statements = || queued.iter().filter_map(Step::statement);
        let written = statements().filter_map(Statement::written_table).filter(|_| self.inconclusive.is_none());
        let mut names: BTreeSet<Name> = written.cloned().collect();
        if names.iter().any(|name| !model.references_to(name).is_empty()) {
            names.extend(model.tables.keys().cloned());
        }
        let mut reads = Vec::new();
        let reader = candidate.idle_connection();
        for (name, table) in names.iter().filter_map(|name| model.tables.get_key_value(name)) {
            reads.push(candidate.diagnostic_read(reader, table.def.read()));
            let log =
                model.oceanbase.logs.get(name).filter(|_| !statements().contains(&Statement::DropLog(name.clone())));
            let is_known = log.is_some_and(|log| model.log_records(reader, name, log.purged_at_least).is_ok());
            if let Some(fields) = model.log_fields(name).filter(|_| is_known) {
                let mut query = Query::star(log_name(name));
                let columns = fields.into_iter().filter(|field| !field.name.is(ROW_ID));
                query.first_select_mut().items = columns.map(|field| Expr::column(field.name).into()).collect();
                reads.push(Step::new(reader, Statement::Select(query)));
            }
        }
        reads
    }

    pub fn observe_race(&mut self, history: &RaceHistory) -> RaceRuling {
        let all = || history.operations.iter().chain(&history.at_rest);
        let mut rulings = Rulings::default();
        // A view that the race makes is counted before its reads, and one that it drops after them.
        self.account_for_race(history, |effect| matches!(effect, Effect::CreateView { .. }));
        let judged = match self.inconclusive.clone() {
            Some(why) => self.race_without_model(history, &why, &mut rulings),
            None => self.race_with_model(history, &mut rulings),
        };
        let mut unjudged = Vec::new();
        for (index, operation) in all().enumerate() {
            let why = rulings.unjudged.remove(&index);
            self.count_read(&operation.step, &operation.outcome, why.is_none());
            unjudged.extend(why.map(|why| Unjudged { views: self.views_behind(&operation.step, &[]), ..why }));
        }
        self.account_for_race(history, |effect| !matches!(effect, Effect::CreateView { .. } | Effect::Query));
        // No refresh in a race is known to have seen every write.
        self.catalog.tables_may_have_changed();

        let judged = judged.and_then(|()| self.check_work_was_done(history));
        if let Err(Objection::Inconclusive(why)) = &judged {
            self.catalog.leave_behind();
            self.inconclusive = Some(why.clone());
        }
        let blamed = rulings.blamed.and_then(|index| all().nth(index)).cloned();
        RaceRuling { objection: judged.err(), blamed, unjudged }
    }

    fn race_with_model(&mut self, history: &RaceHistory, rulings: &mut Rulings) -> Judged {
        let refreshes = history.operations.iter().filter(|it| self.catalog.effect_on_kept(&it.step).is_some());
        let refreshes = refreshes.filter_map(Operation::sql);
        let refreshes =
            refreshes.filter(|sql| matches!(self.catalog.effect_of(sql), Effect::Refresh { .. })).collect_vec();
        let mut first = None;
        let judged = self.keep_candidates(|candidate, _| {
            let mut own = Rulings::default();
            let judged = candidate.race(history, &|sql: &Sql| refreshes.contains(&sql), &mut own);
            first.get_or_insert(own);
            judged
        });
        *rulings = first.unwrap_or_default();
        judged
    }

    fn race_without_model(&mut self, history: &RaceHistory, why: &str, rulings: &mut Rulings) -> Judged {
        for (index, operation) in history.operations.iter().enumerate() {
            if matches!(operation.statement(), Some(Statement::Select(_))) {
                rulings.unjudged.insert(index, Unjudged::unspecified(why));
            }
            self.observe_without_model(&operation.step, &operation.outcome)
                .inspect_err(|_| rulings.blamed = Some(index))?;
        }
        Ok(())
    }

    fn account_for_race(&mut self, history: &RaceHistory, is_due: fn(&Effect) -> bool) {
        for Operation { step, outcome, .. } in &history.operations {
            let effect = step.action.sql().map_or(Effect::None, |sql| self.catalog.effect_of(sql));
            let is_retried = matches!(outcome, Outcome::Failed(error) if error.kind == ErrorKind::Conflict);
            if is_due(&effect) && !(is_retried && matches!(effect, Effect::CreateView { .. })) {
                self.account_for(step, outcome);
                self.count_isolation_level(step, outcome);
            }
        }
        self.unjudged = None;
    }

    /// One level's successes must not make up for another that never works.
    fn count_isolation_level(&mut self, step: &Step, outcome: &Outcome) {
        if let Some(number) = step.action.sql().and_then(|sql| sql.variants.get(Variants::BEGIN)) {
            let count = self.coverage.claims.entry(format!("entry {number} of `begin`")).or_default();
            count.tried += 1;
            count.seen += u64::from(matches!(outcome, Outcome::Done(_)));
        }
    }

    /// Any one operation may meet a lock. If nearly all of one kind fail, that kind has gone untested.
    fn check_work_was_done(&mut self, history: &RaceHistory) -> Judged {
        for Operation { step, outcome, .. } in &history.operations {
            let work = match step.statement() {
                Some(Statement::Commit) => "commits",
                Some(Statement::Refresh(_)) => "refreshes",
                Some(Statement::PurgeLog(_)) => "purges",
                Some(Statement::Select(query)) if query.tables().iter().any(|it| self.has_view(it)) => "reads of views",
                Some(statement) if statement.written_table().is_some() => "writes",
                _ => continue,
            };
            let is_done = match outcome {
                Outcome::Failed(error) if matches!(error.kind, ErrorKind::Conflict | ErrorKind::Other) => false,
                Outcome::Failed(_) | Outcome::Unknown(Uncertainty::LostReply) => continue,
                _ => true,
            };
            let count = self.raced.entry(work).or_default();
            count.tried += 1;
            count.seen += u64::from(is_done);
        }
        match self.raced.iter().find(|(_, it)| it.tried >= ATTEMPTS_MIN && it.seen < it.tried / 4) {
            Some((work, _)) if self.inconclusive.is_none() => {
                Err(Objection::Inconclusive(format!("most {work} failed in its races")))
            }
            _ => Ok(()),
        }
    }
}
