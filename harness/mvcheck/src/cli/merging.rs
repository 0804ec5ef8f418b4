//! `mvcheck merge`: one report from those of shards and engines, and from campaigns that did not finish.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mvcheck_reports::{Kind, Report, Run, Verdict};

use super::output::{NOT_SEEN, notify, quoted, replay_options};
use super::{Context, Stop, bad_usage};
use crate::campaign::{Saved, State};
use crate::known;

impl Context {
    pub(super) fn merge(&self, paths: &[PathBuf]) -> Result<Verdict, Stop> {
        let (mut merged, mut seen) = (Report::default(), BTreeSet::new());
        for path in paths {
            let mut report = self.read(path)?;
            // Strictness that is only the embedded engine's own must not reach the others, unless it is what failed.
            let has_deviation = report.findings().iter().any(|(_, it)| it.kind == Kind::Deviation && !it.known);
            report.strict &= has_deviation || !known::has_no_excuse(&report);
            for run in &report.runs {
                let earlier = merged.runs.iter().find(|earlier| earlier.engine == run.engine);
                seen.extend(earlier.into_iter().flat_map(|earlier| seen_by_one(earlier, run)));
            }
            merged.merge(report);
        }
        for run in &mut merged.runs {
            run.notes.retain(|note| !seen.contains(&(run.engine.to_string(), note.clone())));
            self.readdress_replay_commands(run);
        }
        self.publish(merged)
    }

    fn read(&self, path: &Path) -> Result<Report, Stop> {
        let inside = State::folder_in(path);
        let folder = if Saved::is_in(&inside) && !path.join("report.json").exists() { &inside } else { path };
        if !Saved::is_in(folder) {
            if Saved::is_in(&inside) {
                notify(format!(
                    "{} may have more than the report beside it, which is the one merged",
                    inside.display()
                ));
            }
            return Report::read(path).map_err(bad_usage);
        }
        let saved = Saved::read(folder).map_err(bad_usage)?;
        let option = |name| saved.identity.get(name).map(String::as_str);
        let options = replay_options(option("--engine"), option("--mutant"), option("--allow-global").is_some());
        let mut report = saved.into_report();
        report.runs.iter_mut().for_each(|run| self.add_replay_commands(run, &options));
        Ok(report)
    }

    /// A merged report has its own copy of each repro.
    fn readdress_replay_commands(&self, run: &mut Run) {
        for finding in &mut run.findings {
            let (repro, mut words) = (finding.repro(&run.engine), shlex::split(&finding.replay).unwrap_or_default());
            if let Some(word) = words.iter_mut().find(|word| word.ends_with(&repro)) {
                *word = self.out().join(&repro).to_string_lossy().into_owned();
                finding.replay = quoted(words.iter().map(String::as_str));
            }
        }
    }
}

/// The notes of known findings that one run missed and the other did not, each with its engine.
fn seen_by_one(a: &Run, b: &Run) -> Vec<(String, String)> {
    let notes = a.notes.symmetric_difference(&b.notes).filter(|note| note.starts_with(NOT_SEEN));
    notes.map(|note| (a.engine.to_string(), note.clone())).collect()
}
