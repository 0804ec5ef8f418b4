//! The server node: a task that listens, and a task for each statement, which dawdles between its points.
//!
//! Everything that happens to the engine goes through [`Server::take`], in the order in which it happens.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use madsim::runtime::Handle;
use madsim::task::{JoinHandle, NodeId, spawn};
use madsim::time::{Instant, sleep};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::oceanbase::GC_TICK_DEFAULT;
use mvcheck_sql::{Action, Activity, Connection, Control, Job, Outcome, Point, SchemaStage, Seconds, Sql, Step};
use strum::VariantArray;
use tokio::sync::{Mutex, Notify};

use super::line::{Line, Over};
use super::wire::{self, Body, Reply, Request};
use super::{dice, jobs};

/// Long enough for a few ticks of the GC task to find the schema half loaded.
const SCHEMA_STAGE_TIME_MAX: Duration = Duration::from_secs(4 * GC_TICK_DEFAULT as u64);

/// What outlives the node's tasks when it is killed.
pub struct Server {
    pub node: NodeId,
    line: Line,
    started: Instant,
    /// How many of the seconds since the start the engine has been told of.
    seconds_told: AtomicU64,
    /// The chance that a task stops at another of its points.
    pause_percent: AtomicU32,
    /// Where the next run of each of these jobs is to stop, and stay a while.
    pub holds: Mutex<BTreeMap<Job, Point>>,
    /// A task has just stopped at a point.
    pub paused: Notify,
    /// The jobs, or the times at which they are due, may have changed.
    pub rescheduled: Notify,
    over: Notify,
}

/// An open connection.
struct Open {
    last_request: u64,
    statement: Option<JoinHandle<Result<(), Over>>>,
}

impl Server {
    pub fn start(line: Line) -> Arc<Self> {
        let node = Handle::current().create_node().name("server").ip(wire::SERVER.ip()).build();
        let server = Arc::new(Self {
            node: node.id(),
            line,
            started: Instant::now(),
            seconds_told: 0.into(),
            pause_percent: dice::one_of([20, 50, 80]).into(),
            holds: Mutex::default(),
            paused: Notify::new(),
            rescheduled: Notify::new(),
            over: Notify::new(),
        });
        server.boot(SchemaStage::User);
        server
    }

    /// Starts the node's tasks, with the schema loaded this far.
    pub fn boot(self: &Arc<Self>, stage: SchemaStage) {
        let Some(node) = Handle::current().get_node(self.node) else { return };
        node.spawn(self.clone().listen());
        node.spawn(self.clone().load_schema(stage));
        node.spawn(jobs::schedule(self.clone()));
    }

    pub async fn until_over(&self) {
        self.over.notified().await;
    }

    /// Brings the engine's clock up to madsim's, and takes the step.
    fn take(&self, connection: Connection, action: Action) -> Result<Outcome, Over> {
        let elapsed = self.started.elapsed().as_secs();
        let untold = elapsed - self.seconds_told.swap(elapsed, Relaxed);
        let jump = Step::new(Connection::default(), Control::Jump(untold as Seconds));
        let jumped = (untold > 0).then(|| self.line.take(jump)).transpose();
        if action == Control::Calm.into() {
            self.pause_percent.store(0, Relaxed);
        }
        let taken = jumped.and_then(|_| self.line.take(Step::new(connection, action)));
        taken.inspect_err(|Over| self.over.notify_one())
    }

    pub fn control(&self, control: Control) -> Result<Outcome, Over> {
        self.take(Connection::default(), control.into())
    }

    /// Each job, after the moment on madsim's clock at which it is due.
    pub fn jobs(&self) -> Result<Vec<(Instant, Job)>, Over> {
        let told = self.seconds_told.load(Relaxed);
        let moment = |wait| self.started + Duration::from_secs(told.saturating_add_signed(wait));
        let jobs = self.line.jobs().inspect_err(|Over| self.over.notify_one())?;
        Ok(jobs.into_iter().map(|(job, wait)| (moment(wait), job)).collect())
    }

