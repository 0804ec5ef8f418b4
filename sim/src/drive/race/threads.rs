//! The runtime for a server. Each connection has a thread in the transport, and one loop here launches their statements
//! and collects the replies, so every event has a place in one order.
//!
//! In a build without madsim it runs simulated engines too, on a clock of its own.

use std::time::{Duration, Instant};

use mvcheck_sql::race::Micros;
use mvcheck_sql::{Action, Connection, Control, EngineError, Outcome, Point, Sql, Step, Uncertainty};

use super::client::RaceClient;
use super::recorder::Recorder;
use super::{Link, RacePlan};
use crate::choices::Choices;
use crate::database::Wait;

/// When no client can move, the loop sleeps for a quarter of the time since one did, within these limits.
const IDLE_MIN: Micros = 100;
const IDLE_MAX: Micros = 2_000;
/// When nothing has moved for this long, one statement is given its whole deadline.
const STALL: Micros = 20_000_000;
/// The longest that a simulated engine is left at a failpoint, or behind a lock, before it is asked again.
const HOLD_MICROSECONDS_MAX: usize = 20_000;

struct Lane {
    client: RaceClient,
    stage: LaneStage,
    /// It does nothing before this.
    due: Micros,
}

enum LaneStage {
    Pausing(Sql),
    /// `stopped_at` is the failpoint that it was last sent to.
    Running {
        sql: Sql,
        invoked: Micros,
        stopped_at: Option<Point>,
    },
    Finished,
}

struct Threads<'a, 'engine> {
    link: &'a mut Link<'engine>,
    recorder: Recorder,
    choices: Choices,
    start: Instant,
    now: Micros,
    sent: usize,
}

pub(super) fn run(link: &mut Link, plan: RacePlan) -> Result<Recorder, EngineError> {
    let RacePlan { clients, crash_after, choices } = plan;
    let mut threads = Threads { link, recorder: Recorder::default(), choices, start: Instant::now(), now: 0, sent: 0 };
    let mut lanes =
        Vec::from_iter(clients.into_iter().map(|client| Lane { client, stage: LaneStage::Finished, due: 0 }));
    lanes.iter_mut().for_each(|lane| threads.prepare(lane, false));
    let mut moved_at = 0;
    while lanes.iter().any(Lane::is_active) && crash_after.is_none_or(|count| threads.sent < count) {
        let is_stalled =
            threads.now - moved_at > STALL && !lanes.iter().any(|it| matches!(it.stage, LaneStage::Pausing(_)));
        let mut must_end = is_stalled || lanes.iter().filter(|it| it.is_active()).count() == 1;
        let are_all_through = lanes.iter().all(Lane::is_through);
        let mut has_moved = false;
        for lane in lanes.iter_mut().filter(|it| it.is_active()) {
            has_moved |= threads.advance(lane, are_all_through, std::mem::take(&mut must_end))?;
            if threads.recorder.has_fatal() {
                return Ok(threads.recorder);
            }
        }
        if has_moved {
            moved_at = threads.now;
        }
        threads.pass_time(&lanes, (!has_moved).then_some(threads.now - moved_at));
    }
    if crash_after.is_some() {
        threads.crash(lanes)?;
    }
    Ok(threads.recorder)
}

impl Lane {
    fn is_active(&self) -> bool {
        !matches!(self.stage, LaneStage::Finished)
    }

    /// Whether no other client need go on for its sake.
    fn is_through(&self) -> bool {
        !self.is_active() || self.client.is_repeating()
    }
}

impl Threads<'_, '_> {
    fn pass_time(&mut self, lanes: &[Lane], idle_for: Option<Micros>) {
        if self.link.is_simulated() {
            self.now = lanes.iter().filter(|it| it.is_active()).map(|it| it.due).min().unwrap_or(0).max(self.now);
            return;
        }
        if let Some(time) = idle_for {
            std::thread::sleep(Duration::from_micros((time / 4).clamp(IDLE_MIN, IDLE_MAX)));
        }
        self.now = self.start.elapsed().as_micros() as Micros;
    }

