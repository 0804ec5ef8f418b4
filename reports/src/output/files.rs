//! A report on disk. A reader sees the old file or the new one, whenever the writer is killed.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::Deserialize;

use super::json::FORMAT;
use crate::report::Report;

pub(crate) const JSON_FILE: &str = "report.json";
const JSON_BYTES_MAX: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{name}: not an mvcheck report: {cause}")]
    Malformed { name: String, cause: String },
    #[error("{name}: the report has format {found}, and this version of mvcheck reads format {FORMAT}")]
    UnknownFormat { name: String, found: u64 },
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> ReportError {
    |source| ReportError::Io { path: path.into(), source }
}

impl Report {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has only string and integer keys") + "\n"
    }

    /// `name` is for messages.
    pub fn from_json(name: &str, text: &str) -> Result<Self, ReportError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        match serde_json::from_str(text).map_err(|error| malformed(name, error))? {
            Versioned { format: FORMAT } => serde_json::from_str(text).map_err(|error| malformed(name, error)),
            Versioned { format } => Err(ReportError::UnknownFormat { name: name.into(), found: format }),
        }
    }

    /// Reads a `report.json`, or the one in a folder.
    pub fn read(path: &Path) -> Result<Self, ReportError> {
        let path = if path.is_dir() { path.join(JSON_FILE) } else { path.into() };
        let name = path.to_string_lossy();
        let mut bytes = Vec::new();
        fs::File::open(&path).and_then(|file| file.take(JSON_BYTES_MAX).read_to_end(&mut bytes)).map_err(at(&path))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            _ if bytes.len() as u64 == JSON_BYTES_MAX => {
                Err(malformed(&name, format!("it has {} MiB or more", JSON_BYTES_MAX >> 20)))
            }
            (_, _, true) => Err(malformed(&name, "it is not UTF-8")),
            (text, _, false) => Self::from_json(&name, &text),
        }
    }
}

fn malformed(name: &str, cause: impl fmt::Display) -> ReportError {
    ReportError::Malformed { name: name.into(), cause: cause.to_string() }
}

/// Replaces the file in one step, making its folder if need be. A file that already has this text is left alone.
pub fn write_atomically(path: &Path, text: &str) -> Result<(), ReportError> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|file| file.len() == text.len() as u64)
        && fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes())
    {
        return Ok(());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        fs::create_dir_all(folder)?;
        // Unlike the default temporary file, this one gets the permissions of any new file.
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(at(path))
}
