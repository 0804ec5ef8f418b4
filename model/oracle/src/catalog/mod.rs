//! Follows every view through a scenario, with or without the model: whether it exists, whether it should equal its
//! query just now, and how it has been checked.
//!
//! It goes by tokens, since the views that most need following are those that the model cannot read.

mod definition;
mod kept;
mod names;

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::Maintenance;
use mvcheck_sql::profile::{Construct, StaleWhen};
use mvcheck_sql::{
    Action, Connection, Control, Effect, ErrorKind, FullProfile, Meaning, Name, Outcome, Speller, Sql, SqlError, Step,
};

pub use definition::ListedView;
use definition::WrittenDefinition;
use names::{Binding, Names};

const AMBIGUOUS: &str = "another view has the same name, in another schema or in another case";
pub const UNKNOWN_KIND: &str = "it is made in the engine's own SQL, and mvcheck cannot tell what it should hold";
const NOT_SEEN: &str = "it is refreshed, and mvcheck did not see it being created under this name";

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
    /// The reads of it, and how many of those were compared with nothing.
    pub reads: u64,
    pub unjudged_reads: u64,
    /// It has had no check since the model stopped following the scenario.
    pub is_left_behind: bool,
    /// Why the last result that came from it was not judged.
    pub unjudged: Option<String>,
    /// Why it once differed from its query without that being a finding.
    pub doubt: Option<String>,
    /// Why mvcheck could not follow it to the end.
    pub unfollowed: Option<&'static str>,
    /// Why nothing says when it should equal its query.
    pub unknown_kind: Option<&'static str>,
    /// Why it need no longer equal its query.
    pub(crate) setback: Option<String>,
    /// Only the engine's catalog has told of it.
    is_listed: bool,
    definition: WrittenDefinition,
    /// Who refreshed it, and [`ViewCatalog::changes`] at that moment.
    refreshed: Option<(Connection, u64)>,
}

impl TrackedView {
    pub(crate) fn is_real_time(&self) -> bool {
        self.definition.is_real_time
    }

    pub fn is_projection(&self) -> bool {
        self.definition.maintenance == Some(Maintenance::Projection)
    }

    fn new(name: &Name, definition: WrittenDefinition) -> Self {
        Self {
            name: name.clone(),
            refusal: None,
            checks: 0,
            nonempty_checks: 0,
            is_judged: false,
            reads: 0,
            unjudged_reads: 0,
            is_left_behind: false,
            unjudged: None,
            doubt: None,
            unfollowed: None,
            unknown_kind: None,
            setback: None,
            is_listed: false,
            definition,
            refreshed: None,
        }
    }
}

/// A view that is worth reading now.
#[derive(Clone, Debug)]
pub struct DueRead {
    /// Among the tracked views.
    pub index: usize,
    pub sql: Sql,
    /// Otherwise only the model can tell what it should hold.
    pub is_fresh: bool,
}

#[derive(Clone)]
pub(crate) struct ViewCatalog {
    meaning: Meaning,
    speller: Speller,
    /// The engine takes a view for stale after any change to its tables.
    notices_changes: bool,
    /// A write that fails leaves nothing behind.
    has_atomic_writes: bool,
    pub views: Vec<TrackedView>,
    names: Names,
    /// The names that stand for more than one view, which are not followed.
    ambiguous: BTreeSet<Name>,
    /// Those that have had reason to change, or to go wrong, since they were last taken from here.
    due: BTreeSet<usize>,
    /// The last statement must have changed no view, so even stale ones are worth reading.
    follows_housekeeping: bool,
    /// Counts the steps that may have changed what some query gives.
    pub changes: u64,
    sent: BTreeMap<Connection, Sql>,
    /// A trigger, or another connection, may change what a connection sees at its own COMMIT.
    pub may_change_at_commit: bool,
}

impl ViewCatalog {
    pub fn new(profile: &FullProfile) -> Self {
        Self {
            meaning: profile.meaning,
            speller: Speller::new(profile, profile.dialect),
            notices_changes: profile.stale_when() == StaleWhen::Changed,
            has_atomic_writes: !profile.lacks(Construct::Transaction),
            views: Vec::new(),
            names: Names::default(),
            ambiguous: BTreeSet::new(),
            due: BTreeSet::new(),
            follows_housekeeping: false,
            changes: 0,
            sent: BTreeMap::new(),
            may_change_at_commit: false,
        }
    }

