//! Whether PostgreSQL went down for lack of room. It panics when it cannot write its WAL, and gives the reason only to
//! the connection whose process panicked, if there is one.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use mvcheck_sql::profile::built_in;
use mvcheck_sql::{Dialect, EngineError, SqlError};

use super::{Postgres, open_connection, retry};
use crate::engines::deadline::Deadline;
use crate::engines::disk::check_room;
use crate::engines::remote::ClientError;
use mvcheck_sim::Shortage;

/// Gives a row if the server is on this machine, and the user may see its settings.
pub const LOCAL_DATA_FOLDER: &str = "SELECT setting FROM pg_settings \
    WHERE name = 'data_directory' AND inet_server_addr() IS NOT DISTINCT FROM inet_client_addr()";
/// More than a WAL segment.
const WRITE_AND_UNDO: &str = "BEGIN; CREATE TABLE mvcheck_room (filler text); \
    INSERT INTO mvcheck_room SELECT repeat('x', 1000) FROM generate_series(1, 20000); ROLLBACK";
/// How long a panic explains other connections' ends, and how long the server gets to recover.
const RECOVERY_TIME: Duration = Duration::from_secs(10);

/// Of any job, since one panic ends the connections of all.
static LAST_PANIC: Mutex<Option<(Instant, SqlError)>> = Mutex::new(None);

pub fn note_panic(error: &SqlError) {
    *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), error.clone()));
}

/// An error if this one says that the server is short of something.
pub fn check(cause: &ClientError) -> Result<(), EngineError> {
    let (ClientError::Sql(error) | ClientError::Closed(error)) = cause else { return Ok(()) };
    Shortage::of(error, built_in::of(Dialect::Postgres)).map_or(Ok(()), |shortage| Err(shortage.error(error)))
}

fn check_last_panic() -> Result<(), EngineError> {
    match LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner).clone() {
        Some((at, error)) if at.elapsed() < RECOVERY_TIME => check(&ClientError::Closed(error)),
        _ => Ok(()),
    }
}

fn check_folders(data: &Path) -> Result<(), EngineError> {
    check_room(data)?;
    check_room(&data.join("pg_wal"))
}

impl Postgres {
    /// An error if a disk of a server on this machine is full.
    pub(super) fn check_disks(&self) -> Result<(), EngineError> {
        self.data_folder.as_deref().map_or(Ok(()), check_folders)
    }

    /// An error if a shortage explains the crash. As a last resort the server is given something to write.
    pub(super) fn check_after_crash(&self) -> Result<(), EngineError> {
        check_last_panic()?;
        self.check_disks()?;
        let deadline = Deadline::after(RECOVERY_TIME.min(self.deadline));
        retry(deadline, || {
            let written = match open_connection(&self.address, Some(&self.database), deadline)? {
                Ok(client) => client.call(deadline, |session| session.batch(WRITE_AND_UNDO))?,
                Err(cause) => Err(cause),
            };
            written.as_ref().err().map_or(Ok(()), check)?;
            check_last_panic()?;
            Ok(written)
        })
        .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use mvcheck_sql::ErrorKind;

    use super::*;

    #[test]
    fn a_panic_explains_other_connections_ends_only_if_it_is_for_lack_of_room() {
        let panic = |code, message| SqlError::new(ErrorKind::Internal, message).with_code(code);
        note_panic(&panic("53100", "could not write to file"));
        assert!(check_last_panic().unwrap_err().to_string().starts_with("the disk is full"));
        note_panic(&panic("XX000", "stuck spinlock detected"));
        assert_eq!(check_last_panic(), Ok(()));
    }
}
