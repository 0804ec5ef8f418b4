//! A throw-away certificate for `localhost` that is its own authority.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Certificate {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Certificate {
    pub fn write_to(folder: &Path) -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let files = Self { certificate: folder.join("server.crt"), key: folder.join("server.key") };
        fs::write(&files.certificate, made.cert.pem()).unwrap();
        fs::write(&files.key, made.signing_key.serialize_pem()).unwrap();
        files
    }
}
