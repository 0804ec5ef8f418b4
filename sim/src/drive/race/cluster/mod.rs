//! The runtime for a simulated engine, on madsim. The same seed gives the same interleaving.
//!
//! The engine is a server node, each client has a node of its own, and a nemesis disturbs the network between them.

mod channel;
mod nemesis;
mod node;
mod protocol;
mod server;

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::{join_all, select};
use madsim::runtime::{Handle, NodeHandle, Runtime};
use madsim::time::{Instant, sleep};
use mvcheck_sql::race::Micros;
use mvcheck_sql::{Connection, Control, EngineError, Outcome, Step, Uncertainty};
use tokio::sync::Notify;

use self::channel::Channel;
use self::node::ClientNode;
use self::server::ServerNode;
use super::recorder::Recorder;
use super::{Link, RacePlan};

/// What the clients have in common. It is the test's own, and so is not on the network.
struct Witness {
    start: Instant,
    calls: Mutex<Calls>,
    /// How many clients have not yet been through their statements once.
    in_first_round: AtomicUsize,
    crash_after: Option<usize>,
    /// The moment for the crash has come, or the engine has died.
    is_over: Notify,
}

#[derive(Default)]
struct Calls {
    recorder: Recorder,
    unanswered: Vec<(Step, Micros)>,
    sent: usize,
}

pub(super) fn run(link: &mut Link, mut plan: RacePlan) -> Result<Recorder, EngineError> {
    let seed = plan.choices.below(usize::MAX) as u64;
    let simulation =
        |channel| Runtime::with_seed_and_config(seed, Default::default()).block_on(simulate(channel, plan));
    channel::serve(link, simulation)
}

async fn simulate(channel: Channel, plan: RacePlan) -> Recorder {
    let RacePlan { clients, crash_after, mut choices } = plan;
    let Some(pace) = clients.first().map(|client| client.pace) else { return Recorder::default() };
    let server = ServerNode::start(channel, pace, choices.fork());
    let witness = Arc::new(Witness {
        start: Instant::now(),
        calls: Mutex::default(),
        in_first_round: clients.len().into(),
        crash_after,
        is_over: Notify::new(),
    });
    let madsim = Handle::current();
    let node_of = |connection| madsim.create_node().ip(protocol::client_ip(connection)).build();
    let nodes: Vec<NodeHandle> = clients.iter().map(|client| node_of(client.connection)).collect();
    let tasks = nodes.iter().zip(clients).map(|(node, client)| node.spawn(ClientNode::run(client, witness.clone())));
    let ids = Vec::from_iter(nodes.iter().map(NodeHandle::id));

    let disturbed = pin!(nemesis::disturb(server.node, &ids, choices));
    let (is_over, has_stopped) = (pin!(witness.is_over.notified()), pin!(server.stopped.notified()));
    select(select(join_all(tasks), disturbed), select(is_over, has_stopped)).await;
    if crash_after.is_some() {
        server.reach_failpoint().await;
    }
    // Tasks that are asleep when the runtime ends would leak. A killed one is dropped at its next turn.
    ids.iter().chain([&server.node]).for_each(|node| madsim.kill(*node));
    sleep(Duration::ZERO).await;

    if crash_after.is_some() && !witness.calls().recorder.has_fatal() {
        witness.abandon_all();
        let crash = Step::new(Connection::default(), Control::Crash(Default::default()));
        witness.invoke(&crash);
        witness.conclude(crash.connection, server.take(crash).unwrap_or(Outcome::done()));
    }
    std::mem::take(&mut witness.calls().recorder)
}

impl Witness {
    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> Micros {
        self.start.elapsed().as_micros() as Micros
    }

    fn are_all_through(&self) -> bool {
        self.in_first_round.load(Relaxed) == 0
    }

    fn invoke(&self, step: &Step) {
        let mut calls = self.calls();
        let invoked = calls.recorder.tick(self.now());
        calls.unanswered.push((step.clone(), invoked));
        calls.sent += 1;
        if self.crash_after.is_some_and(|count| calls.sent >= count) {
            self.is_over.notify_one();
        }
    }

    fn conclude(&self, connection: Connection, outcome: Outcome) {
        let mut calls = self.calls();
        let Some(place) = calls.unanswered.iter().position(|(step, _)| step.connection == connection) else { return };
        let (step, invoked) = calls.unanswered.remove(place);
        calls.recorder.record(step, invoked, self.now(), outcome);
        if calls.recorder.has_fatal() {
            self.is_over.notify_one();
        }
    }

    fn abandon_all(&self) {
        let connections = Vec::from_iter(self.calls().unanswered.iter().map(|(step, _)| step.connection));
        connections.into_iter().for_each(|it| self.conclude(it, Outcome::Unknown(Uncertainty::LostReply)));
    }
}
