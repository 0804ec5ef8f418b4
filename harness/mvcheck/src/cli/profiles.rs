//! `--profile`, and the commands about profiles: `profile`, `discover` and `show`.

use std::path::Path;

use mvcheck_sql::profile::built_in;
use mvcheck_sql::{FullProfile, Speller};

use super::output::notify;
use super::{Context, Stop, bad_usage};
use crate::discover::discover;
use crate::engines::EngineSpec;
use crate::report::listing;

/// A built-in profile's name comes before a file's, which can be written `./NAME`.
pub(super) fn read(name: &str) -> Result<FullProfile, Stop> {
    if let Some(profile) = built_in::get(name) {
        return Ok(profile.clone());
    } else if !Path::new(name).exists() && !name.contains(['.', '/']) {
        return Err(unknown(name));
    }
    let text = mvcheck_slt::read_text(Path::new(name)).map_err(bad_usage)?;
    FullProfile::parse(name, &text).map_err(bad_usage)
}

/// The profile's file, or without a name each profile and its first line.
pub(super) fn text(name: Option<&str>) -> Result<String, Stop> {
    let line = |name| {
        let first = built_in::text(name).and_then(|text| text.lines().next()).unwrap_or_default();
        format!("{name:20}{}\n", first.trim_start_matches("# "))
    };
    match name {
        Some(name) => built_in::text(name).map(String::from).ok_or_else(|| unknown(name)),
        None => Ok(built_in::names().map(line).collect()),
    }
}

fn unknown(name: &str) -> Stop {
    bad_usage(format!("there is no profile `{name}`; there are {}", Vec::from_iter(built_in::names()).join(", ")))
}

impl Context {
    pub(super) fn discover(&self) -> Result<String, Stop> {
        let mut workers = self.open_engines(1)?;
        workers
            .each(|engine| discover(engine, &|line| notify(line)))
            .remove(0)
            .map_err(|error| Stop::Inconclusive(error.to_string()))
    }

    pub(super) fn show(&self, seed: u64, steps: Option<u32>) -> Result<String, Stop> {
        let profile = match (&self.engine, &self.common.engine, &self.options.profile) {
            // These declare nothing beside their profiles, and so need not be installed.
            (EngineSpec::PgIvm | EngineSpec::ClickHouse, _, None) => read(&self.engine.to_string())?,
            (EngineSpec::PgIvm | EngineSpec::ClickHouse, _, Some(chosen)) | (_, None, Some(chosen)) => chosen.clone(),
            _ => self.open_engines(1)?.profile().clone(),
        };
        let mut options = self.generator(profile.clone())?;
        options.steps = steps.map_or(options.steps, |steps| steps as usize);
        let steering = self.known.as_ref().map(crate::known::steering).unwrap_or_default();
        let scenario = steering.scenario(&options, seed);
        let steps: Vec<_> = scenario.steps.iter().map(|step| (step, None)).collect();
        let listed = listing(&steps, Speller::new(&profile, scenario.dialect), scenario.dialect);
        let title = format!("-- Seed {seed} for {}, in the {} dialect.\n", profile.summary().name, scenario.dialect);
        Ok(listed.iter().fold(title, |text, step| text + &step.text() + "\n"))
    }
}
