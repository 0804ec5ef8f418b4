//! Runs a script on an engine. The judge follows every step, and literal results are checked beside it.

use mvcheck_model::{Difference, Kind, Objection, Rule, Violation};
use mvcheck_sim::{Failure, Session, Stepped, Trial};
use mvcheck_sql::{Action, Capability, Engine, EngineError, Outcome, Profile, Row, Sql, Step};

use crate::watch::{View, Watch};
use crate::{Entry, Expected, Location, Mismatch, Script};

#[derive(Clone, Debug, Default)]
pub struct Played {
    pub trial: Trial,
    /// For each of the trial's failures: where it is, and what shows it to be one.
    pub sites: Vec<(Location, Basis)>,
    /// Of each entry, as far as the script got.
    pub outcomes: Vec<Outcome>,
    /// Where the model lost track of the engine.
    pub lost_at: Option<Location>,
    /// How often a view was compared with the engine's own answer to its query.
    pub own_answers: u64,
}

/// What a result was found to differ from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    Model,
    /// What the script says.
    Literal(Mismatch),
    /// The engine's answer to the view's query.
    OwnAnswer,
}

impl Script {
    /// What the engine would need to run this script, if it lacks anything.
    pub fn unmet_need(&self, profile: &Profile) -> Option<String> {
        if self.dialect != profile.dialect && !profile.has(Capability::AnyDialect) {
            return Some(format!("the {} dialect", self.dialect));
        }
        self.needs.iter().find(|need| !profile.has(**need)).map(|need| format!("the capability `{need}`"))
    }

    /// Goes on after a finding of the judge's, unless the engine is gone. A literal result that differs ends the
    /// script, since the results after it were written for another state.
    pub fn play(&self, engine: &mut dyn Engine) -> Played {
        let mut played = Played::default();
        let mut trial = Trial::conduct(engine, self.dialect, |trial, session| {
            let mut watch = Watch::new(self.dialect);
            for entry in &self.entries {
                let mut turn = Turn { entry, trial, session, played: &mut played, is_last: false };
                let (stepped, mismatch) = self.take(entry, turn.session)?;
                let outcome = stepped.outcome.clone();
                turn.record_with_literal(stepped, mismatch);
                if self.watches_views {
                    for view in watch.fresh_after(&entry.step.action, &outcome) {
                        if !turn.is_last && !turn.finds_right(&view)? {
                            watch.give_up_on(&view.name);
                        }
                    }
                }
                let is_last = turn.is_last;
                played.outcomes.push(outcome);
                if is_last {
                    break;
                }
            }
            Ok(())
        });
        if trial.failures.is_empty() && trial.stopped.is_none() && !self.is_repro {
            let taken = self.entries.iter().zip(&played.outcomes);
            for rule in taken.filter_map(|(entry, outcome)| shown_rule(entry, outcome)) {
                *trial.tally.rules.entry(rule).or_default() += 1;
            }
        }
        Played { trial, ..played }
    }

    /// The same steps, for the judge alone to decide.
    pub fn without_results(&self) -> Self {
        let bare = |entry: &Entry| Entry { expected: Expected::default(), ..entry.clone() };
        Self { entries: self.entries.iter().map(bare).collect(), ..self.clone() }
    }

    fn take(
        &self,
        entry: &Entry,
        session: &mut Session<&mut dyn Engine>,
    ) -> Result<(Stepped, Option<Mismatch>), EngineError> {
        let mut retries = entry
            .expected
            .retry
            .iter()
            .flat_map(|retry| std::iter::repeat_n(retry.backoff, retry.attempts.saturating_sub(1)));
        loop {
            let stepped = session.step(&entry.step)?;
            let mismatch = entry.expected.check(&stepped.outcome).err().filter(|_| !self.is_repro);
            match retries.next().filter(|_| mismatch.is_some() && stepped.violation().is_none()) {
                Some(backoff) => std::thread::sleep(backoff),
                None => return Ok((stepped, mismatch)),
            }
        }
    }
}

/// One entry's step, and the reads that are added after it.
struct Turn<'a, E> {
    entry: &'a Entry,
    trial: &'a mut Trial,
    session: &'a mut Session<E>,
    played: &'a mut Played,
    is_last: bool,
}

