//! A connection, which over HTTP is a `session_id`.

use std::thread;
use std::time::Duration;

use mvcheck_sql::{Reply, Row};

use super::answer::{self, FORMAT};
use super::http::HttpInterface;
use crate::engines::remote::guard::clickhouse::{named_databases, statements};
use crate::engines::remote::{ClientError, Request, ServerConnection};

/// The most that a server allows by default.
const TIMEOUT_SECONDS: &str = "3600";
const SESSION_IS_LOCKED: &str = "373";
const LOCKED_TRIES_MAX: usize = 50;
const LOCKED_PAUSE: Duration = Duration::from_millis(20);

/// What a connection is opened with.
pub struct SessionPlan {
    pub http: HttpInterface,
    pub id: u32,
    /// Its `session_id`, with which each of its `query_id`s begins.
    pub name: String,
    pub database: String,
    /// What the server's names for the scratch databases begin with. No reply shows it.
    pub prefix: String,
    pub settings: String,
}

pub struct ClickhouseSession {
    plan: SessionPlan,
    requests: u64,
}

impl ClickhouseSession {
    pub fn open(plan: SessionPlan) -> Result<Self, ClientError> {
        let settings = plan.settings.clone();
        let mut session = Self { plan, requests: 0 };
        session.query(&settings)?;
        Ok(session)
    }

    fn query(&mut self, text: &str) -> Result<Vec<Row>, ClientError> {
        for _ in 1..LOCKED_TRIES_MAX {
            match self.attempt(text) {
                // The server may answer a request just before it lets go of the session.
                Err(ClientError::Sql(error)) if error.code.as_deref() == Some(SESSION_IS_LOCKED) => {
                    thread::sleep(LOCKED_PAUSE)
                }
                result => return result,
            }
        }
        self.attempt(text)
    }

    fn attempt(&mut self, text: &str) -> Result<Vec<Row>, ClientError> {
        let SessionPlan { http, name, database, prefix, .. } = &mut self.plan;
        let used = used_database(text);
        let query_id = format!("{name}{}", self.requests);
        let parameters = [
            ("session_id", name.as_str()),
            ("session_timeout", TIMEOUT_SECONDS),
            // A session that has been lost must not come back without its settings.
            ("session_check", if self.requests == 0 { "0" } else { "1" }),
            // With each request, so that none can ever run in the user's default database.
            ("database", used.unwrap_or(database)),
            ("query_id", &query_id),
            ("default_format", FORMAT),
            ("wait_end_of_query", "1"),
        ];
        self.requests += 1;
        let mut answer = http.post(&parameters, text)?;
        answer.body = answer.body.replace(prefix.as_str(), "");
        let rows = answer::rows(&answer)?;
        if let Some(used) = used {
            *database = used.into();
        }
        Ok(rows)
    }
}

fn used_database(text: &str) -> Option<&str> {
    // A long INSERT is not worth reading again.
    text.as_bytes().windows(3).find(|it| it.eq_ignore_ascii_case(b"use"))?;
    let statement = statements(text)?.pop().filter(|it| it.is(0, &["use"]))?;
    Some(named_databases(&statement).first()?.name)
}

impl ServerConnection for ClickhouseSession {
    fn id(&self) -> u32 {
        self.plan.id
    }

    /// A request takes one statement. The ROLLBACK before a connection closes has none, and is not sent.
    fn run(&mut self, request: &Request) -> Result<Reply, ClientError> {
        request.sql.spelt.iter().try_fold(Reply::default(), |_, text| self.query(text).map(Reply::rows))
    }
}

impl Drop for ClickhouseSession {
    /// A server that does not know the parameter keeps the session until it times out.
    fn drop(&mut self) {
        let _ = self.plan.http.post(&[("session_id", &self.plan.name), ("close_session", "1")], "SELECT 1");
    }
}
