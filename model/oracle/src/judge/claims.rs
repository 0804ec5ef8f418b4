//! What a profile says that the engine can do, and whether the engine was ever seen to do it.
//!
//! An engine may refuse any one statement. If it refuses every one of a kind, that part of it has gone untested.

use mvcheck_sql::ast::{Maintenance, Statement};
use mvcheck_sql::{Capability, ErrorKind, Outcome, Sql, Step};

use super::Judge;

impl Judge {
    pub(super) fn count_claims(&mut self, step: &Step, outcome: &Outcome) {
        let error = match outcome {
            Outcome::Done(_) => None,
            // These say nothing of what the engine can do.
            Outcome::Failed(error) if !matches!(error.kind, ErrorKind::Conflict | ErrorKind::Injected) => Some(error),
            _ => return,
        };
        let Some(sql) = step.action.sql() else { return };
        // A user's table may forbid one kind of write, as one that is only appended to does.
        let is_declined = error.is_none_or(|it| matches!(it.kind, ErrorKind::Refused | ErrorKind::Invalid));
        let verb = match &sql.statement {
            Statement::Insert(_) => Some("INSERT"),
            Statement::Update(_) => Some("UPDATE"),
            Statement::Delete(_) => Some("DELETE"),
            _ => None,
        };
        let verb = verb.filter(|_| is_declined).map(String::from);
        for claim in self.claims_of(sql).into_iter().chain(verb) {
            let count = self.coverage.claims.entry(claim).or_default();
            count.tried += 1;
            count.seen += u64::from(error.is_none());
        }
    }

    fn claims_of(&self, sql: &Sql) -> Vec<String> {
        let profile = &self.candidates[0].model.profile;
        let mut claims = Vec::new();
        let mut capabilities = Vec::new();
        match &sql.statement {
            Statement::CreateView(view) => {
                claims.extend(
                    profile.kind_of(view, &sql.variants).map(|(kind, _)| format!("a view of the kind `{kind}`")),
                );
                let is_nested = view.query.tables().iter().any(|name| self.catalog.get(name).is_some());
                capabilities.extend(is_nested.then_some(Capability::NestedViews));
                capabilities.extend(view.real_time.then_some(Capability::RealTimeViews));
                capabilities.extend(view.schedule.map(|_| Capability::Schedules));
                claims.extend((view.maintenance == Some(Maintenance::Fast)).then(|| "a FAST view".into()));
            }
            Statement::Refresh(refresh) => {
                claims.push("a refresh".into());
                claims.extend(refresh.filter.as_ref().map(|_| "a refresh of some partitions".into()));
                capabilities.extend(refresh.concurrently.then_some(Capability::ConcurrentRefresh));
                capabilities.extend(refresh.partition.as_ref().map(|_| Capability::PartitionRefresh));
            }
            Statement::CreateTable(table) => {
                capabilities.extend(table.partitioning.as_ref().map(|_| Capability::Partitions));
            }
            Statement::CreateLog(_) => capabilities.push(Capability::Logs),
            Statement::Savepoint(_) => capabilities.push(Capability::Savepoints),
            Statement::Begin => claims.push("a transaction".into()),
            Statement::Housekeeping(work) => claims.push(format!("the housekeeping `{}`", work.operation)),
            Statement::Insert(insert) => claims.push(format!("an INSERT into {}", insert.table)),
            _ => {}
        }
        claims.extend(capabilities.iter().map(|capability| format!("the capability `{capability}`")));
        claims
    }
}
