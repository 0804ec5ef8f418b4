//! A stand-in for a server of MySQL's family, on a socket or a loopback port.
//! It lets anyone in, and a function answers each statement.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

use super::certificate::Certificate;

pub enum Answer {
    Done,
    /// One row of text.
    Row(&'static [&'static str]),
    Error(u16),
    HangUp,
}

/// What the greeting says of TLS.
#[derive(Clone)]
pub enum Offer {
    Nothing,
    Tls(Arc<ServerConfig>),
    /// It offers TLS, and hangs up on the handshake.
    BrokenTls,
}

impl Offer {
    pub fn tls(files: &Certificate) -> Self {
        let certificate = CertificateDer::from_pem_file(&files.certificate).unwrap();
        let key = PrivateKeyDer::from_pem_file(&files.key).unwrap();
        #[allow(deprecated)]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key);
        Self::Tls(Arc::new(config.unwrap()))
    }
}

pub struct StandIn {
    /// The URL after its scheme.
    place: String,
    /// For each login, whether it was encrypted.
    logins: Receiver<bool>,
    socket_folder: Option<TempDir>,
}

impl StandIn {
    pub fn start(answer: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("sql.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let logins = listen(move || Ok(Box::new(listener.accept()?.0)), Offer::Nothing, answer);
        Self { place: format!("?socket={}", socket.display()), logins, socket_folder: Some(folder) }
    }

    pub fn start_on_port(offer: Offer, answer: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let place = listener.local_addr().unwrap().to_string();
        let logins = listen(move || Ok(Box::new(listener.accept()?.0)), offer, answer);
        Self { place, logins, socket_folder: None }
    }

    /// The value for `--engine`.
    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.place)
    }

    /// Whether each login since the last call was encrypted.
    pub fn take_logins(&self) -> Vec<bool> {
        self.logins.try_iter().collect()
    }
}

fn listen(
    accept: impl Fn() -> io::Result<Box<dyn Stream>> + Send + 'static,
    offer: Offer,
    answer: impl Fn(&str) -> Answer + Send + Sync + 'static,
) -> Receiver<bool> {
    let (sender, logins) = mpsc::channel();
    let answer = Arc::new(answer);
    thread::spawn(move || {
        while let Ok(stream) = accept() {
            let offer = offer.clone();
            let sender = sender.clone();
            let answer = answer.clone();
            thread::spawn(move || Peer { stream, sequence: 0 }.admit(offer, &sender)?.serve(&*answer));
        }
    });
    logins
}

const OK: &[u8] = b"\0\0\0\x02\0\0\0";
const END: &[u8] = b"\xfe\0\0\x02\0";
const QUERY: u8 = 3;
/// In the second byte of either side's capabilities.
const TLS_FLAG: u8 = 0x08;

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

struct Peer {
    stream: Box<dyn Stream>,
    sequence: u8,
}

impl Peer {
    fn admit(mut self, offer: Offer, logins: &Sender<bool>) -> io::Result<Self> {
        let version = b"\x0a5.7.25\0\x01\0\0\0";
        let salt = b"12345678\0";
        let mut capabilities = *b"\x08\x82\x2d\x02\x00\x08\x00\x15";
        if !matches!(offer, Offer::Nothing) {
            capabilities[1] |= TLS_FLAG;
        }
        self.send(&[version, salt, &capabilities, &[0; 10], b"123456789012\0mysql_native_password\0"])?;
        let wants_tls = self.receive()?[1] & TLS_FLAG != 0;
        if wants_tls {
            let Offer::Tls(config) = offer else { return Err(io::ErrorKind::Unsupported.into()) };
            self.stream = Box::new(StreamOwned::new(ServerConnection::new(config).unwrap(), self.stream));
            self.receive()?;
        }
        let _ = logins.send(wants_tls);
        self.send(&[OK])?;
        Ok(self)
    }

    fn serve(&mut self, answer: &dyn Fn(&str) -> Answer) -> io::Result<()> {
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
