//! Decides the state of each view that a user's script or schema asks for.

use mvcheck_model::TrackedView;
use mvcheck_reports::{ViewResult, ViewState};
use mvcheck_sim::{DeclaredView, History, Schema, ScriptResult};
use mvcheck_slt::{Entry, Location, Script};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Dialect, Effect, Name, Outcome};

/// The views that a script means to create, each with the index of its entry.
fn asked_for(script: &Script) -> impl Iterator<Item = (usize, Name)> {
    let created = |entry: &Entry, dialect: Dialect| match &entry.step.action {
        Action::Keep(view) => Some(view.name(dialect)),
        action if let Effect::CreateView { name, .. } = Effect::of(action.sql()?, dialect) => Some(name),
        _ => None,
    };
    (script.entries.iter().enumerate()).filter_map(move |(index, it)| Some((index, created(it, script.dialect)?)))
}

/// Before anything has happened to it.
fn unchecked(name: &Name, script: &Script, entry: usize) -> ViewResult {
    let Location { file, line } = &script.entries[entry].location;
    ViewResult {
        name: name.to_string(),
        file: file.to_string(),
        line: *line,
        statement: entry + 1,
        ..ViewResult::default()
    }
}

/// The state that the view's own counts give it. `why_unread` is for one that has no checks.
fn counted(view: ViewResult, tracked: &TrackedView, why_unread: &str) -> ViewResult {
    let (state, reason) = match &tracked.refusal {
        Some(error) => (ViewState::Refused, Some(error.to_string())),
        None if tracked.unfollowed.is_some() => (ViewState::Unchecked, tracked.unfollowed.map(String::from)),
        None if tracked.doubt.is_some() => (ViewState::Unchecked, tracked.doubt.clone()),
        None if tracked.checks == 0 => {
            let why = tracked.unknown_kind.or(tracked.unjudged.as_deref()).unwrap_or(why_unread);
            (ViewState::Unchecked, Some(why.into()))
        }
        None if tracked.is_judged => (ViewState::Judged, None),
        None if tracked.nonempty_checks > 0 => (ViewState::Compared, None),
        None => (ViewState::Unchecked, Some("it and the engine's own answer were empty at every read".into())),
    };
    ViewResult {
        state,
        reason,
        is_doubtful: tracked.doubt.is_some(),
        checks: tracked.checks,
        nonempty_checks: tracked.nonempty_checks,
        reads: tracked.reads,
        unjudged_reads: tracked.unjudged_reads,
        why_unjudged: tracked.unjudged.clone().filter(|_| tracked.unjudged_reads > 0),
        ..view
    }
}

pub fn of_script(script: &Script, run: &ScriptResult) -> Vec<ViewResult> {
    // If the model stops at the last record, it has followed all that the script asks to have checked.
    let is_last =
        |place: &Location| !script.watches_views && script.entries.last().is_some_and(|last| last.location == *place);
    let stop = run.inconclusive_at.as_ref().filter(|place| !is_last(place));
    let mut views = Vec::new();
    for (tracked, in_script) in run.history.views.iter().zip(&run.views) {
        let entry = &script.entries[in_script.entry];
        if tracked.refusal.clone().is_some_and(|error| entry.expected.expects(&Outcome::Failed(error))) {
            continue;
        }
        let why_unread =
            if tracked.is_projection() { "no query was seen to use it" } else { "the script never reads it" };
        let mut view = counted(unchecked(&tracked.name, script, in_script.entry), tracked, why_unread);
        let left_behind = stop.filter(|_| tracked.is_left_behind && view.is_checked());
        let left_behind =
            left_behind.map(|place| format!("nothing has checked it since {place}, where the model stopped"));
        if let Some(reason) = in_script.unchecked.clone().or(left_behind) {
            view.state = ViewState::Unchecked;
            view.reason = Some(reason);
        }
        view.wrong = run.history.wrong_views.contains(&tracked.name).into();
        // A repro is about its last step, and may need a view only to be there.
        view.allowed =
            script.is_repro && view.final_state() == ViewState::Unchecked && run.history.inconclusive.is_none();
        views.push(view);
    }
    for (index, name) in asked_for(script).filter(|(index, _)| *index >= run.outcomes.len()) {
        views.push(ViewResult { reason: Some("the script ended before it".into()), ..unchecked(&name, script, index) });
    }
    views
}

fn why_empty(history: &History) -> String {
    let failed_insert = history.events.iter().find_map(|event| match (event.step.statement(), &event.outcome) {
        (Some(Statement::Insert(insert)), Outcome::Failed(error)) => Some((&insert.table, error)),
        _ => None,
    });
    let cause = failed_insert.map(|(table, error)| format!(" (an INSERT into {table} failed: {error})"));
    format!("it was empty at every read: add INSERTs to the schema that give it rows{}", cause.unwrap_or_default())
}

/// The views of a schema that is simulated.
#[derive(Clone, Debug, Default)]
pub struct SchemaViews(Vec<ViewResult>);

impl SchemaViews {
    pub fn of(schema: &Schema) -> Self {
        let view = |it: &DeclaredView| ViewResult {
            name: it.name.to_string(),
            file: it.location.file.to_string(),
            line: it.location.line,
            statement: it.statement,
            reason: it.problem.clone(),
            definition: Some(it.text.clone()),
            ..ViewResult::default()
        };
        Self(schema.declared.iter().map(view).collect())
    }

    /// How they fared in one scenario. A view that it never came to is left out.
    pub fn after(&self, history: &History) -> Vec<ViewResult> {
        let after = |view: &ViewResult, tracked: &TrackedView| {
            let why_unread = history.inconclusive.as_deref().unwrap_or("a scenario ended before it was read");
            let wrong = history.wrong_views.contains(&tracked.name).into();
            let problem = view.reason.clone();
            let view = ViewResult { wrong, ..counted(view.clone(), tracked, why_unread) };
            if problem.is_some() && view.state != ViewState::Refused {
                return ViewResult { state: ViewState::Unchecked, reason: problem, ..view };
            }
            let is_in_doubt = view.is_doubtful || tracked.unfollowed.is_some();
            if tracked.checks > 0 && view.nonempty_checks == 0 && !is_in_doubt {
                return ViewResult { state: ViewState::Unchecked, reason: Some(why_empty(history)), ..view };
            }
            view
        };
        let find = |tracked: &TrackedView| self.0.iter().find(|view| tracked.name.is(&view.name));
        history.views.iter().filter_map(|tracked| Some(after(find(tracked)?, tracked))).collect()
    }

    /// Those that no scenario came to.
    pub fn missing_from(&self, seen: &[ViewResult]) -> Vec<ViewResult> {
        let reason = Some("no scenario created it: it reads a refused view, or each ended before it".to_owned());
        let missing = self.0.iter().filter(|view| !seen.iter().any(|it| it.name == view.name));
        missing.map(|view| ViewResult { reason: view.reason.clone().or(reason.clone()), ..view.clone() }).collect()
    }
}
