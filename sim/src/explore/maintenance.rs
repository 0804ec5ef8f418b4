//! Commits, refreshes and purges of one log, in every order, with a crash at any moment.

use mvcheck_model::maintenance::{MaintenanceState, Misstep, Move};
use mvcheck_sql::{Connection, Dialect, parse};
use stateright::{Model, Property};

use super::search::{Explorable, Exploration, search};

/// The concurrent connections. Every workload also has a purge and a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Connections {
    #[strum(serialize = "two writers and a refresh of each of two views")]
    TwoWriters,
    #[strum(serialize = "a writer, and two refreshes of one of two views")]
    ConcurrentRefreshes,
}

pub fn explore_maintenance(workload: Connections, misstep: Option<Misstep>) -> Exploration {
    let update = "UPDATE t SET a = 1 WHERE id = 1";
    let insert = "INSERT INTO t VALUES (2, 0)";
    let scripts = match workload {
        Connections::TwoWriters => vec![write(update), write(insert), refresh("v"), refresh("w"), purge()],
        Connections::ConcurrentRefreshes => vec![write(update), refresh("v"), refresh("v"), purge()],
    };
    search(MaintenanceCase { workload, misstep, scripts })
}

/// What one connection does.
type Moves = [Move; 2];

fn write(text: &str) -> Moves {
    let sql = parse(text, Dialect::default()).expect("the case's statements are valid SQL");
    [Move::Write(sql.into()), Move::Commit]
}

fn refresh(view: &str) -> Moves {
    [Move::BeginRefresh(view.into()), Move::FinishRefresh(view.into())]
}

fn purge() -> Moves {
    [Move::BeginPurge, Move::FinishPurge]
}

#[derive(Clone)]
struct MaintenanceCase {
    workload: Connections,
    misstep: Option<Misstep>,
    /// By connection.
    scripts: Vec<Moves>,
}

#[derive(Clone, PartialEq, Hash)]
struct MaintenanceWorld {
    database: MaintenanceState,
    /// How much of its script each connection has run.
    progress: Vec<usize>,
    has_crashed: bool,
    has_gone_back: bool,
    has_been_refused: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum MaintenanceAction {
    Next(u8),
    Crash,
}

impl MaintenanceCase {
    fn next_move(&self, state: &MaintenanceWorld, connection: u8) -> Option<&Move> {
        let index = usize::from(connection);
        self.scripts[index].get(state.progress[index])
    }

    /// Once everyone has finished, refreshing both views and purging must empty the log.
    fn drains(&self, state: &MaintenanceWorld) -> bool {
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
    type State = MaintenanceWorld;
    type Action = MaintenanceAction;

    fn init_states(&self) -> Vec<MaintenanceWorld> {
        vec![MaintenanceWorld {
            database: MaintenanceState::new(self.misstep),
            progress: vec![0; self.scripts.len()],
            has_crashed: false,
            has_gone_back: false,
            has_been_refused: false,
        }]
    }

    fn actions(&self, state: &MaintenanceWorld, all: &mut Vec<MaintenanceAction>) {
        let connections = 0..self.scripts.len() as u8;
        all.extend(connections.filter(|it| self.next_move(state, *it).is_some()).map(MaintenanceAction::Next));
        if !state.has_crashed {
            all.push(MaintenanceAction::Crash);
        }
    }

    fn next_state(&self, before: &MaintenanceWorld, action: MaintenanceAction) -> Option<MaintenanceWorld> {
        let mut progress = before.progress.clone();
        let mut has_crashed = before.has_crashed;
        let after = match action {
            MaintenanceAction::Next(connection) => {
                progress[usize::from(connection)] += 1;
                before.database.after(Connection(connection), self.next_move(before, connection)?)
            }
            MaintenanceAction::Crash => {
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
        Some(MaintenanceWorld { database, progress, has_crashed, has_gone_back, has_been_refused })
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("purge.keeps-needed", |_, state: &MaintenanceWorld| state.database.keeps_needed_records()),
            Property::always("purge.frees-consumed", Self::drains),
            Property::always("a view's rows and the remaining log give the table", |_, it: &MaintenanceWorld| {
                it.database.views_and_log_add_up()
            }),
            Property::always("positions never go back", |_, state: &MaintenanceWorld| !state.has_gone_back),
            Property::always("nothing is refused", |_, state: &MaintenanceWorld| !state.has_been_refused),
        ]
    }
}

impl Explorable for MaintenanceCase {
    fn subject(&self) -> String {
        let misstep = self.misstep.map(|it| format!(", with the misstep {it}")).unwrap_or_default();
        format!("Commit, refresh and purge: {}{misstep}", self.workload)
    }

    fn bounds(&self) -> String {
        "one purge and at most one crash".into()
    }

    fn describe(&self, before: &MaintenanceWorld, action: &MaintenanceAction) -> String {
        let (connection, next) = match *action {
            MaintenanceAction::Next(it) => (Connection(it), self.next_move(before, it)),
            MaintenanceAction::Crash => (Connection::default(), None),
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
