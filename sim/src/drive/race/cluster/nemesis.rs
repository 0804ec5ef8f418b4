//! The nemesis disturbs the network once in some races, for long enough that a client may give up.

use std::time::Duration;

use madsim::net::{Config, NetSim};
use madsim::task::NodeId;
use madsim::time::sleep;

use crate::choices::Choices;

const DISTURBED_PERCENT: usize = 25;

#[derive(Clone, Copy)]
enum NetworkFault {
    /// One direction of one client's link lets nothing through.
    Partition,
    PacketLoss,
    Delay,
}

/// It never returns.
pub(super) async fn disturb(server: NodeId, clients: &[NodeId], mut choices: Choices) {
    if let Some(client) = choices.pick(clients).filter(|_| choices.percent(DISTURBED_PERCENT)) {
        let network = NetSim::current();
        let (from, to) = choices.one_of([(*client, server), (server, *client)]);
        sleep(Duration::from_millis(choices.below(400) as u64)).await;
        let (fault, longest) = choices.one_of([
            (NetworkFault::Partition, 12_000),
            (NetworkFault::PacketLoss, 100),
            (NetworkFault::Delay, 1_000),
        ]);
        match fault {
            NetworkFault::Partition => network.clog_link(from, to),
            NetworkFault::PacketLoss => network.update_config(|it| it.packet_loss_rate = 0.1),
            NetworkFault::Delay => network.update_config(|it| it.send_latency.end = Duration::from_millis(300)),
        }
        sleep(Duration::from_millis(choices.below(longest) as u64)).await;
        network.unclog_link(from, to);
        network.update_config(|it| *it = Config::default());
    }
    std::future::pending().await
}
