//! The nemesis kills the server and disturbs the network. Whatever it breaks, it mends before it returns.

use std::sync::Arc;
use std::time::Duration;

use madsim::net::{Config, NetSim};
use madsim::runtime::Handle;
use madsim::task::NodeId;
use madsim::time::{Instant, sleep, sleep_until, timeout};
use mvcheck_sql::{Control, SchemaStage};

use super::dice;
use super::line::Over;
use super::server::Server;

/// A little longer than a client waits for a statement.
const TROUBLE_TIME_MAX: Duration = Duration::from_secs(10);
const AMBUSH_TIME_MAX: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mischief {
    Kill,
    /// A kill that waits for some task to be between two of its points.
    Ambush,
    /// One direction of one client's link lets nothing through.
    Clog,
    Loss,
    Delay,
}

#[derive(Clone)]
pub struct Nemesis {
    server: Arc<Server>,
    clients: Vec<NodeId>,
    /// Each history has a random few, so that no kind always drowns out the others.
    repertoire: Vec<Mischief>,
}

impl Nemesis {
    pub fn new(server: Arc<Server>, clients: Vec<NodeId>, can_crash: bool) -> Self {
        let kills = [Mischief::Kill, Mischief::Ambush].into_iter().filter(|_| can_crash);
        let all = kills.chain([Mischief::Clog, Mischief::Loss, Mischief::Delay]);
        Self { server, clients, repertoire: all.filter(|_| dice::percent(50)).collect() }
    }

    /// Makes trouble at random moments before the end.
    pub async fn roam_until(&self, end: Instant) -> Result<(), Over> {
        while let Some(left) = end.checked_duration_since(Instant::now())
            && let Some(mischief) = dice::pick(&self.repertoire).filter(|_| dice::percent(50))
        {
            sleep(dice::up_to(left)).await;
            self.make(mischief).await?;
        }
        Ok(())
    }

    /// Carries out a restart or a crash that the scenario asks for.
    pub async fn strike_at(&self, time: Instant, outage: Control) -> Result<(), Over> {
        sleep_until(time).await;
        self.lie_in_wait().await;
        self.take_down(outage).await
    }

    async fn make(&self, mischief: Mischief) -> Result<(), Over> {
        let network = NetSim::current();
        match mischief {
            Mischief::Kill | Mischief::Ambush => {
                if mischief == Mischief::Ambush {
                    self.lie_in_wait().await;
                }
                let stages = [SchemaStage::Core, SchemaStage::System, SchemaStage::User];
                return self.take_down(Control::Crash(dice::one_of(stages))).await;
            }
            Mischief::Clog => {
                let Some(client) = dice::pick(&self.clients) else { return Ok(()) };
                let (from, to) = dice::one_of([(client, self.server.node), (self.server.node, client)]);
                network.clog_link(from, to);
                sleep(dice::up_to(TROUBLE_TIME_MAX)).await;
                network.unclog_link(from, to);
                return Ok(());
            }
            Mischief::Loss => network.update_config(|it| it.packet_loss_rate = 0.2),
            Mischief::Delay => network.update_config(|it| it.send_latency.end = Duration::from_secs(3)),
        }
        sleep(dice::up_to(TROUBLE_TIME_MAX)).await;
        network.update_config(|it| *it = Config::default());
        Ok(())
    }

    async fn lie_in_wait(&self) {
        _ = timeout(AMBUSH_TIME_MAX, self.server.paused.notified()).await;
    }

    async fn take_down(&self, outage: Control) -> Result<(), Over> {
        let (Control::Restart(stage) | Control::Crash(stage)) = outage else { return Ok(()) };
        Handle::current().kill(self.server.node);
        self.server.control(outage)?;
        sleep(dice::up_to(TROUBLE_TIME_MAX)).await;
        Handle::current().restart(self.server.node);
        self.server.boot(stage);
        Ok(())
    }
}
