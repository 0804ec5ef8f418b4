//! The `cluster` driver: a scenario's statements race each other on madsim.
//!
//! The engine is a server node, each connection is a client node, and a nemesis kills the one and cuts off the others.
//! The scenario says what the clients want; the simulation decides what happens, and in what order. That order is
//! recorded as ordinary steps, so [`run`](crate::run) replays it and [`shrink`](crate::shrink) shrinks it.

mod client;
mod dice;
mod jobs;
mod line;
mod nemesis;
mod plan;
mod server;
mod wire;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all, select};
use madsim::runtime::{Handle, NodeHandle, Runtime};
use madsim::time::{Instant, sleep, sleep_until};
use mvcheck_sql::{Connection, Control, EngineError, Seconds, Step};

use client::Client;
pub(crate) use line::Target;
use line::{Line, Over};
use nemesis::Nemesis;
use plan::{Act, Race};
use server::Server;

/// The target is a simulated engine. The same seed gives it the same steps.
pub(crate) fn drive(target: &mut dyn Target, workload: &[Step], seed: u64, can_crash: bool) -> Result<(), EngineError> {
    line::lend(target, |line| {
        Runtime::with_seed_and_config(seed, madsim::Config::default()).block_on(simulate(line, workload, can_crash))
    })
}

async fn simulate(line: Line, steps: &[Step], can_crash: bool) {
    let server = Server::start(line);
    let mut cluster = Cluster::around(server.clone(), steps, can_crash);
    select(pin!(cluster.perform(plan::acts(steps))), pin!(server.until_over())).await;

    // Tasks that are asleep when the runtime ends would leak. A killed one is dropped at its next turn.
    let clients = cluster.nodes.values().map(NodeHandle::id);
    clients.chain([server.node]).for_each(|node| Handle::current().kill(node));
    sleep(Duration::ZERO).await;
}

struct Cluster {
    server: Arc<Server>,
    nodes: BTreeMap<Connection, NodeHandle>,
    /// Those that are not at work on their nodes just now.
    clients: BTreeMap<Connection, Client>,
    nemesis: Nemesis,
    /// The longest gap between two neighbouring steps of a race.
    pace: Duration,
}

impl Cluster {
    fn around(server: Arc<Server>, steps: &[Step], can_crash: bool) -> Self {
        let (madsim, mut nodes) = (Handle::current(), BTreeMap::new());
        for Step { connection, .. } in steps {
            nodes.entry(*connection).or_insert_with(|| {
                let node = madsim.create_node().name(connection.to_string());
                node.ip(wire::client_ip(*connection)).build()
            });
        }
        let clients = nodes.values().map(NodeHandle::id).collect();
        let nemesis = Nemesis::new(server.clone(), clients, can_crash);
        let pace = Duration::from_millis(dice::one_of([20, 200, 1000]));
        Self { server, nodes, clients: BTreeMap::new(), nemesis, pace }
    }

    async fn perform(&mut self, acts: Vec<Act>) -> Result<(), Over> {
        for act in acts {
            match act {
                Act::Alone(step) => self.clients_take(vec![(Instant::now(), step)]).await?,
                Act::Race(race) => self.race(race).await?,
                Act::Rest(span) => self.rest(span).await?,
            }
        }
        Ok(())
    }

    async fn race(&mut self, Race { steps, holds, outage }: Race) -> Result<(), Over> {
        *self.server.holds.lock().await = holds.into_iter().collect();
        // Left to chance, the clients would seldom be awake in the few seconds of a day in which a job runs.
        if dice::percent(25) {
            let next = self.server.jobs()?.into_iter().map(|(due, _)| due).min();
            sleep_until(next.unwrap_or_else(Instant::now)).await;
        }
        let mut end = Instant::now();
        let timed = |step| {
            end += dice::up_to(self.pace);
            (end, step)
        };
        let (timetable, nemesis) = (steps.into_iter().map(timed).collect(), self.nemesis.clone());
        let is_cut_short = outage.is_some();
        let mischief = async {
            match outage {
                Some(outage) => nemesis.strike_at(end, outage).await,
                None => nemesis.roam_until(end).await,
            }
        };
        let (taken, struck) = join(self.clients_take(timetable), mischief).await;
        taken.and(struck)?;
        if is_cut_short {
            // The workload counts on the outage to end every transaction, even one that began too late for it.
            let open = self.clients.iter().filter(|(_, client)| client.is_in_transaction());
            let hang_up = |(it, _): (&Connection, _)| (end, Step::new(*it, Control::Disconnect));
            self.clients_take(open.map(hang_up).collect()).await?;
        }
        Ok(())
    }

    /// Each client takes its own steps in order, none before its time.
    async fn clients_take(&mut self, timetable: Vec<(Instant, Step)>) -> Result<(), Over> {
        let mut shares: BTreeMap<Connection, Vec<_>> = BTreeMap::new();
        for (time, step) in timetable {
            shares.entry(step.connection).or_default().push((time, step.action));
        }
        let tasks = shares.into_iter().map(|(connection, share)| {
            let client = self.clients.remove(&connection);
            self.nodes[&connection].spawn(async move {
                let mut client = match client {
                    Some(client) => client,
                    None => Client::new(connection).await,
                };
                for (time, action) in share {
                    sleep_until(time).await;
                    client.take(action).await;
                }
                (connection, client)
            })
        });
        for finished in join_all(tasks.collect::<Vec<_>>()).await {
            self.clients.extend([finished.map_err(|_| Over)?]);
        }
        Ok(())
    }

    /// Only the server's own tasks run. The empty `advance` has the judge check that no job was left out.
    async fn rest(&self, span: Seconds) -> Result<(), Over> {
        sleep(Duration::from_secs(span.max(0).unsigned_abs())).await;
        self.server.control(Control::Advance(0)).map(drop)
    }
}
