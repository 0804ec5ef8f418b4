//! A scenario is plain data: what happens, on which connection, in what order.

mod parse;
mod print;

pub use self::parse::parse_action;
use crate::ast::ExternalChange;
use crate::ast::Statement;
use crate::dialect::Dialect;
use crate::engine::{Connection, Control, Job, Point, Sql};
use crate::kept::KeptView;
use crate::name::Name;
use crate::profile::{Construct, Constructs};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scenario {
    /// Scripts record it as `CALL mvcheck.dialect('turso')`, before the first step.
    pub dialect: Dialect,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub connection: Connection,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Runs a statement to its end.
    Execute(Sql),
    /// `send('statement'[, 'point'])`: starts a statement and goes on to the next step while it waits.
    Send {
        sql: Sql,
        until: Option<Point>,
    },
    /// `await(['point'])`: lets the sent statement go on. If it has already ended, this gives that outcome again.
    Await {
        until: Option<Point>,
    },
    /// `lose_reply('statement')`: runs a statement, throws its reply away and closes the connection.
    /// The driver does this; the engine sees an ordinary statement and a disconnect.
    LoseReply(Sql),
    /// `queue('statement')`: the connection sends the statement in the next race.
    Queue(Sql),
    Race(Race),
    Control(Control),
    /// `set_up('statement')`: a statement of a user's schema, which the engine runs and the model does not read.
    SetUp(String),
    /// `adopt('CREATE …'[, 'why'])`: tells the model of a type, a table or a view that the set-up has made. A table's
    /// rows are read from the engine.
    Adopt {
        definition: Sql,
        /// Why the model cannot follow the table or the view, if it cannot.
        unmodelled: Option<String>,
    },
    /// From now on, the relation is checked as a view.
    Keep(Box<KeptView>),
}

/// `race([seed[, 'crash']])`: every connection sends its queued statements, in order, and waits for no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Race {
    /// It decides the clients' pauses, and on a simulated engine the whole interleaving.
    pub seed: u64,
    /// The engine is killed at some moment, which ends the race.
    pub crashes: bool,
}

impl Scenario {
    pub fn has_race(&self) -> bool {
        self.steps.iter().any(Step::is_race)
    }

    /// The same steps, with another interleaving of the last race.
    pub fn reseeded(&self, attempt: u64) -> Self {
        let mut scenario = self.clone();
        if let Some(Action::Race(race)) = scenario.steps.iter_mut().rfind(|it| it.is_race()).map(|it| &mut it.action) {
            race.seed = race.seed.wrapping_add(attempt);
        }
        scenario
    }
}

impl From<Statement> for Action {
    fn from(statement: Statement) -> Self {
        Self::Execute(statement.into())
    }
}

#[doc(hidden)]
impl From<Control> for Action {
    fn from(control: Control) -> Self {
        Self::Control(control)
    }
}

impl Action {
    pub fn sql(&self) -> Option<&Sql> {
        match self {
            Self::Execute(sql) | Self::Send { sql, .. } | Self::LoseReply(sql) | Self::Queue(sql) => Some(sql),
            _ => None,
        }
    }

    pub fn sql_mut(&mut self) -> Option<&mut Sql> {
        match self {
            Self::Execute(sql) | Self::Send { sql, .. } | Self::LoseReply(sql) | Self::Queue(sql) => Some(sql),
            _ => None,
        }
    }
}

impl Step {
    pub fn new(connection: Connection, action: impl Into<Action>) -> Self {
        Self { connection, action: action.into() }
    }

    pub fn statement(&self) -> Option<&Statement> {
        self.action.sql().map(|sql| &sql.statement)
    }

    pub fn is_race(&self) -> bool {
        matches!(self.action, Action::Race(_))
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.action, Action::Queue(_))
    }

    pub fn constructs(&self, dialect: Dialect) -> Constructs {
        use Construct as C;
        let own: &[Construct] = match &self.action {
            Action::Race(Race { crashes: true, .. }) => &[C::Overlap, C::Crash],
            Action::Send { .. } | Action::Race(_) => &[C::Overlap],
            Action::LoseReply(_) => &[C::LostReply],
            Action::Control(Control::Restart(_)) => &[C::Restart],
            Action::Control(Control::Crash(_)) => &[C::Crash],
            Action::Control(Control::Disconnect) => &[C::Rollback],
            Action::Control(Control::Fail { .. }) => &[C::InjectedError],
            Action::Control(Control::Meddle { .. }) => &[C::Meddling],
            Action::Control(Control::Outside(ExternalChange::Drop(_))) => &[C::DropExternal],
            Action::Control(Control::Configure(_)) => &[C::Setting],
            Action::Control(Control::Job { until: Some(_), .. }) => &[C::Time, C::Overlap],
            Action::Control(Control::Advance(_) | Control::Jump(_) | Control::Job { .. }) => &[C::Time],
            _ => &[],
        };
        let mut constructs = self.statement().map(|it| Construct::of(it, dialect)).unwrap_or_default();
        constructs.extend(own.iter().flat_map(|it| it.with_parents()));
        constructs
    }

    /// As [`Statement::rename`]. A statement in which no name changes keeps its text.
    pub fn rename(&mut self, rename: &mut dyn FnMut(&mut Name)) {
        match &mut self.action {
            Action::Control(
                Control::Changes(name)
                | Control::Meddle { table: name, .. }
                | Control::Job { job: Job::Refresh(name) | Job::Purge(name), .. },
            ) => rename(name),
            Action::Execute(sql) | Action::Send { sql, .. } | Action::LoseReply(sql) | Action::Queue(sql) => {
                let mut is_changed = false;
                sql.statement.rename(&mut |name| {
                    let old = name.clone();
                    rename(name);
                    is_changed |= name.as_str() != old.as_str();
                });
                if is_changed {
                    self.statement_mut();
                }
            }
            _ => {}
        }
    }

    /// The statement, for changing. Any user-written text is dropped, since it would no longer match.
    pub fn statement_mut(&mut self) -> Option<&mut Statement> {
        let sql = self.action.sql_mut().filter(|sql| sql.statement != Statement::Opaque)?;
        sql.user_text = None;
        sql.is_portable = false;
        sql.is_conditional = false;
        Some(&mut sql.statement)
    }
}
