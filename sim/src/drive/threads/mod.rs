//! The `threads` driver: writers, refreshers, readers, a purger and DDL run freely, each on its own connection.
//!
//! One loop launches their statements and collects the replies, so every event has a place in one order. It notes a call
//! before it is sent and a reply after it has come, and so never claims more about real time than is true.

mod client;
mod workload;

use std::time::{Duration, Instant};

use crate::database::{Database, Wait};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::history::{Call, Ending, LoadHistory, Micros, Operation, RelationShape, Side};
use mvcheck_sql::{Capability, Connection, Control, EngineError, ErrorKind, Outcome, Uncertainty, Value};

use self::client::{ClientRole, LoadClient, Task};
use self::workload::Workload;
use crate::choices::Choices;

const WRITERS: usize = 4;
/// The standard's SQLSTATE.
const SERIALIZATION_FAILURE: &str = "40001";
/// How long the loop sleeps when no client can move.
const IDLE: Duration = Duration::from_micros(100);
/// How often a final call is tried, since what the load left behind may hold a lock for a moment.
const FINAL_TRIES: u32 = 5;

/// One empty database, a load, and a last look at everything.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub seed: u64,
    /// The load stops at whichever of these two comes first.
    pub length: Duration,
    pub operations_max: usize,
    /// How long a statement may run before the others are held back, to see whether it hangs.
    pub deadline: Duration,
}

/// What was recorded before an engine error is kept.
pub fn run_threads(engine: &mut Database, round: Round) -> (LoadHistory, Option<EngineError>) {
    let mut choices = Choices::from_seed(round.seed);
    let workload = Workload::new(engine.profile().clone(), &mut choices);
    let history = LoadHistory { begin: workload.begin_text(), ..LoadHistory::default() };
    let mut driver =
        Threads { engine, round, choices, workload, history, start: Instant::now(), now: 0, is_over: false };
    let stopped = driver.run().err();
    driver.history.is_cut_short = stopped.is_some() || driver.is_over;
    (driver.history, stopped)
}

struct Threads<'a> {
    engine: &'a mut Database,
    round: Round,
    choices: Choices,
    workload: Workload,
    history: LoadHistory,
    start: Instant,
    now: Micros,
    /// The engine has crashed or hung.
    is_over: bool,
}

