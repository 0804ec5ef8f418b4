//! The judge keeps every state that the engine could be in, and reports a violation when none is left.
//!
//! Each such state is a [`Candidate`]. There is one, until the outcome of a commit or of DDL is unknown; reads then
//! rule candidates out. Uncertainty about views and logs is kept inside each candidate's model.
//!
//! | What is judged | Where |
//! |---|---|
//! | A write, DDL or COMMIT | `statement`, and `allowed_errors` if it failed |
//! | The end of a refresh or a purge | `maintenance`, and `jobs` if it was scheduled |
//! | The rows of a table or a query | `read` |
//! | The rows of a view | `view` |
//! | A query that a view may have answered | `rewrite` |
//! | The records of a log | `oceanbase::mlog`, `doris::binlog` or `change_feed` |
//! | Garbage collection of logs | `oceanbase::gc` |
//! | A table that triggers or the like keep equal to a query | `kept` |
//! | The dependency map | `starrocks::dependencies` |
//! | All that free-running clients did | `race`, and `racing` for what it adds to the coverage |

mod accounting;
mod allowed_errors;
mod candidate;
mod change_feed;
mod claims;
mod cross_check;
mod diagnostic;
mod doris;
mod jobs;
mod kept;
mod maintenance;
mod net_effect;
mod oceanbase;
mod race;
mod racing;
mod read;
mod rewrite;
mod source;
mod starrocks;
mod statement;
mod user_sql;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::{Capability, Connection, ErrorKind, FullProfile, Name, Outcome, Step, Uncertainty};

use crate::catalog::{DueRead, ListedView, TrackedView, ViewCatalog};
use crate::coverage::{Attempts, Coverage, Unjudged};
use crate::cross_check::Volatility;
use crate::model::Model;
use crate::rule::Rule;
use crate::violation::{Objection, Violation};
use candidate::Candidate;
pub use racing::RaceRuling;

/// Past this many possible states, a scenario is inconclusive.
const CANDIDATES_MAX: usize = 512;

type Judged = Result<(), Objection>;

#[derive(Clone)]
pub struct Judge {
    /// Never empty. The first is the one in which the least has happened unseen.
    candidates: Vec<Candidate>,
    coverage: Coverage,
    checked: HashSet<u64>,
    /// Why the model can no longer follow the engine. Views are still tracked, and cross-checked.
    inconclusive: Option<String>,
    catalog: ViewCatalog,
    volatility: Volatility,
    can_rewrite: bool,
    /// Some statement has mentioned staleness, and so may have let rewrite use a stale view.
    may_tolerate_stale: bool,
    /// Why the last step's result was not judged, if it was not.
    unjudged: Option<Unjudged>,
    /// How often each kind of work has been tried in a race, and how often it was done.
    raced: BTreeMap<&'static str, Attempts>,
}

impl Judge {
    /// For a scenario in the profile's dialect.
    pub fn new(profile: &FullProfile) -> Self {
        Self {
            candidates: vec![Candidate::new(Model::new(profile))],
            coverage: Coverage::default(),
            checked: HashSet::new(),
            inconclusive: None,
            catalog: ViewCatalog::new(profile),
            volatility: Volatility::default(),
            can_rewrite: [Capability::Rewrite, Capability::Projections].into_iter().any(|it| profile.summary().has(it)),
            may_tolerate_stale: false,
            unjudged: None,
            raced: BTreeMap::new(),
        }
    }

    /// Judges the outcome of a step.
    ///
    /// A lost reply is to be followed by its disconnect. On a simulated engine, an `advance` comes after the jumps
    /// and job steps that made it up. An `await` of a statement that has already ended is not to be shown.
    pub fn observe(&mut self, step: &Step, outcome: &Outcome) -> Result<(), Objection> {
        self.unjudged = None;
        let mut judged = match self.inconclusive {
            _ if let Some(effect) = self.catalog.effect_on_kept(step) => self.observe_kept(step, &effect, outcome),
            Some(_) => self.observe_without_model(step, outcome),
            None => self.keep_candidates(|candidate, forks| candidate.observe(step, outcome, forks)),
        };
        if let Err(Objection::Inconclusive(why)) = &judged {
            self.catalog.leave_behind();
            self.inconclusive = Some(why.clone());
        } else if let Outcome::Failed(error) = outcome
            && error.is_limit()
        {
            judged = Ok(());
            self.unjudged = Some(Unjudged::because(&error.message));
        }
        self.account_for(step, outcome);
        judged
    }

