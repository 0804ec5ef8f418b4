//! Follows every view through a scenario, with or without the model: whether it exists, whether it should equal its
//! query just now, and how it has been checked.
//!
//! It goes by tokens, since the views that most need following are those that the model cannot read.

mod definition;
mod effect;

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::Maintenance;
use mvcheck_sql::{Action, Connection, Control, Dialect, ErrorKind, Name, Outcome, Sql, SqlError, Step};

use definition::Definition;
pub use effect::Effect;

/// One `CREATE MATERIALIZED VIEW`, and what came of it.
#[derive(Clone, Debug)]
pub struct TrackedView {
    /// As it was created.
    pub name: Name,
    pub refusal: Option<SqlError>,
    pub checks: u64,
    pub nonempty_checks: u64,
    /// Some check was against the model or a script's results, and not only against the engine's own answer.
    pub is_judged: bool,
    definition: Definition,
    /// DDL may have given the text of its query another meaning than the view has kept.
    is_query_outdated: bool,
    /// Who refreshed it, and [`Tracker::changes`] at that moment.
    refreshed: Option<(Connection, u64)>,
}

impl TrackedView {
    /// The query that reads it whole, under its present name.
    pub fn read(&self, dialect: Dialect) -> Sql {
        Sql::from_text(&format!("SELECT * FROM {}", self.definition.qualified_name), dialect)
    }

    /// The text of its query, if that still means what the view does.
    pub(crate) fn query(&self) -> Option<&str> {
        self.definition.query.as_deref().filter(|_| !self.is_query_outdated)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    dialect: Dialect,
    pub views: Vec<TrackedView>,
    /// Indexes of `views`, by the present name.
    live: BTreeMap<Name, usize>,
    /// Those that have had reason to change, or to go wrong, since they were last taken from here.
    due: BTreeSet<usize>,
    /// Counts the steps that may have changed what some query gives.
    pub changes: u64,
    sent: BTreeMap<Connection, Sql>,
    transactions: BTreeSet<Connection>,
}

impl Tracker {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    /// Returns the effect of the statement that this step brings to an end, if there is one.
    pub fn observe(&mut self, step: &Step, outcome: &Outcome) -> Option<Effect> {
        let connection = step.connection;
        match (&step.action, outcome) {
            (Action::Control(control), _) => self.control(connection, control),
            (Action::Send { sql, .. }, Outcome::Waiting) => drop(self.sent.insert(connection, sql.clone())),
            (_, Outcome::Waiting) => {}
            (Action::Await { .. }, _) => {
                let sql = self.sent.remove(&connection)?;
                let effect = self.statement(connection, &sql, outcome);
                // Other steps ran beside it, so a refresh may have missed their changes.
                self.changes += 1;
                return Some(effect);
            }
            (action, _) => return Some(self.statement(connection, action.sql()?, outcome)),
        }
        None
    }

    fn control(&mut self, connection: Connection, control: &Control) {
        match control {
            Control::Restart(_) | Control::Crash(_) => {
                self.sent.clear();
                self.transactions.clear();
                self.tables_may_have_changed();
            }
            Control::Disconnect | Control::Login(_) => {
                self.sent.remove(&connection);
                self.transactions.remove(&connection);
                self.changes += 1;
            }
            Control::LogMetadata | Control::Changes(_) => {}
            _ => self.changes += 1,
        }
    }

    fn statement(&mut self, connection: Connection, sql: &Sql, outcome: &Outcome) -> Effect {
        let effect = Effect::of(sql, self.dialect);
        if matches!(effect, Effect::Commit | Effect::Rollback) {
            self.transactions.remove(&connection);
        } else if effect != Effect::Query && self.is_in_transaction(connection) {
            // It may have committed or aborted the transaction.
            self.changes += 1;
        }
        match (&effect, outcome) {
            (Effect::Write | Effect::Commit | Effect::Rollback | Effect::Unknown, _) => self.tables_may_have_changed(),
            (Effect::CreateView { name, if_not_exists: true }, _) if self.live.contains_key(name) => {}
            (Effect::CreateView { name, .. }, _) => self.create(connection, name, sql, outcome),
            (_, Outcome::Done(_)) => self.apply(connection, &effect),
            (_, Outcome::Unknown(_)) => self.changes += 1,
            _ => {}
        }
        effect
    }

