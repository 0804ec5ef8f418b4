//! A stand-in for a server of MySQL's family, on a socket. It lets anyone in, and a function answers each statement.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;

use tempfile::TempDir;

pub enum Answer {
    Done,
    /// One row of text.
    Row(&'static [&'static str]),
    Error(u16),
    HangUp,
}

pub struct StandIn {
    folder: TempDir,
}

impl StandIn {
    pub fn start(answer: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let listener = UnixListener::bind(folder.path().join("sql.sock")).unwrap();
        let answer = Arc::new(answer);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let answer = answer.clone();
                thread::spawn(move || Peer { stream, sequence: 0 }.serve(&*answer));
            }
        });
        Self { folder }
    }

    /// The value for `--engine`.
    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://?socket={}/sql.sock", self.folder.path().display())
    }
}

const OK: &[u8] = b"\0\0\0\x02\0\0\0";
const END: &[u8] = b"\xfe\0\0\x02\0";
const QUERY: u8 = 3;

struct Peer {
    stream: UnixStream,
    sequence: u8,
}

impl Peer {
    fn serve(&mut self, answer: &dyn Fn(&str) -> Answer) -> io::Result<()> {
        let (version, salt) = (b"\x0a5.7.25\0\x01\0\0\0", b"12345678\0");
        let capabilities = b"\x08\x82\x2d\x02\x00\x08\x00\x15";
        self.send(&[version, salt, capabilities, &[0; 10], b"123456789012\0mysql_native_password\0"])?;
        self.receive()?;
        self.send(&[OK])?;
        while let [QUERY, text @ ..] = &self.receive()?[..] {
            let text = String::from_utf8_lossy(text);
            match if text == "SELECT @@max_allowed_packet" { Answer::Row(&["1048576"]) } else { answer(&text) } {
                Answer::Done => self.send(&[OK])?,
                Answer::Row(cells) => self.send_row(cells)?,
                Answer::Error(code) => self.send(&[b"\xff", &code.to_le_bytes(), b"#HY000scripted error"])?,
                Answer::HangUp => break,
            }
        }
        Ok(())
    }

    fn send_row(&mut self, cells: &[&str]) -> io::Result<()> {
        self.send(&[&[cells.len() as u8]])?;
        for _ in cells {
            // A VARCHAR called `c`.
            self.send(&[b"\x03def\0\0\0\x01c\0\x0c\x2d\0\xff\0\0\0\xfd\0\0\0\0\0"])?;
        }
        self.send(&[END])?;
        let mut row = Vec::new();
        for cell in cells {
            row.push(cell.len() as u8);
            row.extend(cell.bytes());
        }
        self.send(&[&row])?;
        self.send(&[END])
    }

    fn send(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let body = parts.concat();
        let header = [body.len() as u8, 0, 0, self.sequence];
        self.sequence += 1;
        self.stream.write_all(&[&header, &body[..]].concat())
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut header = [0; 4];
        self.stream.read_exact(&mut header)?;
        self.sequence = header[3] + 1;
        let mut body = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
        self.stream.read_exact(&mut body)?;
        Ok(body)
    }
}