    /// Takes in the catalog's list. The views that statements were seen to create are not on it.
    pub fn follow_catalog(&mut self, listed: &[ListedView]) {
        let connection = Connection::default();
        let is_gone =
            |(name, view): &(&Name, &TrackedView)| view.is_listed && listed.iter().all(|it| it.name != **name);
        for name in Vec::from_iter(self.live().filter(is_gone).map(|(name, _)| name.clone())) {
            self.bind(connection, &name, None);
        }
        for view in listed {
            let index = match self.names.get(&view.name) {
                Some(binding) if self.views[binding.index].is_listed => binding.index,
                Some(_) => continue,
                None if self.ambiguous.contains(&view.name) => continue,
                None => {
                    self.views.push(TrackedView {
                        is_listed: true,
                        ..TrackedView::new(&view.name, WrittenDefinition::default())
                    });
                    self.views.len() - 1
                }
            };
            self.views[index].definition = WrittenDefinition::of_listed(view, self.meaning.dialect);
            self.views[index].unknown_kind = view.maintenance.is_none().then_some(UNKNOWN_KIND);
            let qualified_name = view.qualified_name.clone();
            self.bind_new(connection, &view.name, Binding { index, qualified_name, is_query_outdated: false });
        }
    }

    /// The model follows no further, so what it has checked so far vouches for no view.
    pub fn leave_behind(&mut self) {
        for index in Vec::from_iter(self.names.iter().map(|(_, binding)| binding.index)) {
            self.views[index].is_left_behind = true;
        }
    }