    fn apply(&mut self, connection: Connection, effect: &Effect) {
        match effect {
            Effect::Begin => drop(self.transactions.insert(connection)),
            Effect::Housekeeping => self.due.extend(self.live.values()),
            Effect::Refresh { name, is_whole } => {
                for outer in self.readers(name) {
                    self.views[outer].refreshed = None;
                }
                if let Some(&index) = self.live.get(name) {
                    self.views[index].refreshed = is_whole.then_some((connection, self.changes));
                    self.due.insert(index);
                }
            }
            Effect::Rename { from, to, qualified } => {
                self.outdate_readers(from);
                if let Some(index) = self.live.remove(from) {
                    self.views[index].definition.qualified_name.clone_from(qualified);
                    self.live.insert(to.clone(), index);
                    self.due.insert(index);
                }
            }
            Effect::Alter(name) => self.outdate_readers(name),
            Effect::Drop { names, cascades } => {
                for name in names {
                    self.drop(name, *cascades);
                }
            }
            Effect::ChangeSearchPath => {
                for view in &mut self.views {
                    view.is_query_outdated = true;
                }
            }
            _ => {}
        }
    }

    fn create(&mut self, connection: Connection, name: &Name, sql: &Sql, outcome: &Outcome) {
        let (index, definition) = (self.views.len(), Definition::of(sql, self.dialect).unwrap_or_default());
        let refusal = match outcome {
            Outcome::Failed(error) if error.kind == ErrorKind::AlreadyExists && self.live.contains_key(name) => return,
            Outcome::Failed(error) => Some(error.clone()),
            _ => None,
        };
        if refusal.is_none() {
            self.live.insert(name.clone(), index);
            self.due.insert(index);
        }
        let is_filled = matches!(outcome, Outcome::Done(_)) && !definition.starts_empty;
        self.views.push(TrackedView {
            name: name.clone(),
            refusal,
            checks: 0,
            nonempty_checks: 0,
            is_judged: false,
            definition,
            is_query_outdated: false,
            refreshed: is_filled.then_some((connection, self.changes)),
        });
    }

    fn drop(&mut self, name: &Name, cascades: bool) {
        self.live.remove(name);
        self.outdate_readers(name);
        if cascades {
            let readers = self.readers(name);
            let dropped: Vec<_> = self.live.extract_if(.., |_, index| readers.contains(index)).collect();
            for (reader, _) in dropped {
                self.drop(&reader, true);
            }
        }
    }

    fn readers(&self, name: &Name) -> Vec<usize> {
        self.live.values().copied().filter(|index| self.views[*index].definition.words.contains(name)).collect()
    }

    fn outdate_readers(&mut self, name: &Name) {
        for index in self.readers(name) {
            self.views[index].is_query_outdated = true;
        }
    }

    fn tables_may_have_changed(&mut self) {
        self.changes += 1;
        self.due.extend(self.live.values());
    }

    pub fn is_in_transaction(&self, connection: Connection) -> bool {
        self.transactions.contains(&connection)
    }

    /// Whether the view should equal its query if this connection reads it now.
    pub fn is_fresh(&self, view: &TrackedView, reader: Connection) -> bool {
        let Definition { is_real_time, refreshes_on_commit, .. } = view.definition;
        let follows_writes = is_real_time
            || self.dialect.default_maintenance() == Maintenance::EveryWrite
            || (refreshes_on_commit && !self.is_in_transaction(reader));
        follows_writes || view.refreshed == Some((reader, self.changes))
    }

    /// Whether some statement is still running, and may take effect between any two steps.
    pub fn has_waiting(&self) -> bool {
        !self.sent.is_empty()
    }

    /// The indexes of the views that are worth reading now, on this connection.
    pub fn take_due(&mut self, reader: Connection) -> Vec<usize> {
        let due = std::mem::take(&mut self.due);
        let live = self.live.values().copied();
        live.filter(|index| due.contains(index) && self.is_fresh(&self.views[*index], reader)).collect()
    }

    pub fn live(&self) -> impl Iterator<Item = (&Name, &TrackedView)> {
        self.live.iter().map(|(name, index)| (name, &self.views[*index]))
    }

    pub fn get(&self, name: &Name) -> Option<&TrackedView> {
        self.live.get(name).map(|index| &self.views[*index])
    }

    /// `is_judged` unless the comparison was with the engine's own answer.
    pub fn count_check(&mut self, name: &Name, is_nonempty: bool, is_judged: bool) {
        if let Some(view) = self.live.get(name).map(|index| &mut self.views[*index]) {
            view.checks += 1;
            view.nonempty_checks += u64::from(is_nonempty);
            view.is_judged |= is_judged;
        }
    }
}
