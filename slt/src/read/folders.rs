//! A folder of scripts, or of migrations as the usual tools lay it out.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Cause, Location, ScriptError};
use crate::text::regex;

static UNDOING_FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)(^|[._-])(down|undo|rollback)\.sql$|^U[\d._]+__"));
static UNDOING_PART: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im)^--\s*(\+goose\s+|\+migrate\s+|migrate:)down\b"));
/// Dashes split a date, and dots or underscores the parts of one of Flyway's versions.
static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^V(?<parts>\d+([._]\d+)*)|^(?<number>\d[\d-]*)"));

/// The scripts in a folder and beneath it, in order. Any other path stands for itself.
pub fn scripts_at(path: &Path) -> Result<Vec<PathBuf>, ScriptError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let name = path.to_string_lossy();
    let mut scripts = Vec::new();
    let at = |cause: Cause| cause.at(&Location::of(&name));
    let everything = glob::glob(&format!("{}/**/*", glob::Pattern::escape(&name))).expect("the name is escaped");
    for found in everything {
        let found = found.map_err(|error| at(Cause::Unreadable(error.to_string())))?;
        let is_script = |it: &OsStr| ["slt", "test", "sql"].iter().any(|known| it.eq_ignore_ascii_case(known));
        scripts.extend((found.is_file() && found.extension().is_some_and(is_script)).then_some(found));
    }
    if scripts.is_empty() { Err(at(Cause::NoScripts)) } else { Ok(scripts) }
}

/// The files that build the schema, in the order of their versions. Any other path stands for itself.
pub fn migrations_at(path: &Path) -> Result<Vec<PathBuf>, ScriptError> {
    let mut files = scripts_at(path)?;
    files.retain(|it| it == path || !UNDOING_FILE.is_match(&it.file_name().unwrap_or_default().to_string_lossy()));
    files.sort_by_cached_key(|file| {
        let parts = file.strip_prefix(path).unwrap_or(file).iter().map(|it| it.to_string_lossy().into_owned());
        Vec::from_iter(parts.map(|name| (version_of(&name), name)))
    });
    Ok(files)
}

/// A name without one comes last.
fn version_of(name: &str) -> Vec<u128> {
    let version = VERSION.captures(name).and_then(|it| it.name("parts").or(it.name("number")));
    let parts = version.map_or("", |it| it.as_str()).split(['.', '_']);
    parts.map(|it| it.replace('-', "").parse().unwrap_or(u128::MAX)).collect()
}

/// Without the part that undoes it.
pub(super) fn forward_part(migration: &str) -> &str {
    &migration[..UNDOING_PART.find(migration).map_or(migration.len(), |it| it.start())]
}