impl<E: Engine> Turn<'_, E> {
    fn record_with_literal(&mut self, mut stepped: Stepped, mismatch: Option<Mismatch>) {
        let breaks_law = stepped.violation().is_some_and(|it| it.kind != Kind::Deviation);
        self.is_last |= mismatch.is_some();
        let mut basis = Basis::Model;
        if let Some(mismatch) = mismatch.filter(|_| !breaks_law) {
            let objection = literal_violation(self.entry, &mismatch, &stepped.outcome);
            (stepped.objection, stepped.witness) = (Some(objection), None);
            basis = Basis::Literal(mismatch);
        }
        self.record(&self.entry.step, stepped, basis);
    }

    fn record(&mut self, step: &Step, mut stepped: Stepped, basis: Basis) {
        if let Some(violation) = stepped.violation() {
            self.is_last |= matches!(violation.kind, Kind::Crash | Kind::Hang);
            // A script often reads a view that has just been read for it.
            let repeats = |earlier: &Failure| {
                let earlier = &earlier.violation;
                (&earlier.summary, &earlier.difference) == (&violation.summary, &violation.difference)
            };
            if basis == Basis::Model && self.trial.failures.iter().any(repeats) {
                stepped.objection = None;
            }
        }
        if let Some(Objection::Lost(_)) = stepped.objection {
            self.played.lost_at = Some(self.entry.location.clone());
        }
        self.trial.record(self.session, step, stepped);
        self.played.sites.resize(self.trial.failures.len(), (self.entry.location.clone(), basis));
    }

    /// Reads a view that should equal its query. If the model cannot say what that gives, the engine is asked.
    fn finds_right(&mut self, view: &View) -> Result<bool, EngineError> {
        let connection = self.entry.step.connection;
        let step = |sql: &Sql| Step::new(connection, Action::Execute(sql.clone()));
        let (read, unjudged) = (step(&view.read), self.session.judge().tally().unjudged);
        let mut stepped = self.session.step(&read)?;
        let is_beyond_model = self.trial.lost.is_some() || self.session.judge().tally().unjudged > unjudged;
        let mut basis = Basis::Model;
        if let (true, None, Outcome::Done(stored), Some((query, leeway))) =
            (is_beyond_model, &stepped.objection, &stepped.outcome, &view.query)
        {
            let query = step(query);
            let answered = self.session.step(&query)?;
            // An answer that rewrite took from a view proves nothing about one.
            if let Outcome::Done(answer) = &answered.outcome
                && answer.views_used.is_empty()
                && let Some(difference) = leeway.difference(&answer.rows, &stored.rows)
            {
                stepped.objection = self.compare(view, &answer.rows, difference);
                basis = Basis::OwnAnswer;
            }
            self.record(&query, answered, Basis::Model);
        }
        let is_right = stepped.violation().is_none();
        self.record(&read, stepped, basis);
        Ok(is_right)
    }

    fn compare(&mut self, view: &View, answer: &[Row], difference: Difference) -> Option<Objection> {
        let (rule, tally) = (Rule::RefreshEqualsRecompute, &mut self.trial.tally);
        self.played.own_answers += 1;
        tally.checks += 1;
        tally.nonempty_checks += u64::from(!answer.is_empty());
        if difference == Difference::default() {
            *tally.rules.entry(rule).or_default() += 1;
            return None;
        }
        let summary = format!("{} does not equal the engine's own answer to its query", view.name);
        let violation = Violation::new(rule, Kind::WrongResult, summary);
        Some(Violation { difference, expected: Some(answer.to_vec()), ..violation }.into())
    }
}

/// The rule that a record puts to the test, by listing rows or by expecting an error.
fn shown_rule(entry: &Entry, outcome: &Outcome) -> Option<Rule> {
    let shows = entry.expected.has_rows() || (entry.expected.is_stated() && !matches!(outcome, Outcome::Done(_)));
    shows.then(|| rule_of(entry))
}

fn rule_of(entry: &Entry) -> Rule {
    let plain = if entry.expected.has_rows() { Rule::QueryMatchesModel } else { Rule::TableMatchesModel };
    entry.rule.as_ref().and_then(|rule| rule.parse().ok()).unwrap_or(plain)
}

fn literal_violation(entry: &Entry, mismatch: &Mismatch, outcome: &Outcome) -> Objection {
    let first_line = |text: &str| text.lines().next().unwrap_or("nothing").to_owned();
    let (kind, summary) = match outcome {
        Outcome::Failed(_) => (Kind::Error, format!("the step gave {}", first_line(&mismatch.actual))),
        _ if entry.expected.has_rows() => (Kind::WrongResult, "the rows are not those that the script lists".into()),
        _ => (Kind::WrongResult, format!("the step should have given {}", first_line(&mismatch.expected))),
    };
    Violation::new(rule_of(entry), kind, summary).into()
}
