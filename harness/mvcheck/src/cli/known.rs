//! `--known`, and `mvcheck known`.

use std::path::Path;

use mvcheck_reports::{Known, KnownUpdate, Report, update, write_atomically};

use super::output::{notify, print};
use super::{Stop, bad_usage};
use crate::report::migrated;
use crate::triage::settle;

pub(super) fn read(path: &Path) -> Result<Known, Stop> {
    let known = crate::known::read(path).map_err(bad_usage)?;
    crate::known::warning(&known, path).into_iter().for_each(notify);
    Ok(known)
}

/// Prints a file for the report's findings, or brings one up to date with them.
pub(super) fn write(report: &Path, file: Option<&Path>) -> Result<(), Stop> {
    let mut report = Report::read(report).map(migrated).map_err(bad_usage)?;
    let existing = file.filter(|file| file.exists());
    let known = existing.map(crate::known::read).transpose().map_err(bad_usage)?;
    settle(&mut report, Some(&known.unwrap_or_default()));
    let Some(file) = file else { return print(&update("", None, &report).map_err(bad_usage)?.text) };

    let old = existing.map(mvcheck_slt::read_text).transpose().map_err(bad_usage)?;
    let KnownUpdate { text, added, completed, fixed } =
        update(&file.to_string_lossy(), old.as_deref(), &report).map_err(bad_usage)?;
    let changes = [("added", added), ("completed", completed), ("removed, as fixed,", fixed)];
    let lines: String =
        changes.iter().flat_map(|(verb, names)| names.iter().map(move |it| format!("{verb} {it}\n"))).collect();
    if old.is_some() && lines.is_empty() {
        return print(&format!("{} is up to date\n", file.display()));
    }
    // A symbolic link stays one.
    write_atomically(&file.canonicalize().unwrap_or_else(|_| file.into()), &text).map_err(bad_usage)?;
    print(&lines)
}
