//! The `cluster` driver: a scenario's statements race each other on madsim.
//!
//! The engine is a server node, each connection is a client node, and a nemesis kills the server and disturbs the
//! network. The scenario gives each client's steps; the simulation decides what happens, and in what order. That order
//! is recorded as ordinary steps, so [`run`](crate::run) replays it and [`shrink`](crate::shrink) shrinks it.

mod channel;
mod client;
mod jobs;
mod nemesis;
mod plan;
mod protocol;
mod random;
mod server;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all, select};
use madsim::runtime::{Handle, NodeHandle, Runtime};
use madsim::time::{Instant, sleep, sleep_until};
use mvcheck_sql::{Connection, Control, EngineError, Seconds, Step};

pub(crate) use channel::Target;
use channel::{Channel, Stopped};
use client::NodeClient;
use nemesis::Nemesis;
use plan::{Batch, Phase};
use server::ServerNode;

/// The target is a simulated engine. The same seed gives it the same steps.
pub(crate) fn drive(target: &mut dyn Target, workload: &[Step], seed: u64, can_crash: bool) -> Result<(), EngineError> {
    channel::serve(target, |channel| {
        Runtime::with_seed_and_config(seed, madsim::Config::default()).block_on(simulate(channel, workload, can_crash))
    })
}

async fn simulate(channel: Channel, steps: &[Step], can_crash: bool) {
    let server = ServerNode::start(channel);
    let mut cluster = Cluster::new(server.clone(), steps, can_crash);
    select(pin!(cluster.run(plan::phases(steps))), pin!(server.until_stopped())).await;

    // Tasks that are asleep when the runtime ends would leak. A killed one is dropped at its next turn.
    let clients = cluster.nodes.values().map(NodeHandle::id);
    for node in clients.chain([server.node]) {
        Handle::current().kill(node);
    }
    sleep(Duration::ZERO).await;
}

struct Cluster {
    server: Arc<ServerNode>,
    nodes: BTreeMap<Connection, NodeHandle>,
    /// The clients that are not running on their nodes just now.
    clients: BTreeMap<Connection, NodeClient>,
    nemesis: Nemesis,
    /// The longest gap between two consecutive steps of a concurrent phase.
    gap_max: Duration,
}

impl Cluster {
    fn new(server: Arc<ServerNode>, steps: &[Step], can_crash: bool) -> Self {
        let madsim = Handle::current();
        let mut nodes = BTreeMap::new();
        for Step { connection, .. } in steps {
            nodes.entry(*connection).or_insert_with(|| {
                let node = madsim.create_node().name(connection.to_string());
                node.ip(protocol::client_ip(*connection)).build()
            });
        }
        let clients = nodes.values().map(NodeHandle::id).collect();
        let nemesis = Nemesis::new(server.clone(), clients, can_crash);
        let gap_max = Duration::from_millis(random::one_of([20, 200, 1000]));
        Self { server, nodes, clients: BTreeMap::new(), nemesis, gap_max }
    }

    async fn run(&mut self, phases: Vec<Phase>) -> Result<(), Stopped> {
        for phase in phases {
            match phase {
                Phase::Serial(step) => self.clients_take(vec![(Instant::now(), *step)]).await?,
                Phase::Concurrent(batch) => self.run_concurrently(batch).await?,
                Phase::Idle(span) => self.idle(span).await?,
            }
        }
        Ok(())
    }

    async fn run_concurrently(&mut self, Batch { steps, holds, outage }: Batch) -> Result<(), Stopped> {
        *self.server.holds.lock().await = holds.into_iter().collect();
        // Otherwise the clients would seldom be active in the few seconds of a day in which a job runs.
        if random::percent(25) {
            let next = self.server.jobs()?.into_iter().map(|(due, _)| due).min();
            sleep_until(next.unwrap_or_else(Instant::now)).await;
        }
        let mut end = Instant::now();
        let timed = |step| {
            end += random::up_to(self.gap_max);
            (end, step)
        };
        let timetable = steps.into_iter().map(timed).collect();
        let nemesis = self.nemesis.clone();
        let has_outage = outage.is_some();
        let fault = async {
            match outage {
                Some(outage) => nemesis.outage_at(end, outage).await,
                None => nemesis.inject_until(end).await,
            }
        };
        let (taken, injected) = join(self.clients_take(timetable), fault).await;
        taken.and(injected)?;
        if has_outage {
            // The workload expects the outage to end every transaction, even one that began too late for it.
            let open = self.clients.iter().filter(|(_, client)| client.is_in_transaction());
            let disconnect = |(it, _): (&Connection, _)| (end, Step::new(*it, Control::Disconnect));
            self.clients_take(open.map(disconnect).collect()).await?;
        }
        Ok(())
    }

    /// Each client takes its own steps in order, none before its time.
    async fn clients_take(&mut self, timetable: Vec<(Instant, Step)>) -> Result<(), Stopped> {
        let mut by_client: BTreeMap<Connection, Vec<_>> = BTreeMap::new();
        for (time, step) in timetable {
            by_client.entry(step.connection).or_default().push((time, step.action));
        }
        let tasks = by_client.into_iter().map(|(connection, actions)| {
            let client = self.clients.remove(&connection);
            self.nodes[&connection].spawn(async move {
                let mut client = match client {
                    Some(client) => client,
                    None => NodeClient::new(connection).await,
                };
                for (time, action) in actions {
                    sleep_until(time).await;
                    client.take(action).await;
                }
                (connection, client)
            })
        });
        for finished in join_all(tasks.collect::<Vec<_>>()).await {
            let (connection, client) = finished.map_err(|_| Stopped)?;
            self.clients.insert(connection, client);
        }
        Ok(())
    }

    /// Only the server's own tasks run. The empty `advance` has the judge check that no job was left out.
    async fn idle(&self, span: Seconds) -> Result<(), Stopped> {
        sleep(Duration::from_secs(span.max(0).unsigned_abs())).await;
        self.server.control(Control::Advance(0)).map(drop)
    }
}
