//! A folder of migrations, as the usual tools lay it out.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::load::scripts_at;
use crate::error::ScriptError;
use crate::text::regex;

static UNDOING_FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)(^|[._-])(down|undo|rollback)\.sql$|^U[\d._]+__"));
static UNDOING_PART: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im)^--\s*(\+goose\s+|\+migrate\s+|migrate:)down\b"));
/// Dashes split a date, and dots or underscores the parts of one of Flyway's versions.
static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^V(?<parts>\d+([._]\d+)*)|^(?<number>\d[\d-]*)"));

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
