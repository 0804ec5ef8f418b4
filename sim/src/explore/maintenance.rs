//! Commits, refreshes and purges of one log, in every order, with a crash at any moment.

use mvcheck_model::maintenance::{MaintenanceState, Mistake, Move};
use mvcheck_sql::{Connection, Dialect, parse};
use stateright::{Model, Property};

use super::search::{Case, Exploration, search};

/// The concurrent connections. Every workload also has a purge and a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Workload {
    #[strum(serialize = "two writers and a refresh of each of two views")]
    TwoWriters,
    #[strum(serialize = "a writer, and two refreshes of one of two views")]
    ConcurrentRefreshes,
}

pub fn explore_maintenance(workload: Workload, mistake: Option<Mistake>) -> Exploration {
    let (update, insert) = ("UPDATE t SET a = 1 WHERE id = 1", "INSERT INTO t VALUES (2, 0)");
    let scripts = match workload {
        Workload::TwoWriters => vec![write(update), write(insert), refresh("v"), refresh("w"), purge()],
        Workload::ConcurrentRefreshes => vec![write(update), refresh("v"), refresh("v"), purge()],
    };
    search(MaintenanceCase { workload, mistake, scripts })
}

/// What one connection does.
type Script = [Move; 2];

fn write(text: &str) -> Script {
    let sql = parse(text, Dialect::default()).expect("the case's statements are valid SQL");
    [Move::Write(sql.into()), Move::Commit]
}

fn refresh(view: &str) -> Script {
    [Move::BeginRefresh(view.into()), Move::FinishRefresh(view.into())]
}

fn purge() -> Script {
    [Move::BeginPurge, Move::FinishPurge]
}

#[derive(Clone)]
struct MaintenanceCase {
    workload: Workload,
    mistake: Option<Mistake>,
    /// By connection.
    scripts: Vec<Script>,
}

#[derive(Clone, PartialEq, Hash)]
struct State {
    database: MaintenanceState,
    /// How much of its script each connection has run.
    progress: Vec<usize>,
    has_crashed: bool,
    has_gone_back: bool,
    has_been_refused: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Next(u8),
    Crash,
}

impl MaintenanceCase {
    fn next_move(&self, state: &State, connection: u8) -> Option<&Move> {
        let index = usize::from(connection);
        self.scripts[index].get(state.progress[index])
    }

    /// Once everyone has finished, refreshing both views and purging must empty the log.
    fn drains(&self, state: &State) -> bool {
        let is_busy = (0..self.scripts.len() as u8).any(|it| self.next_move(state, it).is_some());
        is_busy
            || [refresh("v"), refresh("w"), purge()]
                .iter()
                .flatten()
                .try_fold(state.database.clone(), |it, next| it.after(Connection::default(), next))
                .is_ok_and(|database| database.log_is_empty())
    }
}

impl Model for MaintenanceCase {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State {
            database: MaintenanceState::new(self.mistake),
            progress: vec![0; self.scripts.len()],
            has_crashed: false,
            has_gone_back: false,
            has_been_refused: false,
        }]
    }

    fn actions(&self, state: &State, all: &mut Vec<Action>) {
        let connections = 0..self.scripts.len() as u8;
        all.extend(connections.filter(|it| self.next_move(state, *it).is_some()).map(Action::Next));
        if !state.has_crashed {
            all.push(Action::Crash);
        }
    }

    fn next_state(&self, before: &State, action: Action) -> Option<State> {
        let (mut progress, mut has_crashed) = (before.progress.clone(), before.has_crashed);
        let after = match action {
            Action::Next(connection) => {
                progress[usize::from(connection)] += 1;
                before.database.after(Connection(connection), self.next_move(before, connection)?)
            }
            Action::Crash => {
                // A connection that had begun is aborted. The others begin after the restart.
                let begun = progress.iter_mut().zip(&self.scripts).filter(|(made, _)| **made > 0);
                for (made, script) in begun {
                    *made = script.len();
                }
                has_crashed = true;
                before.database.after(Connection::default(), &Move::Crash)
            }
        };
        let has_been_refused = after.is_err();
        let database = after.unwrap_or_else(|_| before.database.clone());
        let has_gone_back = !database.is_no_further_back_than(&before.database);
        Some(State { database, progress, has_crashed, has_gone_back, has_been_refused })
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("purge.keeps-needed", |_, state: &State| state.database.keeps_needed_records()),
            Property::always("purge.frees-consumed", Self::drains),
            Property::always("a view's rows and the remaining log give the table", |_, it: &State| {
                it.database.views_and_log_add_up()
            }),
            Property::always("positions never go back", |_, state: &State| !state.has_gone_back),
            Property::always("nothing is refused", |_, state: &State| !state.has_been_refused),
        ]
    }
}

impl Case for MaintenanceCase {
    fn subject(&self) -> String {
        let mistake = self.mistake.map(|it| format!(", with the mistake {it}")).unwrap_or_default();
        format!("Commit, refresh and purge: {}{mistake}", self.workload)
    }

    fn bounds(&self) -> String {
        "one purge and at most one crash".into()
    }

    fn describe(&self, before: &State, action: &Action) -> String {
        let (connection, next) = match *action {
            Action::Next(it) => (Connection(it), self.next_move(before, it)),
            Action::Crash => (Connection::default(), None),
        };
        match next {
            Some(Move::Write(sql)) => format!("{connection} runs {}", sql.text(Dialect::default())),
            Some(Move::Commit) => format!("{connection} commits"),
            Some(Move::BeginRefresh(view)) => format!("{connection} begins to refresh {view}"),
            Some(Move::FinishRefresh(view)) => format!("{connection} finishes refreshing {view}"),
            Some(Move::BeginPurge) => format!("{connection} begins a purge"),
            Some(Move::FinishPurge) => format!("{connection} finishes its purge"),
            Some(Move::Crash) | None => "the server crashes and restarts".into(),
        }
    }
}
