//! A stand-in for a ClickHouse server: the installed chDB, behind an HTTP interface on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::certificate::Certificate;

/// A header could not carry the password as it is.
const LOGIN: &str = "app:sésame";
const LOGIN_IN_BASE64: &str = "YXBwOnPDqXNhbWU=";

pub struct StandIn {
    child: Child,
    pub port: u16,
    _folder: TempDir,
}

impl StandIn {
    /// It installs chDB if that is missing.
    pub fn start(tls: Option<&Certificate>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("clickhouse_stand_in.py")]).arg(folder.path()).arg(LOGIN);
        command.args(tls.iter().flat_map(|it| [&it.certificate, &it.key]));
        command.env("PYTHONPATH", mvcheck::engines::install("clickhouse").unwrap()).env("TZ", "UTC");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Self { child, port, _folder: folder }
    }

    /// The value for `--engine`.
    pub fn url(&self) -> String {
        format!("clickhouse://{LOGIN}@localhost:{}", self.port)
    }

    /// Runs a statement without mvcheck, and gives the cells of its result.
    pub fn query(&self, text: &str) -> Vec<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let headers = format!("Authorization: Basic {LOGIN_IN_BASE64}\r\nContent-Length: {}", text.len());
        write!(stream, "POST / HTTP/1.0\r\n{headers}\r\n\r\n{text}").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        response.split_once("\r\n\r\n").unwrap().1.split_whitespace().map(String::from).collect()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.kill();
    }
}
