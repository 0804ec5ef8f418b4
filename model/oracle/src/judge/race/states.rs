//! Every state that the tables may have passed through in a race, and when.
//!
//! A state is some number of each writer's commits, in an order that real time allows. Orders that give the same rows
//! are one state, so there are only a few for each commit.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use mvcheck_sql::Name;
use mvcheck_sql::race::{Micros, RowClaims};
use smallvec::SmallVec;

use super::events::{Commit, RaceEvents, carry_out};
use super::spans::{Span, Spans};
use crate::eval::Key;
use crate::halt::Halt;
use crate::judge::net_effect::exact_key;
use crate::model::{CommitPoint, Model};

/// Past this many states, and as many again for each hundred commits, the reads of a race go unjudged.
const STATES_MAX: usize = 4096;
const IDLE_UPDATES_MAX: usize = 6;
const TOO_MANY: &str = "the commits of a race could be in too many orders";

/// How many commits of each writer have taken effect.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cut(SmallVec<[u32; 4]>);

impl Cut {
    pub fn empty(writers: usize) -> Self {
        Self(SmallVec::from_elem(0, writers))
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, others)| own <= others)
    }

    /// With `min`, the commits that both have. With `max`, those that either has.
    pub fn merged(&self, other: &Self, pick: fn(u32, u32) -> u32) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, others)| pick(*own, *others)).collect())
    }
}

pub(super) struct TableState {
    pub id: usize,
    pub cut: Cut,
    pub model: Model,
}

/// Each with the span in which it may have been the committed one.
pub(super) type States = Spans<TableState>;

impl States {
    /// The error says why they cannot be told.
    pub fn of(start: &Model, events: &RaceEvents) -> Result<Self, String> {
        let claims = claims(start, events)?;
        let written = events.written();
        let states_max = STATES_MAX * (1 + events.all_commits().count() / 100);
        let next_commits = |cut: &Cut| {
            let next = events.commits.iter().zip(cut.0.clone()).map(|(own, count)| own.get(count as usize));
            next.enumerate().filter_map(|(writer, commit)| Some((writer, commit?))).collect_vec()
        };
        let mut states: Vec<(Span, TableState)> = Vec::new();
        let mut point = start.point;
        let mut level = vec![(0, Cut::empty(events.commits.len()), start.clone())];
        while !level.is_empty() {
            let mut next_level: BTreeMap<Cut, Vec<(Micros, Model)>> = BTreeMap::new();
            for (from, cut, model) in level {
                let commits = next_commits(&cut);
                let until = commits.iter().map(|(_, commit)| commit.span.until).min().unwrap_or(Micros::MAX);
                for (writer, commit) in commits.into_iter().filter(|(_, commit)| commit.span.from < until) {
                    let mut later = cut.clone();
                    later.0[writer] += 1;
                    let idle = idle_updates(commit, &claims, &model, &states);
                    for after in successors(&model, commit, &idle, &mut point)? {
                        let alike = next_level.entry(later.clone()).or_default();
                        if !alike.iter().any(|(_, other)| have_same_rows(other, &after, &written)) {
                            alike.push((from.max(commit.span.from), after));
                        }
                    }
                }
                states.push((Span { from, until }, TableState { id: states.len(), cut, model }));
            }
            if states.len() > states_max {
                return Err(TOO_MANY.into());
            }
            let with_cut =
                |(cut, alike): (Cut, Vec<_>)| alike.into_iter().map(move |(from, it)| (from, cut.clone(), it));
            level = next_level.into_iter().flat_map(with_cut).collect();
        }
        if states.iter().all(|(span, _)| !span.overlaps(Span::AFTER_ALL)) {
            return Err("the commits of a race break a constraint in every order".into());
        }
        Ok(states.into_iter().collect())
    }
}

/// There are none if the commit would have failed there, and so came at another place in the order.
fn successors(model: &Model, commit: &Commit, idle: &[usize], point: &mut CommitPoint) -> Result<Vec<Model>, String> {
    if idle.len() > IDLE_UPDATES_MAX {
        return Err(TOO_MANY.into());
    }
    let mut successors = Vec::new();
    for skipped in idle.iter().copied().powerset() {
        let kept = commit.operations.iter().enumerate().filter(|(at, _)| !skipped.contains(at));
        let mut after = model.clone();
        match carry_out(&mut after, &kept.map(|(_, operation)| *operation).collect_vec()) {
            Ok(_) => {
                // No two states share a point, since that is how the model tells that two tables are the same.
                after.point = *point;
                after.commit(commit.connection());
                *point = after.point;
                after.events.clear();
                successors.push(after);
            }
            Err(Halt::MustFail(..)) => {}
            Err(Halt::Unspecified(why)) => return Err(why.message),
        }
    }
    Ok(successors)
}

/// The places in a transaction of the updates of a shared row that may have changed nothing when they ran. An engine
/// need not lock the row for one, so another writer may have changed it before the commit.
fn idle_updates(commit: &Commit, claims: &RowClaims, now: &Model, earlier: &[(Span, TableState)]) -> Vec<usize> {
    let operations = &commit.operations;
    let changes = |model: &Model| model.transaction(commit.connection()).map_or(0, |it| it.changes.len());
    let changes_nothing = |model: &Model, at: usize| {
        let mut model = model.clone();
        let before = carry_out(&mut model, &operations[..at]).map(|_| changes(&model));
        before.is_ok_and(|before| carry_out(&mut model, &operations[at..=at]).is_ok() && changes(&model) == before)
    };
    let may_be_idle = |at: &usize| {
        let statement = operations[*at].statement();
        let table = statement.and_then(|it| now.tables.get(it.written_table()?));
        let mut during = earlier.iter().rev().filter(|(span, _)| span.overlaps(Span::of(operations[*at])));
        statement.zip(table).is_some_and(|(write, table)| claims.is_shared(write, &table.def))
            && during.any(|(_, state)| changes_nothing(&state.model, *at))
    };
    (1..operations.len()).filter(may_be_idle).collect()
}

fn claims(model: &Model, events: &RaceEvents) -> Result<RowClaims, String> {
    if events.commits.iter().any(|own| !own[..own.len() - 1].iter().all(Commit::is_certain)) {
        return Err("a writer in a race went on after a commit whose outcome is unknown".into());
    }
    let mut claims = RowClaims::new(&model.profile);
    for (writer, name, write) in events.attempted_writes() {
        let table = model.tables.get(name).ok_or("a race writes a table that the model does not follow")?;
        if !claims.admit(writer, write, &table.def, !model.references_to(name).is_empty()) {
            return Err("the writers of a race may add or remove each other's rows".into());
        }
    }
    Ok(claims)
}

fn have_same_rows(one: &Model, other: &Model, tables: &BTreeSet<&Name>) -> bool {
    let rows = |model: &Model, name: &Name| -> Vec<Vec<Key>> {
        model.tables[name].rows().map(|(_, row)| exact_key(row.iter().map(|cell| &cell.value))).sorted().collect()
    };
    tables.iter().all(|name| rows(one, name) == rows(other, name))
}
