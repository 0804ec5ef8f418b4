//! The server node: a task that listens, and a task for each statement, which yields at failpoints.
//!
//! Everything that happens to the engine goes through [`ServerNode::take`], in the order in which it happens.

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

use super::channel::{Channel, Stopped};
use super::protocol::{self, MessageBody, ReplyMessage, RequestMessage};
use super::random;

/// Long enough for a few ticks of the GC task to find the schema half loaded.
const SCHEMA_STAGE_TIME_MAX: Duration = Duration::from_secs(4 * GC_TICK_DEFAULT as u64);

/// What outlives the node's tasks when it is killed.
pub struct ServerNode {
    pub node: NodeId,
    channel: Channel,
    started: Instant,
    /// How many of the seconds since the start the engine's clock has advanced.
    engine_seconds: AtomicU64,
    /// The chance that a task pauses at another failpoint.
    pause_percent: AtomicU32,
    /// The failpoint at which the next run of each of these jobs pauses for a few seconds.
    pub holds: Mutex<BTreeMap<Job, Point>>,
    /// A task has just paused at a failpoint.
    pub paused: Notify,
    /// The jobs, or the times at which they are due, may have changed.
    pub rescheduled: Notify,
    stopped: Notify,
}

/// An open connection.
struct AcceptedConnection {
    last_request: u64,
    statement: Option<JoinHandle<Result<(), Stopped>>>,
}

impl ServerNode {
    pub fn start(channel: Channel) -> Arc<Self> {
        let node = Handle::current().create_node().name("server").ip(protocol::SERVER.ip()).build();
        let server = Arc::new(Self {
            node: node.id(),
            channel,
            started: Instant::now(),
            engine_seconds: 0.into(),
            pause_percent: random::one_of([20, 50, 80]).into(),
            holds: Mutex::default(),
            paused: Notify::new(),
            rescheduled: Notify::new(),
            stopped: Notify::new(),
        });
        server.boot(SchemaStage::User);
        server
    }

    /// Starts the node's tasks, with the schema loaded this far.
    pub fn boot(self: &Arc<Self>, stage: SchemaStage) {
        let Some(node) = Handle::current().get_node(self.node) else { return };
        node.spawn(self.clone().listen());
        node.spawn(self.clone().load_schema(stage));
        node.spawn(self.clone().run_jobs());
    }

    pub async fn until_stopped(&self) {
        self.stopped.notified().await;
    }

    /// Brings the engine's clock up to madsim's, and takes the step.
    fn take(&self, connection: Connection, action: Action) -> Result<Outcome, Stopped> {
        let elapsed = self.started.elapsed().as_secs();
        let lag = elapsed - self.engine_seconds.swap(elapsed, Relaxed);
        let jump = Step::new(Connection::default(), Control::Jump(lag as Seconds));
        let jumped = (lag > 0).then(|| self.channel.take(jump)).transpose();
        if action == Control::Calm.into() {
            self.pause_percent.store(0, Relaxed);
        }
        let taken = jumped.and_then(|_| self.channel.take(Step::new(connection, action)));
        taken.inspect_err(|Stopped| self.stopped.notify_one())
    }

    pub fn control(&self, control: Control) -> Result<Outcome, Stopped> {
        self.take(Connection::default(), control.into())
    }

    /// Each job, after the moment on madsim's clock at which it is due.
    pub fn jobs(&self) -> Result<Vec<(Instant, Job)>, Stopped> {
        let engine_seconds = self.engine_seconds.load(Relaxed);
        let moment = |wait| self.started + Duration::from_secs(engine_seconds.saturating_add_signed(wait));
        let jobs = self.channel.jobs().inspect_err(|Stopped| self.stopped.notify_one())?;
        Ok(jobs.into_iter().map(|(job, wait)| (moment(wait), job)).collect())
    }

    /// The next failpoint after `reached` at which a task pauses, if any.
    pub fn next_failpoint(&self, activity: Option<Activity>, reached: Option<Point>) -> Option<Point> {
        // A tick of the GC task passes its failpoints once for each id.
        let is_ahead = |point| Some(point) > reached || activity == Some(Activity::Gc);
        let points = Point::VARIANTS.iter().copied();
        let ahead: Vec<Point> = points.filter(|it| Some(it.activity()) == activity && is_ahead(*it)).collect();
        random::pick(&ahead).filter(|_| random::percent(self.pause_percent.load(Relaxed)))
    }

    /// Lets other tasks run: mostly for a moment, now and then for longer than a client will wait.
    pub async fn yield_at_failpoint(&self) {
        self.paused.notify_waiters();
        let millis = if random::percent(3) { 20_000 } else { random::one_of([5, 300, 1500]) };
        sleep(random::up_to(Duration::from_millis(millis))).await;
    }

    async fn load_schema(self: Arc<Self>, loaded: SchemaStage) -> Result<(), Stopped> {
        for _ in [SchemaStage::System, SchemaStage::User].iter().filter(|it| **it > loaded) {
            sleep(random::up_to(SCHEMA_STAGE_TIME_MAX)).await;
            self.control(Control::LoadSchema)?;
        }
        Ok(())
    }

    async fn listen(self: Arc<Self>) -> Result<(), Stopped> {
        let endpoint = protocol::bind(protocol::SERVER).await;
        let mut connections: BTreeMap<Connection, AcceptedConnection> = BTreeMap::new();
        while let Some((request, client)) = protocol::receive(&endpoint, protocol::REQUESTS).await {
            let RequestMessage { connection, number, body } = request;
            match (body, connections.get_mut(&connection)) {
                (_, Some(open)) if number < open.last_request => {}
                (MessageBody::Connect(session_setup), old) => {
                    if let Some(old) = old {
                        if let Some(statement) = &old.statement {
                            statement.abort();
                        }
                        self.take(connection, Control::Disconnect.into())?;
                    }
                    for action in session_setup {
                        self.take(connection, action)?;
                    }
                    connections.insert(connection, AcceptedConnection { last_request: number, statement: None });
                    protocol::send(&endpoint, client, number, ReplyMessage::Ended).await;
                }
                (MessageBody::Take(_), None) => protocol::send(&endpoint, client, number, ReplyMessage::Reset).await,
                (MessageBody::Take(action), Some(open)) => {
                    let server = self.clone();
                    let endpoint = endpoint.clone();
                    let statement = spawn(async move {
                        if !matches!(server.serve(connection, *action).await?, Outcome::Unknown(_)) {
                            protocol::send(&endpoint, client, number, ReplyMessage::Ended).await;
                        }
                        Ok(())
                    });
                    *open = AcceptedConnection { last_request: number, statement: Some(statement) };
                }
            }
        }
        Ok(())
    }

    async fn serve(&self, connection: Connection, action: Action) -> Result<Outcome, Stopped> {
        let may_reschedule = action.sql().is_none_or(|sql| sql.statement.is_administrative());
        let activity = action.sql().and_then(activity_of);
        let mut until = None;
        let first = match action {
            Action::Execute(sql) => {
                until = self.next_failpoint(activity, None);
                if until.is_some() { Action::Send { sql, until } } else { Action::Execute(sql) }
            }
            Action::Send { until: asked, .. } => {
                until = asked;
                action
            }
            other => other,
        };
        let mut outcome = self.take(connection, first)?;
        // A statement that is blocked loops here until it is unblocked or its client gives up.
        while outcome == Outcome::Waiting {
            self.yield_at_failpoint().await;
            until = until.and_then(|reached| self.next_failpoint(activity, Some(reached)));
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
