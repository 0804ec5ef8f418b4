//! Puts steps as SQL that any client can run. What is not SQL becomes a remark that says what to do.

use std::collections::BTreeSet;
use std::time::Duration;

use mvcheck_reports::{self as reports, Actor};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Control, Dialect, ErrorKind, Outcome, SchemaStage, Seconds, Speller, Spelt, Step};

/// How a step ended, unless it simply succeeded.
#[derive(Clone, PartialEq)]
pub enum StepEnding {
    /// With the engine's message, if that is known.
    Failed(Option<ErrorKind>, Option<String>),
    Unknown,
    Waiting,
}

impl StepEnding {
    pub fn of(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Done(_) => None,
            Outcome::Failed(error) => {
                Some(Self::Failed(Some(error.kind), error.message.lines().next().map(String::from)))
            }
            Outcome::Unknown(_) => Some(Self::Unknown),
            Outcome::Waiting => Some(Self::Waiting),
        }
    }

    fn word(&self) -> String {
        match self {
            Self::Failed(kind, _) => kind.map_or("failed".into(), |kind| kind.to_string()),
            Self::Unknown => "unknown".into(),
            Self::Waiting => "waiting".into(),
        }
    }
}

/// The steps in the engine's own SQL. Each comes with the ending that the reader should expect of it.
pub fn listing(steps: &[(&Step, Option<StepEnding>)], speller: Speller, dialect: Dialect) -> Vec<reports::ListedStep> {
    let has_connections = steps.iter().any(|(step, _)| step.connection != Default::default());
    let spelt =
        speller.transcribe(steps.iter().map(|(step, ending)| (*step, !matches!(ending, Some(StepEnding::Failed(..))))));
    let mut listed = Vec::new();
    for ((step, ending), Spelt { before, statements, after }) in steps.iter().zip(spelt) {
        let connection = (has_connections && lane(step).0 == Actor::Client).then(|| step.connection.to_string());
        let described = describe(&step.action, dialect);
        let expectation = match ending {
            Some(StepEnding::Failed(_, Some(message))) => format!("fails: {message}"),
            Some(StepEnding::Failed(Some(kind), None)) => format!("fails: {kind}"),
            Some(StepEnding::Failed(None, None)) => "fails".into(),
            Some(StepEnding::Waiting) => "does not finish yet".into(),
            Some(StepEnding::Unknown) | None => String::new(),
        };
        let separator = if described.remark.is_empty() || expectation.is_empty() { "" } else { "; " };
        let remark = format!("{}{separator}{expectation}", described.remark);
        let plain = |sql| reports::ListedStep { connection: connection.clone(), sql, remark: String::new() };
        listed.extend(before.iter().map(|sql| plain(terminated(sql))));
        let statements = statements.map_or(vec![described.sql], |all| all.iter().map(|sql| terminated(sql)).collect());
        if let Some((last, earlier)) = statements.split_last() {
            listed.extend(
                earlier.iter().cloned().map(plain).chain([reports::ListedStep { remark, ..plain(last.clone()) }]),
            );
        }
        listed.extend(after.iter().map(|sql| plain(terminated(sql))));
    }
    listed
}

pub(super) fn timeline<'a>(
    steps: impl Iterator<Item = (Seconds, &'a Step, Option<StepEnding>)>,
    dialect: Dialect,
) -> Vec<reports::TimelineEvent> {
    let mut in_transaction = BTreeSet::new();
    let mut waiting = BTreeSet::new();
    let event = |(second, step, ending): (Seconds, &Step, Option<StepEnding>)| {
        let (actor, lane) = lane(step);
        waiting.remove(&lane);
        match (&step.action, step.statement()) {
            (Action::Control(Control::Restart(_) | Control::Crash(_)), _) => {
                (in_transaction, waiting) = Default::default()
            }
            (Action::Control(Control::Disconnect | Control::Login(_)) | Action::LoseReply(_), _)
            | (_, Some(Statement::Commit | Statement::Rollback)) => drop(in_transaction.remove(&lane)),
            (_, Some(Statement::Begin)) => drop(in_transaction.insert(lane.clone())),
            _ => {}
        }
        if ending == Some(StepEnding::Waiting) {
            waiting.insert(lane.clone());
        }
        let ending = ending.as_ref().map(StepEnding::word);
        let busy = in_transaction.union(&waiting).cloned().collect();
        let text = dialect.print(&step.action) + &ending.as_ref().map(|it| format!(" → {it}")).unwrap_or_default();
        reports::TimelineEvent { second, lane, text, actor, step: describe(&step.action, dialect), ending, busy }
    };
    steps.map(event).collect()
}

