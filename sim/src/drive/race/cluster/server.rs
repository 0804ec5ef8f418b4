//! The server node: a task that listens, and a task for each statement, which yields at failpoints.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use madsim::runtime::Handle;
use madsim::task::{JoinHandle, NodeId, spawn};
use madsim::time::{sleep, timeout};
use mvcheck_sql::{Action, Connection, Outcome, Point, Sql, Step};
use tokio::sync::Notify;

use super::channel::Channel;
use super::protocol::{self, RequestMessage};
use crate::choices::Choices;
use crate::drive::race::client::Pace;

const FAILPOINT_WAIT_MAX: Duration = Duration::from_millis(50);

pub(super) struct ServerNode {
    pub node: NodeId,
    channel: Channel,
    pace: Pace,
    /// A task has just paused at a failpoint.
    paused: Notify,
    /// The engine can take no more.
    pub stopped: Notify,
}

impl ServerNode {
    pub fn start(channel: Channel, pace: Pace, choices: Choices) -> Arc<Self> {
        let node = Handle::current().create_node().ip(protocol::SERVER.ip()).build();
        let server = Arc::new(Self { node: node.id(), channel, pace, paused: Notify::new(), stopped: Notify::new() });
        node.spawn(server.clone().listen(choices));
        server
    }

    pub fn take(&self, step: Step) -> Option<Outcome> {
        let outcome = self.channel.take(step);
        if outcome.is_none() {
            self.stopped.notify_one();
        }
        outcome
    }

    /// A crash tells most in the middle of something.
    pub async fn reach_failpoint(&self) {
        _ = timeout(FAILPOINT_WAIT_MAX, self.paused.notified()).await;
    }

    async fn listen(self: Arc<Self>, mut choices: Choices) {
        let endpoint = protocol::bind(protocol::SERVER).await;
        let mut last: BTreeMap<Connection, (u64, JoinHandle<()>)> = BTreeMap::new();
        while let Some((RequestMessage { step, number }, client)) =
            protocol::receive(&endpoint, protocol::REQUESTS).await
        {
            let connection = step.connection;
            match last.get(&connection) {
                Some((newer, _)) if *newer > number => continue,
                // Only a disconnect follows a statement that has not ended.
                Some((_, task)) => task.abort(),
                None => {}
            }
            let (server, endpoint, choices) = (self.clone(), endpoint.clone(), choices.fork());
            let task = spawn(async move {
                let outcome = match step.action {
                    Action::Execute(sql) => server.execute(connection, sql, choices).await,
                    _ => server.take(step),
                };
                if let Some(outcome) = outcome {
                    protocol::send(&endpoint, client, number, outcome).await;
                }
            });
            last.insert(connection, (number, task));
        }
    }

    async fn execute(&self, connection: Connection, sql: Sql, mut choices: Choices) -> Option<Outcome> {
        let mut until = self.pace.failpoint(&sql, None, &mut choices);
        let mut outcome = self.take(Step::new(connection, Action::Send { sql: sql.clone(), until }))?;
        // A statement that is blocked loops here until it is released, or its client gives up.
        while outcome == Outcome::Waiting {
            self.paused.notify_waiters();
            let longest = match until {
                // Long enough for others to get through a commit, a refresh and a purge.
                Some(Point::BuildPlanned) => 2_000,
                Some(Point::ReadPlanned) => choices.one_of([20, 200, 1_000]),
                _ => choices.one_of([2, 20, 20, 200]),
            };
            sleep(Duration::from_millis(choices.between(1, longest) as u64)).await;
            until = until.and_then(|_| self.pace.failpoint(&sql, until, &mut choices));
            outcome = self.take(Step::new(connection, Action::Await { until }))?;
        }
        Some(outcome)
    }
}
