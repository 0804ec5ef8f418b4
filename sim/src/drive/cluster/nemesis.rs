//! The nemesis kills the server and disturbs the network. It ends each fault before it returns.

use std::sync::Arc;
use std::time::Duration;

use madsim::net::{Config, NetSim};
use madsim::runtime::Handle;
use madsim::task::NodeId;
use madsim::time::{Instant, sleep, sleep_until, timeout};
use mvcheck_sql::{Control, SchemaStage};

use super::channel::Stopped;
use super::random;
use super::server::ServerNode;

/// A little longer than a client waits for a statement.
const FAULT_TIME_MAX: Duration = Duration::from_secs(10);
const FAILPOINT_WAIT_MAX: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    Kill,
    /// A kill that waits for some task to pause at a failpoint.
    KillAtFailpoint,
    /// One direction of one client's link lets nothing through.
    Partition,
    PacketLoss,
    Delay,
}

#[derive(Clone)]
pub struct Nemesis {
    server: Arc<ServerNode>,
    clients: Vec<NodeId>,
    /// Each history enables a random subset, so that no kind of fault always hides the others.
    enabled: Vec<Fault>,
}

impl Nemesis {
    pub fn new(server: Arc<ServerNode>, clients: Vec<NodeId>, can_crash: bool) -> Self {
        let kills = [Fault::Kill, Fault::KillAtFailpoint].into_iter().filter(|_| can_crash);
        let all = kills.chain([Fault::Partition, Fault::PacketLoss, Fault::Delay]);
        Self { server, clients, enabled: all.filter(|_| random::percent(50)).collect() }
    }

    /// Injects faults at random moments before the end.
    pub async fn inject_until(&self, end: Instant) -> Result<(), Stopped> {
        while let Some(left) = end.checked_duration_since(Instant::now())
            && let Some(fault) = random::pick(&self.enabled).filter(|_| random::percent(50))
        {
            sleep(random::up_to(left)).await;
            self.inject(fault).await?;
        }
        Ok(())
    }

    /// Carries out a restart or a crash that the scenario asks for.
    pub async fn outage_at(&self, time: Instant, outage: Control) -> Result<(), Stopped> {
        sleep_until(time).await;
        self.wait_for_failpoint().await;
        self.take_down(outage).await
    }

    async fn inject(&self, fault: Fault) -> Result<(), Stopped> {
        let network = NetSim::current();
        match fault {
            Fault::Kill | Fault::KillAtFailpoint => {
                if fault == Fault::KillAtFailpoint {
                    self.wait_for_failpoint().await;
                }
                let stages = [SchemaStage::Core, SchemaStage::System, SchemaStage::User];
                return self.take_down(Control::Crash(random::one_of(stages))).await;
            }
            Fault::Partition => {
                let Some(client) = random::pick(&self.clients) else { return Ok(()) };
                let (from, to) = random::one_of([(client, self.server.node), (self.server.node, client)]);
                network.clog_link(from, to);
                sleep(random::up_to(FAULT_TIME_MAX)).await;
                network.unclog_link(from, to);
                return Ok(());
            }
            Fault::PacketLoss => network.update_config(|it| it.packet_loss_rate = 0.2),
            Fault::Delay => network.update_config(|it| it.send_latency.end = Duration::from_secs(3)),
        }
        sleep(random::up_to(FAULT_TIME_MAX)).await;
        network.update_config(|it| *it = Config::default());
        Ok(())
    }

    async fn wait_for_failpoint(&self) {
        _ = timeout(FAILPOINT_WAIT_MAX, self.server.paused.notified()).await;
    }

    async fn take_down(&self, outage: Control) -> Result<(), Stopped> {
        let (Control::Restart(stage) | Control::Crash(stage)) = outage else { return Ok(()) };
        Handle::current().kill(self.server.node);
        self.server.control(outage)?;
        sleep(random::up_to(FAULT_TIME_MAX)).await;
        Handle::current().restart(self.server.node);
        self.server.boot(stage);
        Ok(())
    }
}
