//! An engine under its profile. Every statement reaches it through a [`Session`], goes out in the engine's own SQL, and
//! has the kind of its error filled in.
//!
//! | Module | Job |
//! |---|---|
//! | `transport` | What a server's client, an adapter or a Rust [`Engine`] must do |
//! | `session` | One connection, and the path that a statement takes |
//! | `fitting` | Takes out of the profile what this version of the engine lacks |
//! | `machine` | Stops the run when the disk is full or memory is short |
//! | `meter` | Times the calls, and stops them when the run ends |

mod fitting;
mod machine;
mod meter;
mod session;
mod transport;

use std::any::Any;
use std::collections::BTreeMap;

use mvcheck_sql::{
    Capability, Connection, Control, Dialect, Engine, EngineError, FullProfile, Job, Outcome, Seconds, Speller,
};

use self::machine::Machine;
pub use self::machine::Shortage;
pub use self::meter::Meter;
pub use self::session::Session;
use self::session::{SessionState, Shared};
pub use self::transport::{Transport, Wait};

pub struct Database {
    shared: Shared,
    sessions: BTreeMap<Connection, SessionState>,
    baseline: Option<Box<Database>>,
}

impl Database {
    /// Under the profile that the engine carries, or else its dialect's.
    pub fn of(engine: impl Engine + Send + 'static) -> Self {
        let profile = FullProfile::resolve(None, engine.full_profile(), engine.profile());
        Self::under(profile, engine)
    }

    /// The profile has been [resolved](FullProfile::resolve) for this transport.
    pub fn under(profile: FullProfile, transport: impl Transport) -> Self {
        let shared = Shared {
            transport: Box::new(transport),
            speller: Speller::new(&profile, profile.dialect),
            machine: Machine::under(&profile),
            meter: Meter::default(),
            profile,
        };
        Self { shared, sessions: BTreeMap::new(), baseline: None }
    }

    /// Every step that is judged is then taken on the baseline too, and what both get wrong alike is no failure.
    pub fn with_baseline(self, baseline: Self) -> Result<Self, EngineError> {
        let own = self.profile().summary();
        let theirs = baseline.profile().summary();
        if own.dialect != theirs.dialect || own.has(Capability::Simulated) != theirs.has(Capability::Simulated) {
            let why = format!("{} cannot be the baseline of {}: name another build of that", theirs.name, own.name);
            return Err(EngineError::Unavailable(why));
        }
        Ok(Self { baseline: Some(baseline.into()), ..self })
    }

    /// Says that it is the baseline which is unavailable.
    pub fn baseline_error(error: EngineError) -> EngineError {
        match error {
            EngineError::Unavailable(why) => EngineError::Unavailable(format!("the baseline: {why}")),
            other => other,
        }
    }

    pub fn baseline(&mut self) -> Option<&mut Self> {
        self.baseline.as_deref_mut()
    }

    /// Without what this version of the engine turns out to lack. It fails if the profile cannot work here.
    pub fn fitted(mut self) -> Result<Self, EngineError> {
        if self.profile().is_spelt() {
            fitting::leave_out_unmet(&mut self.shared)?;
            fitting::try_spellings(&mut self.shared)?;
        }
        Ok(self)
    }

    pub fn profile(&self) -> &FullProfile {
        &self.shared.profile
    }

    pub fn meter(&mut self) -> &mut Meter {
        &mut self.shared.meter
    }

    /// The transport, if it is of this type.
    pub fn transport<T: Transport>(&mut self) -> Option<&mut T> {
        (&mut *self.shared.transport as &mut dyn Any).downcast_mut()
    }

    /// Begins a scenario, in an empty database.
    pub fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.sessions.clear();
        self.shared.reset(dialect)
    }

    /// The connection is opened at its first statement, and again after anything has closed it.
    pub fn session(&mut self, connection: Connection) -> Session<'_> {
        Session::new(&mut self.shared, connection, self.sessions.entry(connection).or_default())
    }

    pub fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.sessions.retain(|other, _| !control.closes(connection, *other));
        let Shared { transport, speller, machine, meter, profile } = &mut self.shared;
        speller.record_control(connection, control);
        machine.check(meter.time(|| transport.control(connection, control))?, profile)
    }

    /// A simulated engine's background jobs, each with the moment at which it is next due.
    pub fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        self.shared.meter.time(|| self.shared.transport.jobs())
    }
}