fn lane(step: &Step) -> (Actor, String) {
    match &step.action {
        Action::Control(Control::Job { job, .. }) => (Actor::Job, job.to_string()),
        Action::Control(Control::Advance(_) | Control::Jump(_)) => (Actor::Clock, "clock".into()),
        Action::Control(Control::Disconnect | Control::Login(_) | Control::LogMetadata | Control::Changes(_)) => {
            (Actor::Client, step.connection.to_string())
        }
        Action::Control(_) | Action::Race(_) => (Actor::Faults, "faults".into()),
        _ => (Actor::Client, step.connection.to_string()),
    }
}

fn describe(action: &Action, dialect: Dialect) -> reports::ListedStep {
    let remark = match action {
        Action::Execute(_) => String::new(),
        Action::SetUp(text) => {
            return reports::ListedStep { connection: None, sql: terminated(text), remark: String::new() };
        }
        Action::Keep(view) => format!("{} should equal {}", view.relation, view.query),
        Action::Adopt { .. } => "the model takes over what the schema has made".into(),
        Action::Send { until: None, .. } => "go on without its reply".into(),
        Action::Send { until: Some(point), .. } => format!("pause it at {point}"),
        Action::Await { until: None } => "let the statement end".into(),
        Action::Await { until: Some(point) } => format!("let the statement go on to {point}"),
        Action::LoseReply(_) => "drop the connection before the reply comes".into(),
        Action::Queue(_) => "in the race".into(),
        Action::Race(race) => {
            let crash = if race.crashes { ", and kill the server meanwhile" } else { "" };
            format!("let each connection send its statements of the race, all at once{crash}")
        }
        Action::Control(control) => instruction(control),
    };
    let sql = action.sql().map(|sql| terminated(&sql.text(dialect))).unwrap_or_default();
    reports::ListedStep { connection: None, sql, remark }
}

fn instruction(control: &Control) -> String {
    let span = |seconds: &Seconds| {
        let length = humantime::format_duration(Duration::from_secs(seconds.unsigned_abs()));
        format!("{}{length}", if *seconds < 0 { "-" } else { "" })
    };
    match control {
        Control::Disconnect => "close the connection and open it again".into(),
        Control::Login(user) => format!("connect again as {user}"),
        Control::Changes(table) => format!("read the change feed of {table}"),
        Control::LogMetadata => "read the logs' metadata".into(),
        Control::Restart(SchemaStage::User) => "stop the server cleanly, and start it again".into(),
        Control::Crash(SchemaStage::User) => "kill the server, and start it again".into(),
        Control::Restart(stage) => format!("restart the server, with only the {stage} schema loaded"),
        Control::Crash(stage) => format!("kill the server, and start it with only the {stage} schema loaded"),
        Control::Advance(seconds) => format!("wait {}", span(seconds)),
        Control::Jump(seconds) => format!("move the clock by {}", span(seconds)),
        Control::Job { job, until: None } => format!("run the job '{job}'"),
        Control::Job { job, until: Some(point) } => format!("run the job '{job}' as far as {point}"),
        Control::Fail { point, severity } => format!("arm a {severity} fault at {point}"),
        Control::Calm => "clear all faults".into(),
        other => other.to_string(),
    }
}

/// A comment at the statement's end would swallow a semicolon on the same line.
fn terminated(sql: &str) -> String {
    let sql = sql.trim_end().trim_end_matches(';');
    let ends_in_comment = sql.lines().last().is_some_and(|last| last.contains("--") || last.contains('#'));
    format!("{sql}{};", if ends_in_comment { "\n" } else { "" })
}