    /// Keeps those that do not object, and their forks.
    fn keep_candidates(&mut self, mut observe: impl FnMut(&mut Candidate, &mut Vec<Candidate>) -> Judged) -> Judged {
        let mut kept = Vec::new();
        let mut rejected = Vec::new();
        for mut candidate in std::mem::take(&mut self.candidates) {
            let mut forks = Vec::new();
            match observe(&mut candidate, &mut forks) {
                Ok(()) => kept.extend([candidate].into_iter().chain(forks)),
                Err(objection) => rejected.push((candidate, objection)),
            }
        }
        // A candidate that the model cannot follow may be the true state, so the others prove no violation.
        let inconclusive = rejected.iter().find(|(_, objection)| matches!(objection, Objection::Inconclusive(_)));
        let objection =
            inconclusive.or(rejected.first().filter(|_| kept.is_empty())).map(|(_, objection)| objection.clone());
        self.candidates =
            if kept.is_empty() { rejected.into_iter().map(|(candidate, _)| candidate).collect() } else { kept };

        self.expand_candidates();
        self.count_events(objection.is_none());
        match objection {
            Some(objection) => Err(objection),
            None if self.candidates.len() > CANDIDATES_MAX => {
                Err(Objection::Inconclusive(format!("the engine could be in more than {CANDIDATES_MAX} states")))
            }
            None => Ok(()),
        }
    }

    /// Keeps the rewrite switches, and objects only if the engine does not respond.
    fn observe_without_model(&mut self, step: &Step, outcome: &Outcome) -> Judged {
        let candidate = &mut self.candidates[0];
        if let (Some(Statement::Set(setting)), Outcome::Done(_)) = (step.statement(), outcome) {
            candidate.model.set(step.connection, setting);
        }
        match outcome {
            Outcome::Failed(error) if error.kind == ErrorKind::Internal => {
                Err(Violation::failed(Rule::EngineResponds, "the statement", error).into())
            }
            Outcome::Unknown(Uncertainty::Crashed(_) | Uncertainty::Hung { .. }) => {
                candidate.observe(step, outcome, &mut Vec::new())
            }
            _ => Ok(()),
        }
    }

    /// Brings the candidates up to date after a step, and adds those in which pending statements have run, in every
    /// order. Equivalent states are kept once.
    fn expand_candidates(&mut self) {
        let mut waiting = VecDeque::from(std::mem::take(&mut self.candidates));
        while let Some(mut candidate) = waiting.pop_front().filter(|_| self.candidates.len() <= CANDIDATES_MAX) {
            candidate.model.catch_up();
            if !self.candidates.iter().any(|other| other.is_equivalent_to(&candidate)) {
                waiting.extend(candidate.successors());
                self.candidates.push(candidate);
            }
        }
        assert!(!self.candidates.is_empty(), "the judge has at least one candidate state");
    }

    /// Reads of the tables on which the possible states disagree. A driver runs them after an unknown outcome.
    pub fn read_backs(&self) -> Vec<Step> {
        if self.inconclusive.is_some() {
            return Vec::new();
        }
        let first = &self.candidates[0].model;
        let others = &self.candidates[1..];
        let names: BTreeSet<&Name> = others.iter().flat_map(|candidate| candidate.model.tables.keys()).collect();
        let changed_at = |model: &Model, name: &Name| model.tables.get(name).map(|table| table.changed_at);
        let differs =
            |name: &&Name| others.iter().any(|other| changed_at(&other.model, name) != changed_at(first, name));
        names.into_iter().filter(differs).map(|name| self.candidates[0].read_of(Query::star(name.clone()))).collect()
    }

    /// The query of a materialized view, as it was written.
    pub fn view_query(&self, view: &Name) -> Option<&Query> {
        self.candidates[0].model.views.get(view).map(|view| &view.def.query)
    }

    /// Whether the name is a view's, even one that the model does not know.
    pub fn has_view(&self, name: &Name) -> bool {
        self.catalog.get(name).is_some()
    }

    pub fn is_in_transaction(&self, connection: Connection) -> bool {
        self.catalog.is_in_transaction(connection)
    }

    /// Whether no transaction is open and no statement is running, so that the catalog can be asked.
    pub fn is_at_rest(&self) -> bool {
        !self.catalog.is_any_transaction_open() && !self.catalog.has_waiting()
    }

    /// Takes in the views that only the engine's catalog has told of.
    pub fn follow_catalog(&mut self, listed: &[ListedView]) {
        let before = self.catalog.views.len();
        self.catalog.follow_catalog(listed);
        self.coverage.views += (self.catalog.views.len() - before) as u64;
    }

    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// Every view that a step has tried to create, in order.
    pub fn views(&self) -> &[TrackedView] {
        &self.catalog.views
    }

    /// The views that have had reason to change since this was last asked, and whose rows can be checked now.
    pub fn take_views_to_read(&mut self, reader: Connection) -> Vec<DueRead> {
        self.catalog.take_due(reader, self.inconclusive.is_none())
    }

    /// Why the result of the step just observed was not judged, if it was not.
    pub fn take_unjudged(&mut self) -> Option<Unjudged> {
        self.unjudged.take()
    }

    /// How many committed changes the logs hold, and how many commit points the stalest view is behind.
    pub fn backlog(&self) -> (u64, u64) {
        let model = &self.candidates[0].model;
        let logged = model.oceanbase.logs.values().map(|log| log.changes_after(log.purged_at_least).len() as u64).sum();
        let stale = model.views.values().filter(|view| model.is_stale(view.possible()));
        (logged, stale.map(|view| model.point - view.newest()).max().unwrap_or(0))
    }
}
