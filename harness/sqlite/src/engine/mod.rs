//! The server: the durable [`DurableState`], and all the volatile state that a crash loses.

mod control;
mod jobs;
mod mutants;
mod statement;

use std::collections::BTreeMap;

use mvcheck_sql::meaning::{EmptySum, NullInList, Padding, Rounding};
use mvcheck_sql::{
    Capability, Connection, Control, Dialect, Engine, EngineError, ErrorKind, FullProfile, Isolation, Job, Outcome,
    Point, Profile, SchemaStage, Seconds, Sql, SqlError, Uncertainty,
};
use strum::VariantArray;

use self::jobs::JobRun;
use self::mutants::CachedResult;
use self::statement::RemainingWork;
use crate::admin::gc::GcJob;
use crate::database::DurableState;
use crate::failpoint::Failpoints;
use crate::mutant::Planted;
use crate::session::ConnectionState;
use crate::store::Stamp;
use crate::transaction::Mark;
use crate::{Mutant, Recording};

/// Materialized views on in-memory SQLite, on a simulated clock.
pub struct SqliteEngine {
    profile: FullProfile,
    db: DurableState,
    sessions: BTreeMap<Connection, ConnectionState>,
    /// The statements that are blocked, or have stopped at a point.
    pending: BTreeMap<Connection, RemainingWork>,
    /// The scheduled jobs that have stopped at a point, by the id of their view or log.
    running: BTreeMap<Stamp, JobRun>,
    /// The connection whose uncommitted writes the store holds.
    holder: Option<Connection>,
    failpoints: Failpoints,
    gc: GcJob,
    /// Only a mutant fills it.
    cached: Option<CachedResult>,
}

fn unavailable(error: SqlError) -> EngineError {
    EngineError::Unavailable(format!("the embedded engine cannot go on: {error}"))
}

impl SqliteEngine {
    /// An empty engine in the default dialect, with this fault planted in it.
    pub fn new(mutants: impl IntoIterator<Item = Mutant>) -> Result<Self, EngineError> {
        let lacking = [Capability::ChangeFeed, Capability::ConcurrentRefresh];
        let profile = Profile {
            name: "sqlite".into(),
            version: rusqlite::version().into(),
            dialect: Dialect::default(),
            isolation: Isolation::ReadCommitted,
            capabilities: Capability::VARIANTS
                .iter()
                .copied()
                .filter(|capability| !lacking.contains(capability))
                .collect(),
        };
        let profile = FullProfile::simulated(None, &profile);
        let db = DurableState::open(&profile, Planted::new(mutants)).map_err(unavailable)?;
        let gc = GcJob::start(db.gc_context(), SchemaStage::User);
        Ok(Self {
            profile,
            db,
            sessions: Default::default(),
            pending: Default::default(),
            running: Default::default(),
            holder: Default::default(),
            failpoints: Default::default(),
            gc,
            cached: None,
        })
    }

    /// With this profile's dialect, kinds of view and meaning, except where the engine has only the standard one.
    pub fn with_profile(self, profile: &FullProfile) -> Self {
        let profile = FullProfile::simulated(Some(profile), self.profile()).edited(|parts| {
            let meaning = &mut parts.meaning;
            meaning.sum_of_no_rows = EmptySum::Null;
            meaning.null_in_list = NullInList::Unknown;
            meaning.cast_to_decimal = Rounding::Rounds;
            if meaning.char_padding == Padding::Kept {
                meaning.char_padding = Padding::Trimmed;
            }
        });
        Self { profile, ..self }
    }

    /// Keeps every SQLite statement that runs from now on. Only a new engine's recording can be replayed.
    pub fn start_recording(&mut self) -> Result<(), EngineError> {
        self.db.store.start_recording().map_err(unavailable)
    }

    pub fn take_recording(&mut self) -> Option<Recording> {
        self.db.store.take_recording()
    }

    /// Takes the holder's writes out of the store again, before anything but its next write can see them.
    fn let_go(&mut self) -> Result<(), EngineError> {
        let session = self.holder.take().and_then(|holder| self.sessions.get_mut(&holder));
        if let Some(transaction) = session.and_then(|session| session.transaction.as_mut()) {
            transaction.writes.held = Mark::default();
        }
        self.db.store.let_go().map_err(unavailable)
    }

    fn restart(&mut self, stage: SchemaStage) {
        self.sessions = Default::default();
        self.pending = Default::default();
        self.running = Default::default();
        self.failpoints = Default::default();
        self.cached = None;
        self.gc = GcJob::start(self.db.gc_context(), stage);
        self.db.dependencies.replay(&self.db.catalog, self.db.planted);
    }
}

impl Engine for SqliteEngine {
    fn profile(&self) -> &Profile {
        self.profile.summary()
    }

    fn full_profile(&self) -> Option<&FullProfile> {
        Some(&self.profile)
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.let_go()?;
        self.db.reset(&self.profile.in_dialect(dialect)).map_err(unavailable)?;
        self.restart(SchemaStage::User);
        Ok(())
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        let outcome = self.submit(connection, sql, None)?;
        if self.pending.remove(&connection).is_some() {
            let error = SqlError::new(ErrorKind::Conflict, "another transaction has written the table").with_code(1205);
            return Ok(self.finish(connection, Outcome::Failed(error)));
        }
        Ok(outcome)
    }

    fn submit(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Result<Outcome, EngineError> {
        if self.pending.contains_key(&connection) {
            return Err(EngineError::Unsupported(format!("a second statement while {connection} waits")));
        }
        if self.holder != Some(connection) || sql.statement.written_table().is_none() {
            self.let_go()?;
        }
        Ok(self.start(connection, sql, until))
    }

    fn poll(&mut self, connection: Connection, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.let_go()?;
        Ok(match self.pending.remove(&connection) {
            Some(pending) => self.resume(connection, pending, until),
            // A restart or a disconnect took the statement away, and its reply with it.
            None => Outcome::Unknown(Uncertainty::LostReply),
        })
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.let_go()?;
        match control {
            Control::Advance(_) | Control::Changes(_) => Err(EngineError::Unsupported(control.to_string())),
            _ => Ok(self.run_control(connection, control).unwrap_or_else(Outcome::Failed)),
        }
    }

    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        self.scheduled_jobs().map_err(unavailable)
    }
}
