//! The server's background work. A scheduler sleeps until a job is due, and gives each run a task of its own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use madsim::task::spawn;
use madsim::time::{Instant, sleep, timeout};
use mvcheck_sql::{Activity, Control, ErrorKind, Job, Outcome};
use tokio::sync::Mutex;

use super::channel::Stopped;
use super::server::ServerNode;

/// Long enough for the next few steps of the clients to run while the job is paused.
const HOLD: Duration = Duration::from_secs(4);
/// How long a job is left alone after the engine has listed it as due and then declined to run it.
const BACK_OFF: Duration = Duration::from_secs(600);

impl ServerNode {
    pub async fn run_jobs(self: Arc<Self>) -> Result<(), Stopped> {
        let running = Arc::new(Mutex::new(BTreeSet::new()));
        loop {
            let mut in_progress = running.lock().await;
            let next = self.jobs()?.into_iter().filter(|(_, job)| !in_progress.contains(job)).min();
            let now = Instant::now();
            if let Some((_, job)) = next.clone().filter(|(due, _)| *due <= now) {
                in_progress.insert(job.clone());
                let server = self.clone();
                let running = running.clone();
                spawn(async move {
                    if run(&server, &job).await.is_ok() {
                        running.lock().await.remove(&job);
                        server.rescheduled.notify_one();
                    }
                });
                continue;
            }
            drop(in_progress);
            match next {
                Some((due, _)) => _ = timeout(due - now, self.rescheduled.notified()).await,
                None => self.rescheduled.notified().await,
            }
        }
    }
}

async fn run(server: &ServerNode, job: &Job) -> Result<(), Stopped> {
    let activity = match job {
        Job::Refresh(_) => Activity::Refresh,
        Job::Purge(_) => Activity::Purge,
        Job::Gc => Activity::Gc,
    };
    let mut reached = None;
    loop {
        let hold = server.holds.lock().await.remove(job);
        let until = hold.or_else(|| server.next_failpoint(Some(activity), reached));
        match server.control(Control::Job { job: job.clone(), until })? {
            Outcome::Waiting if hold.is_some() => _ = join(server.yield_at_failpoint(), sleep(HOLD)).await,
            Outcome::Waiting => server.yield_at_failpoint().await,
            Outcome::Failed(error) if error.kind == ErrorKind::NotDue && reached.is_none() => {
                sleep(BACK_OFF).await;
                return Ok(());
            }
            _ => return Ok(()),
        }
        reached = until;
    }
}
