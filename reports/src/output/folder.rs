//! The folder that `--out` names: every form of a report, and its repros.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::files::{JSON_FILE, ReportError, at, write_atomically};
use crate::report::Report;

impl Report {
    /// Writes `report.json`, `report.html`, `junit.xml`, and each finding's `.slt` and `.md` under `repros`.
    pub fn write_all(&self, folder: &Path) -> Result<(), ReportError> {
        for (run, finding) in self.findings() {
            let repro = folder.join(finding.repro(&run.engine));
            write_atomically(&repro, &finding.script)?;
            write_atomically(&repro.with_extension("md"), &run.markdown(finding))?;
        }
        write_atomically(&folder.join("report.html"), &self.to_html())?;
        write_atomically(&folder.join("junit.xml"), &self.to_junit())?;
        // Last, so that it never names a repro that is not there.
        write_atomically(&folder.join(JSON_FILE), &self.to_json())
    }

    /// Removes from the folder the repros of an `earlier` report that this one does not have. One that has been
    /// edited since is someone's work, and stays.
    pub fn remove_stale_repros(&self, earlier: &Self, folder: &Path) -> Result<(), ReportError> {
        let current: BTreeSet<String> = self.findings().iter().map(|(run, it)| it.repro(&run.engine)).collect();
        for (run, finding) in earlier.findings() {
            let name = finding.repro(&run.engine);
            let repro = folder.join(finding.repro(&run.engine));
            let is_edited = fs::read(&repro).is_ok_and(|bytes| bytes != finding.script.as_bytes());
            if current.contains(&name) || is_edited {
                continue;
            }
            for path in [repro.with_extension("md"), repro].iter().filter(|path| path.exists()) {
                fs::remove_file(path).map_err(at(path))?;
            }
        }
        Ok(())
    }
}
