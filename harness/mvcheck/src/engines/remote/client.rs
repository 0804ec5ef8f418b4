//! A session on a thread of its own, so that connecting and every call can time out.

use std::sync::mpsc::Receiver;

use mvcheck_sql::EngineError;

use super::error::ClientError;
use super::session::ServerConnection;
use crate::engines::deadline::Deadline;
use crate::engines::worker::Worker;

pub struct Client<S> {
    worker: Worker<S>,
    id: u32,
}

impl<S: ServerConnection> Client<S> {
    /// The deadline covers the handshake, which the client libraries' own timeouts do not.
    pub fn connect(
        deadline: Deadline,
        open_connection: impl FnOnce() -> Result<S, ClientError> + Send + 'static,
    ) -> Result<Result<Self, ClientError>, EngineError> {
        let session = deadline.receive(&Worker::new(()).start(|()| open_connection()))?.unwrap_or_else(timed_out);
        Ok(session.map(|session| Self { id: session.id(), worker: Worker::new(session) }))
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn start<T: Send + 'static>(&self, task: impl FnOnce(&mut S) -> T + Send + 'static) -> Receiver<T> {
        self.worker.start(task)
    }

    /// Runs a task to its end. Past the deadline the connection counts as lost, and is of no more use.
    pub fn call<T: Send + 'static>(
        &self,
        deadline: Deadline,
        task: impl FnOnce(&mut S) -> Result<T, ClientError> + Send + 'static,
    ) -> Result<Result<T, ClientError>, EngineError> {
        Ok(deadline.receive(&self.start(task))?.unwrap_or_else(timed_out))
    }
}

fn timed_out<T>() -> Result<T, ClientError> {
    Err(ClientError::Lost("the server did not answer in time".into()))
}
