//! The task that removes the metadata of dropped logs: its defaults, its states and the rules of a tick.

use crate::value::{Row, Seconds, Value};

pub const GC_TICK_DEFAULT: Seconds = 10;
pub const GC_ROUND_DEFAULT: Seconds = 24 * 60 * 60;
pub const GC_BATCH_DEFAULT: u32 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum GcState {
    #[default]
    Prepare,
    GcMlog,
    Success,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum GcResult {
    Ok,
    Eagain,
    /// The code that a fatal injected fault records.
    Injected,
    /// The code of a row that vanished, in the variant where that is an error.
    Missing,
}

/// The one row with which a finished tick of the GC task answers, whether or not the tick went well.
///
/// The task starts in PREPARE, due one tick after [`EPOCH`](crate::system::EPOCH). Each log gets the next id and the
/// next schema version when it is created or replaced; widening keeps both. A tick does one of these:
///
/// - PREPARE passes `gc.preparing`, then answers EAGAIN if the tenant is not upgraded, or moves to GC_MLOG.
/// - GC_MLOG with no batch passes `gc.fetching` and fetches the ids above its cursor. A short batch is the last.
///   An empty one moves to SUCCESS.
/// - GC_MLOG with a batch answers EAGAIN unless the schema is loaded. Otherwise each id passes `gc.examining`,
///   an orphan also `gc.condemned`, and one that could be locked `gc.job-removed`. An id leaves the batch once
///   it is dealt with. Finishing the last batch moves to SUCCESS.
/// - SUCCESS and FAIL clean up and move to PREPARE, due one round later.
///
/// EAGAIN keeps the state, the batch and the cursor. Any other error moves to FAIL and drops the batch.
/// Except after cleanup, the next tick is due one tick after this one ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GcTick {
    /// The state after the tick.
    pub state: GcState,
    pub result: GcResult,
    /// The ids in the batch after the tick.
    pub held: u32,
}

impl GcTick {
    pub fn to_row(self) -> Row {
        vec![Value::text(self.state.to_string()), Value::text(self.result.to_string()), Value::Int(self.held.into())]
    }
}