    /// Where a task that has got as far as `reached` stops next, if anywhere.
    pub fn next_stop(&self, activity: Option<Activity>, reached: Option<Point>) -> Option<Point> {
        // A tick of the GC task goes round its points once for each id.
        let is_ahead = |point| Some(point) > reached || activity == Some(Activity::Gc);
        let points = Point::VARIANTS.iter().copied();
        let ahead: Vec<Point> = points.filter(|it| Some(it.activity()) == activity && is_ahead(*it)).collect();
        dice::pick(&ahead).filter(|_| dice::percent(self.pause_percent.load(Relaxed)))
    }

    /// Lets other tasks run: mostly for a moment, now and then for longer than a client will wait.
    pub async fn dawdle(&self) {
        self.paused.notify_waiters();
        let millis = if dice::percent(3) { 20_000 } else { dice::one_of([5, 300, 1500]) };
        sleep(dice::up_to(Duration::from_millis(millis))).await;
    }

    async fn load_schema(self: Arc<Self>, loaded: SchemaStage) -> Result<(), Over> {
        for _ in [SchemaStage::System, SchemaStage::User].iter().filter(|it| **it > loaded) {
            sleep(dice::up_to(SCHEMA_STAGE_TIME_MAX)).await;
            self.control(Control::LoadSchema)?;
        }
        Ok(())
    }

    async fn listen(self: Arc<Self>) -> Result<(), Over> {
        let endpoint = wire::bind(wire::SERVER).await;
        let mut connections: BTreeMap<Connection, Open> = BTreeMap::new();
        while let Some((request, client)) = wire::receive(&endpoint, wire::REQUESTS).await {
            let Request { connection, number, body } = request;
            match (body, connections.get_mut(&connection)) {
                (_, Some(open)) if number < open.last_request => {}
                (Body::Connect(greeting), old) => {
                    if let Some(old) = old {
                        old.statement.iter().for_each(JoinHandle::abort);
                        self.take(connection, Control::Disconnect.into())?;
                    }
                    greeting.into_iter().try_for_each(|it| self.take(connection, it).map(drop))?;
                    connections.insert(connection, Open { last_request: number, statement: None });
                    wire::send(&endpoint, client, number, Reply::Ended).await;
                }
                (Body::Take(_), None) => wire::send(&endpoint, client, number, Reply::Reset).await,
                (Body::Take(action), Some(open)) => {
                    let (server, endpoint) = (self.clone(), endpoint.clone());
                    let statement = spawn(async move {
                        if !matches!(server.serve(connection, *action).await?, Outcome::Unknown(_)) {
                            wire::send(&endpoint, client, number, Reply::Ended).await;
                        }
                        Ok(())
                    });
                    *open = Open { last_request: number, statement: Some(statement) };
                }
            }
        }
        Ok(())
    }

    async fn serve(&self, connection: Connection, action: Action) -> Result<Outcome, Over> {
        let may_reschedule = action.sql().is_none_or(|sql| sql.statement.is_administrative());
        let activity = action.sql().and_then(activity_of);
        let mut until = None;
        let first = match action {
            Action::Execute(sql) => {
                until = self.next_stop(activity, None);
                if until.is_some() { Action::Send { sql, until } } else { Action::Execute(sql) }
            }
            Action::Send { until: asked, .. } => {
                until = asked;
                action
            }
            other => other,
        };
        let mut outcome = self.take(connection, first)?;
        // A statement that is blocked goes round here until it is let through or its client gives up.
        while outcome == Outcome::Waiting {
            self.dawdle().await;
            until = until.and_then(|reached| self.next_stop(activity, Some(reached)));
            outcome = self.take(connection, Action::Await { until })?;
        }
        if may_reschedule {
            self.rescheduled.notify_one();
        }
        Ok(outcome)
    }
}

fn activity_of(sql: &Sql) -> Option<Activity> {
    match &sql.statement {
        Statement::Refresh(_) => Some(Activity::Refresh),
        Statement::PurgeLog(_) => Some(Activity::Purge),
        Statement::Commit => Some(Activity::Commit),
        other => other.written_table().map(|_| Activity::Commit),
    }
}
