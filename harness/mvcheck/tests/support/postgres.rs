//! A throw-away PostgreSQL cluster, from the binaries installed on this machine.

use std::env;
use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::certificate::Certificate;

pub const PASSWORD: &str = "correct-horse";

pub struct Cluster {
    folder: TempDir,
    pub port: u16,
}

impl Cluster {
    /// A cluster that listens on a socket only. It panics if PostgreSQL is not installed.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// The same, with more arguments for `initdb`.
    pub fn start_with(arguments: &[&str]) -> Self {
        let cluster = Self::initialise(5432, arguments);
        cluster.launch("-c listen_addresses=''");
        cluster
    }

    /// One that also listens on a loopback port, where it wants TLS and [`PASSWORD`].
    pub fn start_with_tls() -> (Self, Certificate) {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster = Self::initialise(port, &[]);
        let files = Certificate::write_to(&cluster.data());
        hand_over(&files.key);
        let rules = "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n";
        fs::write(cluster.data().join("pg_hba.conf"), rules).unwrap();
        cluster.launch("-c listen_addresses=127.0.0.1 -c ssl=on");
        cluster.psql(&format!("ALTER USER postgres PASSWORD '{PASSWORD}'"));
        (cluster, files)
    }

    /// The value for `--engine`.
    pub fn url(&self) -> String {
        self.url_for("postgres")
    }

    pub fn url_for(&self, user: &str) -> String {
        format!("postgres://{user}@localhost:{}?socket={}", self.port, self.folder().display())
    }

    /// The folder that holds the socket.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn pg_ctl(&self, arguments: &[&str]) {
        output(self.tool("pg_ctl").arg("--log=server.log").args(arguments));
    }

    /// Runs SQL in the `postgres` database without going through mvcheck.
    pub fn psql(&self, sql: &str) -> String {
        self.psql_in("postgres", sql)
    }

    pub fn psql_in(&self, database: &str, sql: &str) -> String {
        let port = self.port.to_string();
        let arguments = ["-XAtq", "-U", "postgres", "-d", database, "-p", &port, "-c", sql, "-h"];
        output(self.tool("psql").args(arguments).arg(self.folder()))
    }

    fn initialise(port: u16, arguments: &[&str]) -> Self {
        let cluster = Self { folder: TempDir::with_prefix("mvcheck-pg-").unwrap(), port };
        fs::set_permissions(cluster.folder.path(), Permissions::from_mode(0o700)).unwrap();
        hand_over(cluster.folder.path());
        output(
            cluster
                .tool("initdb")
                .args(["--no-sync", "--auth=trust", "--username=postgres", "--locale=C.UTF-8"])
                .args(arguments),
        );
        cluster
    }

    fn launch(&self, settings: &str) {
        let options = format!("-p {} -k '{}' -c fsync=off {settings}", self.port, self.folder.path().display());
        self.pg_ctl(&["start", "--wait", "-o", &options]);
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(binaries().join(name));
        command.current_dir(self.folder.path()).env("PGDATA", self.data());
        if let Some((user, group)) = unprivileged() {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.tool("pg_ctl").args(["stop", "--wait", "--mode=immediate"]).output();
    }
}

/// Debian keeps the server's programs off the PATH.
pub fn binaries() -> PathBuf {
    let debian =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|entry| entry.path().join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .chain(debian)
        .find(|folder| ["initdb", "pg_ctl", "psql"].iter().all(|tool| folder.join(tool).is_file()));
    found.expect("PostgreSQL is not installed: install the `postgresql` package, or put initdb on the PATH")
}

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
fn unprivileged() -> Option<(u32, u32)> {
    rustix::process::geteuid().is_root().then_some((65534, 65534))
}

fn hand_over(path: &Path) {
    if let Some((user, group)) = unprivileged() {
        chown(path, Some(user), Some(group)).unwrap();
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}
