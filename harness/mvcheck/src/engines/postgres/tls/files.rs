//! Reading certificates, keys and revocation lists. A file that is missing or holds nothing is an error.

use std::fmt::Display;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use webpki::{CertRevocationList, OwnedCertRevocationList};

pub fn unreadable(path: &Path, why: impl Display) -> String {
    format!("cannot read {}: {why}", path.display())
}

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    all_in(path, "certificate")
}

pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let metadata = fs::metadata(path).map_err(|error| unreadable(path, error))?;
    // As in libpq, root may share a key with a group.
    let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
    if metadata.mode() & forbidden != 0 {
        return Err(format!("others can read the private key {}: run `chmod 600` on it", path.display()));
    }
    Ok(all_in(path, "unencrypted private key")?.remove(0))
}

/// The lists in a file, or in a folder that `openssl rehash` has prepared.
pub fn revocation_lists(path: &Path) -> Result<Vec<CertRevocationList<'static>>, String> {
    let files = if path.is_dir() { hashed_lists(path)? } else { vec![path.into()] };
    let mut lists = Vec::new();
    for file in files {
        for der in all_in::<CertificateRevocationListDer>(&file, "revocation list")? {
            let list = OwnedCertRevocationList::from_der(&der);
            let list = list.map_err(|error| unreadable(&file, format!("it needs a list of version 2 ({error})")))?;
            lists.push(list.into());
        }
    }
    Ok(lists)
}

/// The files called `HASH.r0`, `HASH.r1` and so on.
fn hashed_lists(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let number = |path: &Path| path.extension()?.to_str()?.strip_prefix('r')?.parse::<u32>().ok();
    let entries = fs::read_dir(folder).map_err(|error| unreadable(folder, error))?;
    let files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| number(path).is_some()).collect();
    if files.is_empty() {
        return Err(unreadable(folder, "it has no revocation list that `openssl rehash` has named"));
    }
    Ok(files)
}

fn all_in<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>, String> {
    let items = T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let items = items.map_err(|error| unreadable(path, error))?;
    if items.is_empty() {
        return Err(unreadable(path, format!("it has no {what} in PEM form")));
    }
    Ok(items)
}
