//! A client on its node. If a reply does not come in time, it closes its connection.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use madsim::net::Endpoint;
use madsim::time::{sleep, timeout};
use mvcheck_sql::{Action, Control, Outcome, Step, Uncertainty};

use super::Witness;
use super::protocol::{self, RequestMessage};
use crate::drive::race::client::RaceClient;

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct ClientNode {
    endpoint: Endpoint,
    requests_sent: u64,
}

impl ClientNode {
    pub async fn run(mut client: RaceClient, witness: Arc<Witness>) {
        let connection = client.connection;
        let endpoint = protocol::bind(SocketAddr::new(protocol::client_ip(connection), 0)).await;
        let mut node = Self { endpoint, requests_sent: 0 };
        let mut is_through = false;
        loop {
            let next = client.next(witness.are_all_through());
            if !is_through && (next.is_none() || client.is_repeating()) {
                is_through = true;
                witness.in_first_round.fetch_sub(1, Relaxed);
            }
            let Some((pause, sql)) = next else { return };
            sleep(pause).await;
            let step = Step::new(connection, Action::Execute(sql));
            witness.invoke(&step);
            let reply = node.call(step).await;
            let outcome = reply.clone().unwrap_or(Outcome::Unknown(Uncertainty::LostReply));
            client.receive(&outcome);
            witness.conclude(connection, outcome);
            if reply.is_none() {
                let disconnect = Step::new(connection, Control::Disconnect);
                witness.invoke(&disconnect);
                while node.call(disconnect.clone()).await.is_none() {}
                witness.conclude(connection, Outcome::done());
            }
        }
    }

    async fn call(&mut self, step: Step) -> Option<Outcome> {
        self.requests_sent += 1;
        let number = self.requests_sent;
        protocol::send(&self.endpoint, protocol::SERVER, protocol::REQUESTS, RequestMessage { step, number }).await;
        let received = timeout(STATEMENT_TIMEOUT, protocol::receive(&self.endpoint, number)).await;
        received.ok().flatten().map(|(outcome, _)| outcome)
    }
}
