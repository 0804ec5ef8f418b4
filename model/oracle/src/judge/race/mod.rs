//! Judges a race: each read must be right for some state that real time allows, and so must the tables afterwards.
//!
//! The step judge keeps a whole model for each order of the statements that overlap. A race has too many, so here only
//! commits are put in order, and everything else is a span of time over the [states](states) that they lead through.
//!
//! | Module | Job |
//! |---|---|
//! | `spans` | Finds what overlaps a span of time |
//! | `events` | Sorts a history into commits, refreshes and DDL |
//! | `states` | Every state that the tables may have passed through, and when |
//! | `versions` | What a view may have held during a span of time |
//! | `reads`, `logs` | The rows of a query, and the records of a log |
//! | `errors` | The statements that failed |
//! | `ending` | The model that the scenario goes on from |

mod ending;
mod errors;
mod events;
mod logs;
mod reads;
mod spans;
mod states;
mod versions;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::profile::StaleWhen;
use mvcheck_sql::race::{Operation, RaceHistory};
use mvcheck_sql::{Name, Outcome, Sql};

use self::events::RaceEvents;
use self::reads::Sightings;
use self::states::States;
use super::{Candidate, Judged};
use crate::coverage::{CoverageEvent, Unjudged};
use crate::model::{Model, Version};
use crate::violation::Objection;

/// What came of the operations, which are given by their places in the history. The reads at rest come last.
#[derive(Default)]
pub(super) struct Rulings {
    /// The first that broke a rule.
    pub blamed: Option<usize>,
    pub unjudged: BTreeMap<usize, Unjudged>,
}

type Versions = Vec<Arc<Version>>;

struct Checker<'a> {
    history: &'a RaceHistory,
    events: RaceEvents<'a>,
    /// As the race began, with all that it creates already there.
    start: Model,
    /// The error says why they are not known.
    states: Result<States, String>,
    /// Each view's query over a state, once it has been needed.
    computed: RefCell<BTreeMap<(Name, usize), Versions>>,
    /// What the reads so far have shown of the tables (under `None`), and of each view's stored rows.
    sightings: BTreeMap<Option<Name>, Sightings>,
    coverage: Vec<CoverageEvent>,
}

impl Candidate {
    /// `is_kept_refresh` knows the statements that refresh a table in the user's own SQL.
    pub(super) fn race(
        &mut self,
        history: &RaceHistory,
        is_kept_refresh: &dyn Fn(&Sql) -> bool,
        rulings: &mut Rulings,
    ) -> Judged {
        let is_open = self.model.sessions.values().any(|it| it.transaction.is_some());
        if is_open || !self.pending.is_empty() || !self.jobs.is_empty() {
            return Err(inconclusive("a race begins while a transaction, a statement or a job is under way"));
        }
        let events = RaceEvents::of(history);
        let start = events.prepared(&self.model, is_kept_refresh)?;
        if events.refreshed().any(|name| start.views.get(name).is_some_and(|it| it.stale_when != StaleWhen::Changed)) {
            return Err(inconclusive("a race refreshes a view whose engine does not notice every change"));
        }
        let states = States::of(&start, &events);
        let mut checker = Checker {
            history,
            events,
            start,
            states,
            computed: RefCell::default(),
            sightings: BTreeMap::new(),
            coverage: Vec::new(),
        };

        let mut first = Ok(());
        let mut note = |index: usize, judged: Judged, coverage: &mut Vec<CoverageEvent>| {
            for event in coverage.drain(..) {
                match event {
                    CoverageEvent::Unjudged(why) => _ = rulings.unjudged.insert(index, why),
                    other => self.model.events.push(other),
                }
            }
            if first.is_ok() && judged.is_err() {
                (first, rulings.blamed) = (judged, Some(index));
            }
        };
        for (index, operation) in history.operations.iter().enumerate() {
            note(index, checker.operation(operation), &mut checker.coverage);
        }
        let mut ends = checker.ends()?;
        for (index, read) in (history.operations.len()..).zip(&history.at_rest) {
            note(index, checker.read_at_rest(read, &mut ends), &mut checker.coverage);
        }
        let events = std::mem::take(&mut self.model.events);
        let ended = checker.finish(ending::common_end(ends)).map(|model| self.model = model);
        self.model.events.extend(events);
        first.and(ended)
    }
}

impl Checker<'_> {
    fn operation(&mut self, operation: &Operation) -> Judged {
        match (&operation.outcome, operation.statement()) {
            (Outcome::Done(_), Some(Statement::Select(_))) => self.read(operation),
            (Outcome::Done(reply), Some(_)) if !reply.rows.is_empty() => {
                self.leave_unjudged("the model does not know a query that ran in a race")
            }
            (Outcome::Done(_), _) => Ok(()),
            _ => self.failure(operation),
        }
    }

    fn leave_unjudged(&mut self, why: &str) -> Judged {
        self.coverage.push(CoverageEvent::Unjudged(Unjudged::unspecified(why)));
        Ok(())
    }
}

fn inconclusive(why: &str) -> Objection {
    Objection::Inconclusive(why.into())
}
