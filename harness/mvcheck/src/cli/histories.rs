//! `mvcheck replay` of saved histories. It needs no engine.

use std::path::PathBuf;
use std::time::Instant;

use mvcheck_reports::{Report, Verdict};

use super::arguments::is_history;
use super::{Context, Stop, bad_usage};
use crate::history;

impl Context {
    pub(super) fn check_histories(&self, paths: &[PathBuf]) -> Result<Verdict, Stop> {
        let mut report = Report::default();
        for path in paths {
            let start = Instant::now();
            let name = path.to_string_lossy();
            if !is_history(path) {
                return Err(bad_usage(format!("{name} is no history, and so needs an engine: replay it on its own")));
            }
            let text = mvcheck_slt::read_long_text(path).map_err(bad_usage)?;
            let mut run = history::check(&name, &text).map_err(bad_usage)?;
            run.timing.wall = start.elapsed();
            self.add_replay_commands(&mut run, &[]);
            report.merge(run.into());
        }
        self.publish(report)
    }
}
