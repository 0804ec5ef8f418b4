//! Which build of an installable engine to run: the part of `NAME@VERSION` or `NAME@DIR` after the `@`.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Release {
    /// As its package registry numbers it.
    Version(String),
    /// Laid out as `mvcheck install` would leave it.
    Folder(PathBuf),
}

impl From<&str> for Release {
    /// A version goes into a requirement for pip or npm, so it may hold nothing that they would read as more.
    fn from(text: &str) -> Self {
        let is_version = text.starts_with(|it: char| it.is_ascii_digit())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || ".-+".contains(it));
        if is_version { Self::Version(text.into()) } else { Self::Folder(text.into()) }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => f.write_str(version),
            Self::Folder(folder) => folder.display().fmt(f),
        }
    }
}
