//! A private seekdb server: no TCP port, no telemetry, and a data directory that is removed when it stops.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use mvcheck_sql::EngineError;
use rustix::process::Signal;
use tempfile::TempDir;

use super::session::{OceanBaseContext, OceanBaseSession};
use crate::engines::deadline::Deadline;
use crate::engines::disk::check_room;
use crate::engines::install::SEEKDB;
use crate::engines::mysql::Login;
use crate::engines::process::{Process, tail};
use crate::engines::release::Release;
use crate::engines::remote::Client;

const PARAMETERS: [&str; 4] = ["memory_limit=4G", "datafile_size=256M", "datafile_maxsize=4G", "log_disk_size=2G"];
const START_TIME_MAX: Duration = Duration::from_secs(120);
const STOP_TIME_MAX: Duration = Duration::from_secs(20);
/// How long a server that has dropped a connection may take to exit.
const EXIT_TIME_MAX: Duration = Duration::from_secs(3);
/// A socket's whole path must fit in about a hundred bytes.
const TEMPORARY_PATH_BYTES_MAX: usize = 60;

const LOG: &str = "log/seekdb.log";
const OUTPUT: &str = "out.log";

/// The fields drop in order: the server dies before its directory goes.
pub struct Seekdb {
    process: Process,
    /// The server exits once nobody holds this lock, so it ends even if mvcheck is killed outright.
    _lease: File,
    base: TempDir,
    program: PathBuf,
}

impl Seekdb {
    pub fn start(release: Option<&Release>) -> Result<Self, EngineError> {
        Self::of(SEEKDB.entry(&SEEKDB.locate(release)?))
    }

    /// A new server of the same build, with no data.
    pub fn successor(&self) -> Result<Self, EngineError> {
        Self::of(self.program.clone())
    }

    fn of(program: PathBuf) -> Result<Self, EngineError> {
        let (base, lease) = prepare().map_err(|error| not_started(&format!("no data directory: {error}")))?;
        let process = launch(&program, base.path())?;
        let mut server = Self { process, _lease: lease, base, program };
        server.wait_until_ready()?.map_err(|output| not_started(&output))?;
        Ok(server)
    }

    pub fn options(&self) -> Login {
        Login::private(&self.base.path().join("run/sql.sock"))
    }

    /// Asks the server to stop, and kills it if it will not.
    pub fn stop(&mut self) -> Result<(), EngineError> {
        self.process.signal(Signal::TERM);
        self.process.wait(Deadline::after(STOP_TIME_MAX))?;
        self.kill();
        Ok(())
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Starts a stopped server on the same data. The inner error is why it did not recover.
    pub fn start_again(&mut self) -> Result<Result<(), String>, EngineError> {
        self.process = launch(&self.program, self.base.path())?;
        let readiness = self.wait_until_ready()?;
        if readiness.is_err() {
            self.check_disk()?;
        }
        Ok(readiness)
    }

    pub fn check_disk(&self) -> Result<(), EngineError> {
        check_room(self.base.path())
    }

    /// Why the server died, if it has.
    pub fn crash_output(&mut self) -> Option<String> {
        let status = self.process.wait(Deadline::after(EXIT_TIME_MAX)).ok()??;
        let log = self.read(LOG);
        let output = self.read(OUTPUT);
        let report = log.lines().chain(output.lines()).find(|line| line.contains("CRASH ERROR"));
        Some(format!("seekdb ended with {status}\n{}", tail(report.unwrap_or(&output).as_bytes())).trim_end().into())
    }

    fn wait_until_ready(&mut self) -> Result<Result<(), String>, EngineError> {
        let deadline = Deadline::after(START_TIME_MAX);
        let readiness = deadline.poll(|| {
            if self.process.status().is_some() {
                return Ok(self.crash_output().map(Err));
            }
            // On old data it announces its start while it still refuses connections.
            let options = self.options();
            let open_connection = || OceanBaseSession::connect(options, OceanBaseContext::default());
            let ready = self.read(LOG).contains("observer start success")
                && Client::connect(deadline, open_connection)?.is_ok();
            Ok(ready.then_some(Ok(())))
        })?;
        Ok(readiness.unwrap_or_else(|| Err(format!("seekdb was not ready after {} s", START_TIME_MAX.as_secs()))))
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.base.path().join(file)).unwrap_or_default()).into_owned()
    }
}

fn prepare() -> io::Result<(TempDir, File)> {
    let parent = Some(env::temp_dir()).filter(|path| path.as_os_str().len() <= TEMPORARY_PATH_BYTES_MAX);
    let mut builder = tempfile::Builder::new();
    // Whoever can reach the socket is root on the server.
    builder.prefix("mvcheck-seekdb-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let base = builder.tempdir_in(parent.unwrap_or_else(|| "/tmp".into()))?;
    fs::create_dir(base.path().join("run"))?;
    let lease = File::create(base.path().join("run/seekdb.clients"))?;
    lease.lock_shared()?;
    Ok((base, lease))
}

fn launch(program: &Path, base: &Path) -> Result<Process, EngineError> {
    // An earlier run's log would say that the server is ready.
    let _ = fs::remove_file(base.join(LOG));
    let spawn = || {
        let output = File::create(base.join(OUTPUT))?;
        Process::spawn(
            Command::new(program)
                // Without these it reports to its vendor, and listens on every interface with a passwordless root.
                .env("TELEMETRY_ENABLED", "false")
                .args(["--nodaemon", "--embedded", "--log-level", "WARN", "--base-dir"])
                .arg(base)
                .args(PARAMETERS.into_iter().flat_map(|parameter| ["--parameter", parameter]))
                .stdin(Stdio::null())
                .stdout(output.try_clone()?)
                .stderr(output),
        )
    };
    spawn().map_err(|error| not_started(&format!("{}: {error}", program.display())))
}

fn not_started(cause: &str) -> EngineError {
    EngineError::Unavailable(format!(
        "seekdb did not start: {cause}\nEach job needs 1 GB of memory and 3 GB in the temporary folder (TMPDIR), \
         and the machine needs a network interface other than loopback."
    ))
}
