//! What a command leaves behind: the summary on the terminal, and the report's files.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use mvcheck_model::Rule;
use mvcheck_reports::{
    EngineId, FindingKind, Inconclusive, Report, ReportError, Run, Style, Verdict, is_history, printable,
};
use strum::VariantArray;

use super::arguments::DEADLINE_DEFAULT;
use super::{Context, Stop, bad_usage};
use crate::engines::{EngineSpec, mask_passwords};
use crate::triage::settle;

const OUT_DEFAULT: &str = "mvcheck-out";

/// A reader that has gone, as `head` does or a terminal that hangs up, is no reason to fail. A full disk is.
pub(super) fn print(text: &str) -> Result<(), Stop> {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe && !crate::interrupt::requested() => {
            Err(bad_usage(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Says something about the run that is no part of its report.
pub(super) fn notify(message: impl Display) {
    // A mistyped command can put a URL where a file's name or another value should be.
    let lines: Vec<_> = message.to_string().lines().map(|line| printable(&mask_passwords(line))).collect();
    let _ = writeln!(std::io::stderr(), "mvcheck: {}", lines.join("\n"));
}

/// The words as a command to paste.
pub(super) fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}

/// The options that have a value other than their default.
pub(super) fn replay_options(valued: &[(&str, Option<String>)], allow_global: bool) -> Vec<String> {
    let defaults = [("--engine", EngineSpec::default().to_string()), ("--deadline", DEADLINE_DEFAULT.into())];
    let given = valued.iter().filter_map(|(name, value)| Some((*name, value.clone()?)));
    let words = given.filter(|option| !defaults.contains(option)).flat_map(|(name, value)| [name.into(), value]);
    words.chain(allow_global.then(|| "--allow-global".into())).collect()
}

impl Context {
    /// Every option that a failure of this run may need in order to recur.
    pub(super) fn replay_options(&self) -> Vec<String> {
        let valued = [
            ("--engine", Some(self.engine.to_string())),
            ("--profile", self.common.profile.clone()),
            ("--mutant", self.common.mutant.clone()),
            ("--dialect", self.common.dialect.map(|dialect| dialect.to_string())),
            ("--deadline", Some(humantime::format_duration(self.common.deadline).to_string())),
        ];
        replay_options(&valued, self.common.allow_global)
    }

    pub(super) fn out(&self) -> &Path {
        self.common.out.as_deref().unwrap_or(Path::new(OUT_DEFAULT))
    }

    pub(super) fn add_replay_commands(&self, run: &mut Run, options: &[String]) {
        for finding in &mut run.findings {
            let repro = self.out().join(finding.repro(&run.engine)).to_string_lossy().into_owned();
            let mut words = vec!["mvcheck", "replay", finding.replay_file.as_ref().unwrap_or(&repro)];
            words.extend(options.iter().map(String::as_str).filter(|_| !is_history(&finding.script)));
            if finding.kind == FindingKind::Deviation && !run.engine.is_built_in() {
                words.push("--strict");
            }
            finding.replay = quoted(words);
        }
    }

    pub(super) fn publish(&self, mut report: Report) -> Result<Verdict, Stop> {
        report.strict |= self.common.strict || report.is_of_built_in_engines();
        settle(&mut report, self.known.as_ref());
        self.allow_unchecked(&mut report);
        // The report is written even if the summary cannot be.
        let printed = print(&report.summary(Style { verbose: self.common.verbose, ..Style::for_stdout() }));
        if self.common.out.is_some() || !report.findings().is_empty() {
            self.write(&report).map_err(bad_usage)?;
            print(&format!("The report is in {}\n", self.out().join("report.html").display()))?;
        }
        printed.map(|()| report.verdict())
    }

    fn allow_unchecked(&self, report: &mut Report) {
        for name in self.common.allow_unchecked.iter().map(|name| name.trim()) {
            let views = report.runs.iter_mut().flat_map(|run| &mut run.views);
            let mut named = views.filter(|view| view.name.eq_ignore_ascii_case(name)).peekable();
            if named.peek().is_none() {
                notify(format!("--allow-unchecked names `{name}`, and the run has no such view"));
            }
            for view in named {
                view.allowed = true;
            }
        }
    }

    fn write(&self, report: &Report) -> Result<(), ReportError> {
        let earlier = Report::read(self.out()).ok().filter(|_| !self.replays_from_out);
        report.write_all(self.out())?;
        earlier.map_or(Ok(()), |earlier| report.remove_stale_repros(&earlier, self.out()))
    }

    /// An engine that cannot be reached leaves a report too, if one was asked for, so that CI can tell why.
    pub(super) fn unreachable(&self, reason: &str) -> Stop {
        let mut run = Run::new(EngineId::new(self.engine.to_string(), ""));
        run.inconclusive.push(Inconclusive::fatal(reason));
        match self.common.out.as_ref().map(|_| self.write(&Report::from(run))) {
            Some(Err(error)) => Stop::Inconclusive(format!("{reason}\n{error}")),
            _ => Stop::Inconclusive(reason.into()),
        }
    }
}

/// Every rule by section, as Markdown.
pub(super) fn rules() -> String {
    let mut text = String::from(
        "# Rules\n\nA *law* binds every engine that has the feature, and breaking it is a failure. Any other rule is from one\n\
         vendor's manual, and differing from it is a deviation.\n",
    );
    for section in Rule::VARIANTS.chunk_by(|a, b| a.section() == b.section()) {
        text += &format!("\n## {}\n\n", section[0].section());
        for rule in section {
            text += &format!("- `{rule}`{}: {}\n", if rule.is_law() { " (law)" } else { "" }, rule.text());
        }
    }
    text
}
