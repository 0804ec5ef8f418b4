//! What a history must hold for the lack of an anomaly to mean anything. Each excuse for an operation is bounded here.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use mvcheck_sql::ErrorKind;
use mvcheck_sql::history::{Call, Ending, LoadHistory, Operation, RelationShape, Upkeep};

use super::PlacedRead;

/// Fewer failures than this say nothing of a share.
const FAILURES_MIN: usize = 3;

/// `reads` are those that were judged.
pub(super) fn of(history: &LoadHistory, reads: &[PlacedRead]) -> Vec<String> {
    let is_disk_full = |it: &Operation| has_failed_with(it, ErrorKind::DiskFull);
    if history.operations.iter().any(is_disk_full) {
        return vec!["the disk was full".into()];
    }
    let creations = || history.operations.iter().filter(|it| matches!(it.call, Call::Create(_)) && !it.is_under_load());
    let refused = creations().filter(|it| !it.is_done());
    let mut gaps: Vec<String> = refused.map(|it| format!("the view {} was not created", name(history, it))).collect();
    if history.is_cut_short || lacks_commits(history) {
        gaps.push("the history is cut short".into());
    }
    if reads.is_empty() {
        gaps.push("nothing was read".into());
        return gaps;
    }
    let views: Vec<usize> = creations().filter(|it| it.is_done()).filter_map(|it| it.call.relation()).collect();
    if views.is_empty() {
        gaps.push("no view was there for the whole load".into());
    }
    let tables = history.relations.iter().positions(|it| it.upkeep == Upkeep::Table);
    gaps.extend(tables.chain(views).filter_map(|relation| of_relation(history, relation, reads)));
    gaps.extend(mostly_failing(history));
    gaps
}

/// A writer goes on to a transaction only once the one before has committed.
fn lacks_commits(history: &LoadHistory) -> bool {
    let key = |operation: &Operation| match operation.call {
        Call::Commit { writer, number } => Some((writer, number)),
        _ => None,
    };
    let recorded: HashSet<(usize, i64)> = history.operations.iter().filter_map(key).collect();
    let mut writers = history.writers.iter().enumerate();
    writers.any(|(writer, last)| (1..=*last).any(|number| !recorded.contains(&(writer, number))))
}

/// For a table, or a view that was there for the whole load.
fn of_relation(history: &LoadHistory, index: usize, reads: &[PlacedRead]) -> Option<String> {
    let relation = &history.relations[index];
    let name = &relation.name;
    let own = || reads.iter().filter(|read| read.relation == index);
    let refreshes = || history.operations.iter().filter(|it| it.call == Call::Refresh(index) && it.is_done());
    let is_refreshed = matches!(relation.upkeep, Upkeep::Refreshed | Upkeep::OnDemand);
    let under_load = own().filter(|read| history.operations[read.index].is_under_load());
    let has_changed = !under_load.map(|read| &read.point).all_equal();
    if !own().any(|read| history.operations[read.index].is_final) {
        Some(format!("the history ends before the last read of {name}"))
    } else if is_refreshed && !refreshes().any(|it| it.is_final) {
        Some(format!("the last refresh of {name} did not succeed"))
    } else if is_refreshed && !refreshes().any(Operation::is_under_load) {
        Some(format!("no refresh of {name} succeeded under load"))
    } else if relation.shape != RelationShape::Groups && !has_changed {
        Some(format!("no two reads of {name} under load saw it change"))
    } else {
        None
    }
}

fn mostly_failing(history: &LoadHistory) -> Vec<String> {
    let made_under_load =
        history.operations.iter().filter(|it| matches!(it.call, Call::Create(_)) && it.is_under_load());
    let short_lived: HashSet<usize> = made_under_load.filter_map(|it| it.call.relation()).collect();
    let mut by_work: BTreeMap<String, Vec<&Operation>> = BTreeMap::new();
    for operation in history.operations.iter().filter(|it| it.is_under_load()) {
        let is_short_lived = operation.call.relation().is_some_and(|it| short_lived.contains(&it));
        let subject = if is_short_lived { "views made under load" } else { name(history, operation) };
        let work = match operation.call {
            Call::Commit { .. } => "transactions".into(),
            Call::Read(_) if !is_short_lived => format!("reads of {subject}"),
            Call::Refresh(_) if !is_short_lived => format!("refreshes of {subject}"),
            // An engine need not let this in while there are writers.
            _ if has_failed_with(operation, ErrorKind::Conflict) => continue,
            Call::Read(_) => format!("reads of {subject}"),
            Call::Refresh(_) => format!("refreshes of {subject}"),
            Call::Create(_) => "creations of a view under load".into(),
            Call::Drop(_) => "drops of a view under load".into(),
            Call::Purge(_) => "purges".into(),
            Call::Rollback | Call::Kill => continue,
        };
        by_work.entry(work).or_default().push(operation);
    }
    by_work.retain(|_, operations| {
        let failures = operations.iter().filter(|it| !it.is_done()).count();
        failures >= FAILURES_MIN && failures > operations.len() / 2
    });
    by_work.into_keys().map(|work| format!("most {work} failed")).collect()
}

fn has_failed_with(operation: &Operation, wanted: ErrorKind) -> bool {
    matches!(&operation.ending, Ending::Failed { kind, .. } if kind.parse() == Ok(wanted))
}

fn name<'a>(history: &'a LoadHistory, operation: &Operation) -> &'a str {
    operation.call.relation().map_or("", |relation| &history.relations[relation].name)
}