    /// Returns the effect of the statement that this step brings to an end, if there is one.
    pub fn observe(&mut self, step: &Step, outcome: &Outcome) -> Option<Effect> {
        let connection = step.connection;
        self.may_change_at_commit |= connection != Connection::default();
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
            (Action::Keep(view), _) => return Some(self.keep(connection, view)),
            (Action::Adopt { definition, .. }, _) => return Some(self.statement(connection, definition, outcome)),
            (action, _) => return Some(self.statement(connection, action.sql()?, outcome)),
        }
        None
    }

    fn control(&mut self, connection: Connection, control: &Control) {
        match control {
            Control::Restart(_) | Control::Crash(_) => {
                self.sent.clear();
                self.names.roll_back_all();
                self.tables_may_have_changed();
            }
            Control::Disconnect | Control::Login(_) => {
                self.sent.remove(&connection);
                self.names.roll_back(connection);
                self.changes += 1;
            }
            Control::LogMetadata | Control::Changes(_) => {}
            _ => self.changes += 1,
        }
    }

    fn statement(&mut self, connection: Connection, sql: &Sql, outcome: &Outcome) -> Effect {
        let effect = self.effect_of(sql);
        self.follow_setbacks(&effect, outcome);
        if effect != Effect::Query {
            self.follows_housekeeping = effect == Effect::Housekeeping;
        }
        self.follow_transaction(connection, &effect, outcome);
        match (&effect, outcome) {
            (Effect::Write | Effect::Rollback | Effect::RollbackTo(_) | Effect::Unknown, _) => {
                self.tables_may_have_changed()
            }
            (Effect::CreateView { name, if_not_exists: true }, _) if self.names.get(name).is_some() => {}
            (Effect::CreateView { name, .. }, _) => self.create(connection, name, sql, outcome),
            (_, Outcome::Done(_)) if let kept @ [_, ..] = &self.refreshed_by(sql)[..] => {
                self.tables_may_have_changed();
                let refreshed = Some((connection, self.changes));
                kept.iter().for_each(|name| self.view_mut(name).into_iter().for_each(|it| it.refreshed = refreshed));
            }
            (_, Outcome::Done(_)) => self.apply(connection, &effect),
            (_, Outcome::Unknown(_)) => self.changes += 1,
            _ => {}
        }
        effect
    }

    fn follow_transaction(&mut self, connection: Connection, effect: &Effect, outcome: &Outcome) {
        match (effect, outcome) {
            (Effect::Commit, Outcome::Done(_)) => self.commit(connection),
            (Effect::Commit | Effect::Rollback, _) => {
                self.names.roll_back(connection);
                self.tables_may_have_changed();
            }
            (Effect::Savepoint(name), Outcome::Done(_)) => self.names.savepoint(connection, name, self.meaning),
            (Effect::Release(name), Outcome::Done(_)) => self.names.release(connection, name),
            (Effect::RollbackTo(name), Outcome::Done(_)) => self.names.roll_back_to(connection, name),
            (Effect::Query | Effect::Write, Outcome::Done(_)) => {}
            (_, Outcome::Failed(error)) if self.meaning.error_aborts_transaction && !error.is_limit() => {
                self.names.abort(connection)
            }
            // It may have committed the transaction.
            _ if self.meaning.commits_implicitly && self.is_in_transaction(connection) => self.changes += 1,
            _ => {}
        }
    }

    /// A view that was fresh inside the transaction stays so.
    fn commit(&mut self, connection: Connection) {
        let fresh = Some((connection, self.changes));
        let is_kept = self.names.commit(connection);
        self.tables_may_have_changed();
        if is_kept && !self.may_change_at_commit {
            for view in self.views.iter_mut().filter(|view| view.refreshed == fresh) {
                view.refreshed = Some((connection, self.changes));
            }
        }
    }

    fn apply(&mut self, connection: Connection, effect: &Effect) {
        match effect {
            Effect::Begin => self.names.begin(connection),
            Effect::Housekeeping => self.due.extend(self.names.iter().map(|(_, it)| it.index)),
            Effect::Refresh { name, is_whole } => self.refresh(connection, name, *is_whole),
            Effect::Rename { from, to, qualified } => {
                self.outdate(connection, self.readers(from));
                if let Some(binding) = self.bind(connection, from, None) {
                    self.bind_new(connection, to, Binding { qualified_name: qualified.clone(), ..binding });
                }
            }
            Effect::ChangeMeaning(name) => self.outdate(connection, self.readers(name)),
            Effect::Drop { names, cascades } => {
                for name in names {
                    self.drop(connection, name, *cascades);
                }
            }
            Effect::ChangeSearchPath => self.outdate(connection, self.names.iter().map(|(it, _)| it.clone()).collect()),
            _ => {}
        }
    }

    fn create(&mut self, connection: Connection, name: &Name, sql: &Sql, outcome: &Outcome) {
        let mut view = TrackedView::new(name, WrittenDefinition::of(sql, self.meaning).unwrap_or_default());
        view.unknown_kind = self.speller.is_of_unknown_kind(sql).then_some(UNKNOWN_KIND);
        match outcome {
            Outcome::Failed(error) if error.kind == ErrorKind::AlreadyExists && self.names.get(name).is_some() => {
                return;
            }
            Outcome::Failed(error) => view.refusal = Some(error.clone()),
            Outcome::Done(_) if !view.definition.starts_empty => view.refreshed = Some((connection, self.changes)),
            _ => {}
        }
        let index = self.views.len();
        let qualified_name = view.definition.qualified_name.clone();
        self.views.push(view);
        if self.views[index].refusal.is_none() {
            self.bind_new(connection, name, Binding { index, qualified_name, is_query_outdated: false });
        }
    }

    fn refresh(&mut self, connection: Connection, name: &Name, is_whole: bool) {
        for outer in self.readers(name) {
            self.view_mut(&outer).expect("a reader is bound").refreshed = None;
        }
        if let Some(&Binding { index, .. }) = self.names.get(name) {
            let is_whole = is_whole && self.views[index].definition.maintenance != Some(Maintenance::InsertOnly);
            self.views[index].refreshed = is_whole.then_some((connection, self.changes));
            self.due.insert(index);
        } else if !self.views.iter().any(|view| view.unfollowed.is_some() && view.name == *name) {
            self.views.push(TrackedView {
                unfollowed: Some(NOT_SEEN),
                ..TrackedView::new(name, WrittenDefinition::default())
            });
        }
    }

    fn drop(&mut self, connection: Connection, name: &Name, cascades: bool) {
        self.bind(connection, name, None);
        self.outdate(connection, self.readers(name));
        while let Some(reader) = self.readers(name).pop().filter(|_| cascades) {
            self.drop(connection, &reader, true);
        }
    }

    /// Where DDL commits, no rollback undoes it.
    fn bind(&mut self, connection: Connection, name: &Name, binding: Option<Binding>) -> Option<Binding> {
        if self.meaning.commits_implicitly {
            self.names.commit(connection);
        }
        self.names.set(connection, name, binding)
    }

    /// The same spelling replaces a view. Another spelling of the name is a second view beside it.
    fn bind_new(&mut self, connection: Connection, name: &Name, binding: Binding) {
        if let Some(other) = self.names.get(name).filter(|it| it.qualified_name != binding.qualified_name) {
            self.views[other.index].unfollowed = Some(AMBIGUOUS);
            self.ambiguous.insert(name.clone());
        }
        if self.ambiguous.contains(name) {
            self.views[binding.index].unfollowed = Some(AMBIGUOUS);
            self.bind(connection, name, None);
        } else {
            self.due.insert(binding.index);
            self.bind(connection, name, Some(binding));
        }
    }

    fn readers(&self, source: &Name) -> Vec<Name> {
        let readers = self.live().filter(|(_, view)| view.definition.words.contains(source));
        readers.map(|(name, _)| name.clone()).collect()
    }

    fn outdate(&mut self, connection: Connection, views: Vec<Name>) {
        for name in views {
            let outdated = self.names.get(&name).map(|it| Binding { is_query_outdated: true, ..it.clone() });
            self.bind(connection, &name, outdated);
        }
    }

    pub fn tables_may_have_changed(&mut self) {
        self.changes += 1;
        self.due.extend(self.names.iter().map(|(_, it)| it.index));
    }

    pub fn is_in_transaction(&self, connection: Connection) -> bool {
        self.names.is_in_transaction(connection)
    }

    /// Whether the view should equal its query if this connection reads it now.
    pub fn is_fresh(&self, view: &TrackedView, reader: Connection) -> bool {
        let WrittenDefinition { is_real_time, refreshes_on_commit, .. } = view.definition;
        let follows_writes = match view.definition.maintenance {
            _ if view.definition.kept.is_some() => refreshes_on_commit && !self.is_in_transaction(reader),
            Some(Maintenance::Projection) => true,
            Some(Maintenance::EveryWrite) if self.meaning.default_maintenance == Maintenance::EveryWrite => true,
            Some(Maintenance::Windowed) => false,
            Some(Maintenance::OnRead) => self.notices_changes,
            _ => is_real_time || (refreshes_on_commit && !self.is_in_transaction(reader)),
        };
        view.unknown_kind.is_none() && (follows_writes || view.refreshed == Some((reader, self.changes)))
    }

    /// Whether some statement is still running, and may take effect between any two steps.
    pub fn has_waiting(&self) -> bool {
        !self.sent.is_empty()
    }

    /// The views that are worth reading now, on this connection.
    pub fn take_due(&mut self, reader: Connection, has_model: bool) -> Vec<DueRead> {
        let due = std::mem::take(&mut self.due);
        let reads_stale = has_model && self.follows_housekeeping;
        let read = |(name, &Binding { index, .. })| {
            let is_fresh = self.is_fresh(&self.views[index], reader);
            // Such a view need not equal its query, and yet the model knows its rows.
            let is_modelled =
                has_model && self.views[index].definition.maintenance.is_some_and(|it| !it.is_on_demand());
            let is_due = self.views[index].unknown_kind.is_none() && (is_fresh || reads_stale || is_modelled);
            let sql = is_due.then(|| self.read_of(name))??;
            Some(DueRead { index, sql, is_fresh })
        };
        self.names.iter().filter(|(_, it)| due.contains(&it.index)).filter_map(read).collect()
    }

    /// The query that reads the view whole. For a projection, that is its own.
    pub fn read_of(&self, name: &Name) -> Option<Sql> {
        if let Some(kept) = &self.get(name)?.definition.kept {
            return Some(Sql::opaque(kept.read_text(self.meaning.dialect)));
        } else if self.get(name)?.definition.maintenance == Some(Maintenance::Projection) {
            return self.query_of(name);
        }
        let text = format!("SELECT * FROM {}", self.names.get(name)?.qualified_name);
        Some(Sql::from_text(&text, self.meaning.dialect).portable())
    }

    /// The view's query, if its text still means what the view does.
    pub fn query_of(&self, name: &Name) -> Option<Sql> {
        let binding = self.names.get(name).filter(|it| !it.is_query_outdated)?;
        let definition = &self.views[binding.index].definition;
        if let Some(kept) = &definition.kept {
            return Some(Sql::opaque(&kept.query));
        }
        let query = Sql::from_text(definition.query.as_ref()?, self.meaning.dialect);
        Some(if definition.is_verbatim { self.speller.as_meant(&query) } else { query.portable() })
    }

    pub fn is_any_transaction_open(&self) -> bool {
        self.names.has_transactions()
    }

    pub fn live(&self) -> impl Iterator<Item = (&Name, &TrackedView)> {
        self.names.iter().map(|(name, binding)| (name, &self.views[binding.index]))
    }

    pub fn get(&self, name: &Name) -> Option<&TrackedView> {
        self.names.get(name).map(|binding| &self.views[binding.index])
    }

    pub fn view_mut(&mut self, name: &Name) -> Option<&mut TrackedView> {
        self.names.get(name).map(|binding| &mut self.views[binding.index])
    }
}
