//! `mvcheck merge`: one report from those of shards and engines, and from campaigns that did not finish.

use std::path::{Path, PathBuf};

use mvcheck_reports::{FindingKind, Inconclusive, Report, Run, Verdict};

use super::output::{quoted, replay_options};
use super::{Context, Stop, bad_usage};
use crate::campaign::{Folder, Saved, UNFINISHED};
use crate::report::migrated;

impl Context {
    pub(super) fn merge(&self, paths: &[PathBuf]) -> Result<Verdict, Stop> {
        let mut merged = Report::default();
        let mut parts: Vec<(&PathBuf, Run)> = Vec::new();
        for path in paths {
            let mut report = migrated(self.read(path)?);
            for run in &report.runs {
                if let Some((other, _)) = parts.iter().find(|(_, earlier)| have_same_work(earlier, run)) {
                    let other = other.display();
                    let path = path.display();
                    return Err(bad_usage(format!("{other} and {path} hold the same shard, which would count twice")));
                }
                parts.push((
                    path,
                    Run { shards: run.shards.clone(), digest: run.digest, ..Run::new(run.engine.clone()) },
                ));
            }
            // Strictness that is only the embedded engine's own must not reach the others, unless it is what failed.
            let has_deviation = report.findings().iter().any(|(_, it)| it.kind == FindingKind::Deviation && !it.known);
            report.strict &= has_deviation || !report.is_of_built_in_engines();
            merged.merge(report);
        }
        for run in &mut merged.runs {
            run.is_merged = true;
            self.readdress_replay_commands(run);
        }
        self.publish(merged)
    }

    fn read(&self, path: &Path) -> Result<Report, Stop> {
        let inside = Folder::path_in(path);
        let folder = if Saved::is_in(&inside) && !path.join("report.json").exists() { &inside } else { path };
        if !Saved::is_in(folder) {
            let mut report = Report::read(path).map_err(bad_usage)?;
            // The report may be that of an earlier campaign, and say nothing of the one that was killed since.
            for run in report.runs.iter_mut().filter(|_| Saved::is_in(&inside)) {
                run.inconclusive.push(Inconclusive::fatal(format!("{}: {UNFINISHED}", inside.display())));
            }
            return Ok(report);
        }
        let saved = Saved::read(folder).map_err(bad_usage)?;
        let options = saved.replay_options.clone().unwrap_or_else(|| {
            let valued = ["--engine", "--mutant"].map(|name| (name, saved.identity.get(name).cloned()));
            replay_options(&valued, saved.identity.contains_key("--allow-global"))
        });
        let mut report = saved.into_report();
        for run in &mut report.runs {
            self.add_replay_commands(run, &options);
        }
        Ok(report)
    }

    /// A merged report has its own copy of each repro.
    fn readdress_replay_commands(&self, run: &mut Run) {
        for finding in &mut run.findings {
            let repro = finding.repro(&run.engine);
            let mut words = shlex::split(&finding.replay).unwrap_or_default();
            // It follows `mvcheck replay`.
            if let Some(word) = words.get_mut(2).filter(|_| finding.replay_file.is_none()) {
                *word = self.out().join(&repro).to_string_lossy().into_owned();
                finding.replay = quoted(words.iter().map(String::as_str));
            }
        }
    }
}

/// A run that does not name its shards is known by its digest.
fn have_same_work(a: &Run, b: &Run) -> bool {
    let overlap = a.shards.iter().any(|ours| b.shards.iter().any(|theirs| ours.overlaps(theirs)));
    a.engine == b.engine && (overlap || (a.digest == b.digest && a.digest.0 != 0))
}
