//! What an address asks of TLS.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub mode: TlsMode,
    /// Without it, any certificate will do.
    pub trust: Option<Trust>,
    pub identity: Option<ClientIdentity>,
    pub versions: RangeInclusive<TlsVersion>,
    /// Whether the handshake names the host (SNI).
    pub names_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsMode {
    Off,
    /// Encrypts only if the server insists.
    Allow,
    /// Encrypts if the server can.
    Prefer,
    Require,
}

/// What the server's certificate is checked against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trust {
    pub authorities: Authorities,
    pub checks_host: bool,
    /// Revocation lists, or folders of them.
    pub revocations: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Authorities {
    /// The public ones, which are built in, and those in this file.
    PublicAnd(Option<PathBuf>),
    Only(PathBuf),
    /// The operating system's.
    System,
}

/// The client's own certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientIdentity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum TlsVersion {
    #[strum(serialize = "TLSv1")]
    V1_0,
    #[strum(serialize = "TLSv1.1")]
    V1_1,
    #[strum(serialize = "TLSv1.2")]
    V1_2,
    #[strum(serialize = "TLSv1.3")]
    V1_3,
}

impl Authorities {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::PublicAnd(file) => file.as_deref(),
            Self::Only(file) => Some(file),
            Self::System => None,
        }
    }
}

impl Tls {
    pub fn new(mode: TlsMode) -> Self {
        Self { mode, trust: None, identity: None, versions: TlsVersion::V1_2..=TlsVersion::V1_3, names_host: true }
    }
}