impl Threads<'_> {
    fn run(&mut self) -> Result<(), EngineError> {
        self.engine.reset(self.workload.profile.dialect)?;
        let views = self.set_up()?;
        let mut clients = self.clients(&views);
        self.load(&mut clients)?;
        let reads = (0..2).map(Call::Read);
        let refreshes = views.iter().filter(|_| self.workload.is_refreshed()).copied().map(Call::Refresh);
        for call in Vec::from_iter(reads.chain(refreshes).chain(views.iter().copied().map(Call::Read))) {
            self.finally(call)?;
        }
        Ok(())
    }

    /// Returns the views that the engine has accepted.
    fn set_up(&mut self) -> Result<Vec<usize>, EngineError> {
        for side in [Side::Left, Side::Right] {
            let (table, statements) = self.workload.table(side);
            self.history.relations.push(table);
            for sql in statements {
                if let Err(why) = self.engine.session(Connection::default()).execute(&sql)?.reply() {
                    let text = sql.text(self.workload.profile.dialect);
                    return Err(EngineError::Unavailable(format!("`{text}` failed: {why}")));
                }
            }
        }
        // The join shows each side's counters only once the other side has one.
        self.history.writers = vec![0; WRITERS];
        for writer in 0..WRITERS {
            let task = Task::commit(writer, 1, &self.workload, &mut self.choices);
            if !self.alone(task)? {
                return Err(EngineError::Unsupported("a first transaction with nothing else running".into()));
            }
        }
        let mut views = Vec::new();
        for shape in self.workload.shapes() {
            let task = Task::create(shape, &mut self.history, &self.workload, &mut self.choices);
            views.extend(self.alone(task)?.then_some(self.history.relations.len() - 1));
        }
        Ok(views)
    }

    fn clients(&mut self, views: &[usize]) -> Vec<LoadClient> {
        let mut roles: Vec<ClientRole> = (0..WRITERS).map(|writer| ClientRole::Writer { writer, number: 1 }).collect();
        let telling = views.iter().copied().filter(|view| self.history.relations[*view].shape != RelationShape::Groups);
        roles.extend([
            ClientRole::Reader(telling.clone().collect()),
            ClientRole::Reader((0..2).chain(telling).collect()),
        ]);
        if self.workload.has_logs() {
            roles.extend([
                ClientRole::Refresher(views.into()),
                ClientRole::Refresher(views.into()),
                ClientRole::Purger,
            ]);
        } else if self.workload.is_refreshed() {
            // Of two recomputations that overlap, the one with the older snapshot may end last.
            roles.extend(views.chunks(2).map(|own| ClientRole::Refresher(own.into())));
        }
        roles.extend(self.choices.percent(50).then(|| ClientRole::Ddl(Vec::new())));
        (1..).zip(roles).map(|(id, role)| LoadClient::new(Connection(id), role)).collect()
    }

    fn load(&mut self, clients: &mut [LoadClient]) -> Result<(), EngineError> {
        let began = Instant::now();
        let Round { length, operations_max, .. } = self.round;
        let kills = if self.workload.profile.offers(Capability::Crash) { self.choices.below(3) } else { 0 };
        let mut kills_at: Vec<f64> = (0..kills).map(|_| self.choices.between(10, 80) as f64 / 100.0).collect();
        loop {
            let progress = began
                .elapsed()
                .div_duration_f64(length)
                .max(self.history.operations.len() as f64 / operations_max as f64);
            if !self.is_over && kills_at.extract_if(.., |at| *at <= progress).count() > 0 {
                self.kill(clients)?;
            }
            if self.is_over || !self.turn(clients, progress < 1.0)? {
                return Ok(());
            }
        }
    }

    /// Lets each client move once. Returns whether there is more to do.
    fn turn(&mut self, clients: &mut [LoadClient], may_start: bool) -> Result<bool, EngineError> {
        let overdue = self.tick().saturating_sub(self.round.deadline.as_micros() as Micros);
        let is_overdue =
            |client: &LoadClient| client.task.as_ref().and_then(|task| task.sent).is_some_and(|sent| sent < overdue);
        let may_start = may_start && !clients.iter().any(is_overdue);
        if !may_start && clients.iter().all(|client| client.task.is_none() || is_overdue(client)) {
            let Some(client) = clients.iter_mut().find(|client| client.task.is_some()) else { return Ok(false) };
            let outcome = match self.engine.session(client.connection).resume(Wait::ToTheEnd)? {
                Outcome::Waiting => Outcome::Unknown(Uncertainty::Hung { after: 0 }),
                outcome => outcome,
            };
            return self.receive(client, outcome).map(|()| true);
        }
        let mut has_moved = false;
        for client in clients {
            has_moved |= !self.is_over && self.advance(client, may_start)?;
        }
        if !has_moved {
            std::thread::sleep(IDLE);
        }
        Ok(true)
    }

    /// Returns whether the client has moved.
    fn advance(&mut self, client: &mut LoadClient, may_start: bool) -> Result<bool, EngineError> {
        let now = self.tick();
        if client.task.is_none() && may_start && now >= client.resumes {
            client.task = client.role.next_task(&mut self.history, &self.workload, &mut self.choices);
        }
        let outcome = match &mut client.task {
            Some(Task { sent: Some(_), .. }) => self.engine.session(client.connection).resume(Wait::NotAtAll)?,
            Some(task) if now >= client.resumes => {
                let sql = task.statements.pop_front().expect("a task ends with its last statement");
                task.sent = Some(now);
                task.invoked = task.invoked.filter(|_| !matches!(task.call, Some(Call::Commit { .. }))).or(task.sent);
                if let (Some(Call::Commit { writer, number }), true) = (task.call, task.statements.is_empty()) {
                    self.history.writers[writer] = number;
                }
                self.engine.session(client.connection).send(&sql, Wait::NotAtAll)?
            }
            _ => return Ok(false),
        };
        let has_ended = outcome != Outcome::Waiting;
        if has_ended {
            self.receive(client, outcome)?;
        }
        Ok(has_ended)
    }

    /// Takes the outcome of the client's statement in flight.
    fn receive(&mut self, client: &mut LoadClient, outcome: Outcome) -> Result<(), EngineError> {
        let Some(mut task) = client.task.take() else { return Ok(()) };
        let is_simulated = self.workload.profile.offers(Capability::Simulated);
        client.resumes =
            self.tick() + if is_simulated { 0 } else { self.choices.below(client.role.pause_max()) as u64 };
        let is_last = task.statements.is_empty();
        let ending = match outcome {
            Outcome::Done(_) if !is_last => {
                task.sent = None;
                client.task = Some(task);
                return Ok(());
            }
            Outcome::Done(reply) => Ending::Done(self.cells(task.call, &reply.rows)),
            Outcome::Failed(error) => {
                // A template, too, may have left a transaction open.
                client.task =
                    Some(Task::new(None, [Statement::Rollback.into()])).filter(|_| task.call.is_some() || !is_last);
                // These say for certain that a COMMIT had no effect. A timeout does not.
                let is_certain = matches!(error.kind, ErrorKind::Internal | ErrorKind::Constraint | ErrorKind::Data)
                    || error.code.as_deref() == Some(SERIALIZATION_FAILURE);
                let is_in_doubt = matches!(task.call, Some(Call::Commit { .. })) && is_last && !is_certain;
                if is_in_doubt {
                    Ending::Unknown
                } else {
                    Ending::Failed { kind: error.kind.to_string(), message: error.to_string() }
                }
            }
            Outcome::Unknown(Uncertainty::Crashed(output)) => Ending::Crashed(output),
            Outcome::Unknown(Uncertainty::Hung { .. }) => Ending::Hung,
            Outcome::Unknown(Uncertainty::LostReply) | Outcome::Waiting => {
                self.engine.control(client.connection, &Control::Disconnect)?;
                Ending::Unknown
            }
        };
        if task.call.is_some() {
            client.note_ending(matches!(ending, Ending::Done(_)));
        }
        if client.task.is_none() {
            client.resumes += self.choices.below(client.backoff_max()) as u64;
        }
        self.conclude(client, &task, ending);
        Ok(())
    }

    fn conclude(&mut self, client: &mut LoadClient, task: &Task, ending: Ending) {
        self.is_over |= matches!(ending, Ending::Crashed(_) | Ending::Hung);
        let is_internal = matches!(&ending, Ending::Failed { kind, .. } if kind.parse() == Ok(ErrorKind::Internal));
        let call = task.call.or((self.is_over || is_internal).then_some(Call::Rollback));
        let (Some(call), Some(invoked)) = (call, task.invoked) else { return };
        match (&mut client.role, call, &ending) {
            (_, Call::Rollback, Ending::Done(_) | Ending::Unknown) => return,
            // It never came to its COMMIT.
            (_, Call::Commit { .. }, Ending::Unknown) if !task.statements.is_empty() => return,
            (ClientRole::Writer { number, .. }, _, Ending::Done(_)) => *number += 1,
            // The commit may yet take effect, so the client goes on as a new writer of the same table.
            (ClientRole::Writer { writer, number }, _, Ending::Unknown) => {
                let count = self.history.writers.len();
                *writer = count + (count + *writer) % 2;
                *number = 0;
                self.history.writers.resize(*writer + 1, 0);
            }
            (ClientRole::Ddl(calls), Call::Create(view), Ending::Done(_)) => {
                let refresh = self.workload.is_refreshed().then_some(Call::Refresh(view));
                calls.extend([Call::Drop(view), Call::Read(view)].into_iter().chain(refresh).chain([Call::Read(view)]));
            }
            _ => {}
        }
        self.record(client.connection, invoked, call, ending);
    }

    /// The operation returns now.
    fn record(&mut self, Connection(connection): Connection, invoked: Micros, call: Call, ending: Ending) {
        let returned = self.tick();
        self.history.operations.push(Operation { connection, invoked, returned, call, ending, is_final: false });
    }

    fn kill(&mut self, clients: &mut [LoadClient]) -> Result<(), EngineError> {
        let invoked = self.tick();
        let ending = match self.engine.control(Connection::default(), &Control::Crash(Default::default()))? {
            Outcome::Unknown(Uncertainty::Crashed(output)) => Ending::Crashed(output),
            _ => Ending::Done(Vec::new()),
        };
        for client in clients {
            if let Some(task) = client.task.take() {
                self.conclude(client, &task, Ending::Unknown);
            }
        }
        self.is_over |= !matches!(ending, Ending::Done(_));
        self.record(Connection::default(), invoked, Call::Kill, ending);
        Ok(())
    }

    /// Runs a task with nothing else running. Returns whether it succeeded.
    fn alone(&mut self, task: Task) -> Result<bool, EngineError> {
        let recorded = self.history.operations.len();
        let mut clients = [LoadClient::new(Connection::default(), ClientRole::Reader(Vec::new()))];
        clients[0].task = Some(task);
        while !self.is_over && self.turn(&mut clients, false)? {}
        Ok(self.history.operations.get(recorded).is_some_and(Operation::is_done))
    }

    fn finally(&mut self, call: Call) -> Result<(), EngineError> {
        for attempt in 1..=FINAL_TRIES {
            if self.is_over {
                break;
            }
            let task = Task::of(call, &self.history, &self.workload, &mut self.choices);
            let is_done = self.alone(task)?;
            if is_done || attempt == FINAL_TRIES {
                self.history.operations.last_mut().into_iter().for_each(|last| last.is_final = true);
                break;
            }
            std::thread::sleep(Duration::from_secs(attempt.into()));
        }
        Ok(())
    }

    /// Without the columns that only the profile needs.
    fn cells(&self, call: Option<Call>, rows: &[Vec<Value>]) -> Vec<Vec<Option<i64>>> {
        let Some(Call::Read(relation)) = call else { return Vec::new() };
        let width = if self.history.relations[relation].shape == RelationShape::Pairs { 8 } else { 4 };
        let whole = |value: &Value| match value {
            Value::Decimal(decimal) => decimal.normalize().to_string().parse().ok(),
            Value::Float(float) => float.to_string().parse().ok(),
            other => other.as_int()?.try_into().ok(),
        };
        rows.iter().map(|row| row.iter().take(width).map(whole).collect()).collect()
    }

    fn tick(&mut self) -> Micros {
        self.now = (self.now + 1).max(self.start.elapsed().as_micros() as Micros);
        self.now
    }
}