    fn prepare(&mut self, lane: &mut Lane, are_all_through: bool) {
        lane.stage = match lane.client.next(are_all_through) {
            Some((pause, sql)) => {
                lane.due = self.now + pause.as_micros() as Micros;
                LaneStage::Pausing(sql)
            }
            None => LaneStage::Finished,
        };
    }

    /// Returns whether a statement has begun or ended.
    fn advance(&mut self, lane: &mut Lane, are_all_through: bool, must_end: bool) -> Result<bool, EngineError> {
        if self.now < lane.due {
            return Ok(false);
        }
        let connection = lane.client.connection;
        let is_new = matches!(lane.stage, LaneStage::Pausing(_));
        let (sql, invoked, until, outcome) = match std::mem::replace(&mut lane.stage, LaneStage::Finished) {
            LaneStage::Pausing(sql) => {
                self.sent += 1;
                let until = self.failpoint(lane, &sql, None);
                let invoked = self.recorder.tick(self.now);
                let outcome = self.link.take(Step::new(connection, Action::Send { sql: sql.clone(), until }))?;
                (sql, invoked, until, outcome)
            }
            LaneStage::Running { sql, invoked, .. } if must_end => (sql, invoked, None, self.wait_for(connection)?),
            LaneStage::Running { sql, invoked, stopped_at } => {
                let until = stopped_at.and_then(|_| self.failpoint(lane, &sql, stopped_at));
                (sql, invoked, until, self.link.take(Step::new(connection, Action::Await { until }))?)
            }
            LaneStage::Finished => return Ok(false),
        };
        if outcome == Outcome::Waiting {
            lane.stage = LaneStage::Running { sql, invoked, stopped_at: until };
            if self.link.is_simulated() {
                lane.due = self.now + self.choices.between(1, HOLD_MICROSECONDS_MAX) as Micros;
            }
            return Ok(is_new);
        }
        lane.client.receive(&outcome);
        let is_lost = outcome == Outcome::Unknown(Uncertainty::LostReply);
        self.recorder.record(Step::new(connection, Action::Execute(sql)), invoked, self.now, outcome);
        if is_lost {
            self.control(connection, Control::Disconnect)?;
        }
        self.prepare(lane, are_all_through);
        Ok(true)
    }

    fn failpoint(&mut self, lane: &Lane, sql: &Sql, reached: Option<Point>) -> Option<Point> {
        lane.client.pace.failpoint(sql, reached, &mut self.choices).filter(|_| self.link.is_simulated())
    }

    /// Nothing else can release it, so if it does not end, it hangs.
    fn wait_for(&mut self, connection: Connection) -> Result<Outcome, EngineError> {
        Ok(match self.link.take_waiting(Wait::ToTheEnd, Step::new(connection, Action::Await { until: None }))? {
            Outcome::Waiting => Outcome::Unknown(Uncertainty::Hung { after: 0 }),
            outcome => outcome,
        })
    }

    fn crash(&mut self, lanes: Vec<Lane>) -> Result<(), EngineError> {
        for Lane { client, stage, .. } in lanes {
            if let LaneStage::Running { sql, invoked, .. } = stage {
                let step = Step::new(client.connection, Action::Execute(sql));
                self.recorder.record(step, invoked, self.now, Outcome::Unknown(Uncertainty::LostReply));
            }
        }
        self.control(Connection::default(), Control::Crash(Default::default()))
    }

    fn control(&mut self, connection: Connection, control: Control) -> Result<(), EngineError> {
        let step = Step::new(connection, control);
        let invoked = self.recorder.tick(self.now);
        let outcome = self.link.take(step.clone())?;
        self.recorder.record(step, invoked, self.now, outcome);
        Ok(())
    }
}
