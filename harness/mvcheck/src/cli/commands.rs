//! The commands that run an engine.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use mvcheck_reports::{Inconclusive, Report, Verdict};
use mvcheck_sim::{Database, GeneratorOptions};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::{Capability, Dialect, EngineError, FullProfile, Profile};

use super::arguments::is_history;
use super::{Context, Stop, bad_usage};
use crate::campaign::{Campaign, DriverKind};
use crate::confirm::confirm;
use crate::engines::EngineOptions;
use crate::known::Replayed;
use crate::report::Statistics;
use crate::workers::Workers;
use crate::{interrupt, rewrite_cases, scripts};

/// The simulation that `check` runs. On a server, the time ends it long before the seeds do.
const CHECK_SEEDS: u64 = 400;
const CHECK_DURATION: Duration = Duration::from_secs(60);

impl Context {
    pub(super) fn check(&self) -> Result<Verdict, Stop> {
        self.with_engines(usize::MAX, |workers, known| {
            let mut statistics = scripts::run_suites(workers, mvcheck_slt::suites()).map_err(bad_usage)?;
            statistics.add(rewrite_cases::measure(workers).map_err(bad_usage)?);
            let mut campaign = Campaign::new(self.generator(workers.profile().clone())?, 0..CHECK_SEEDS);
            campaign.known.clone_from(known);
            if self.baseline.is_none() {
                campaign.generator.races = DriverKind::best_for(workers.profile().summary()).has_races();
            }
            campaign.duration = Some(CHECK_DURATION);
            statistics.add(campaign.run(workers));
            Ok(statistics)
        })
    }

    pub(super) fn replay(&self, paths: &[PathBuf], overrides: bool) -> Result<Verdict, Stop> {
        if paths.iter().any(|path| is_history(path)) && !overrides {
            return self.check_histories(paths);
        }
        let files = paths.iter().map(|path| mvcheck_slt::scripts_at(path)).collect::<Result<Vec<_>, _>>();
        let files = files.map_err(bad_usage)?.concat();
        let read = |engine: &str, dialect: Option<Dialect>| {
            files
                .iter()
                .map(|path| Script::read(path, Options { engine, dialect }))
                .collect::<Result<Vec<_>, _>>()
                .map_err(bad_usage)
        };
        let is_plain = |path: &&PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("sql"));
        if let Some(path) = files.iter().find(is_plain).filter(|_| overrides) {
            return Err(bad_usage(format!("{} has no results to override: use a .slt or .test file", path.display())));
        }
        // A missing file should not have to wait for a server to start.
        files.iter().try_for_each(|path| mvcheck_slt::read_text(path).map(drop)).map_err(bad_usage)?;
        self.with_engines(files.len(), |workers, _| {
            let profile = workers.profile().summary();
            let dialect = self.dialect(profile)?;
            let scripts = read(
                &profile.name,
                if profile.has(Capability::AnyDialect) { self.chosen_dialect() } else { Some(dialect) },
            )?;
            if overrides {
                scripts::override_scripts(workers, &scripts, &self.common.allow_unchecked).map_err(bad_usage)
            } else {
                Ok(scripts::run_scripts(workers, &scripts))
            }
        })
    }

    #[cfg(feature = "sqlite")]
    pub(super) fn mutants(&self, arguments: &super::arguments::Mutants) -> Result<Verdict, Stop> {
        if self.engine != crate::engines::EngineSpec::Sqlite
            || self.common.mutant.is_some()
            || self.common.profile.is_some()
        {
            return Err(bad_usage("`mutants` takes no --engine, --profile or --mutant: write `mvcheck mutants NAME…`"));
        }
        arguments.names.iter().try_for_each(|name| super::check_mutant(name, &self.engine))?;
        let mut mutants = <mvcheck_sqlite::Mutant as strum::VariantArray>::VARIANTS.to_vec();
        mutants.retain(|mutant| arguments.names.is_empty() || arguments.names.contains(&mutant.to_string()));

        let start = Instant::now();
        let mut workers = self.open_engines(mutants.len())?;
        let generator = self.generator(workers.profile().clone())?;
        let seeds = arguments.seeds.clone();
        if let Some(driver) = arguments.driver {
            driver.check_available(workers.profile().summary()).map_err(bad_usage)?;
        }
        let mut run =
            crate::mutants::MutantSearch { generator, driver: arguments.driver, seeds, time_limit: arguments.duration }
                .run(&mut workers, &mutants);
        run.timing.wall = start.elapsed();
        self.publish(Report::from(run))
    }

    fn chosen_dialect(&self) -> Option<Dialect> {
        self.common.dialect.or(self.options.profile.as_ref().map(|profile| profile.dialect))
    }

    pub(super) fn dialect(&self, profile: &Profile) -> Result<Dialect, Stop> {
        match self.common.dialect {
            Some(other) if other != profile.dialect && self.common.profile.is_some() => {
                Err(bad_usage(format!("the profile is in the {} dialect: leave out --dialect", profile.dialect)))
            }
            Some(other) if other != profile.dialect && !profile.has(Capability::AnyDialect) => {
                Err(bad_usage(format!("{} speaks only the {} dialect", profile.name, profile.dialect)))
            }
            chosen => Ok(chosen.unwrap_or(profile.dialect)),
        }
    }

    pub(super) fn generator(&self, profile: FullProfile) -> Result<GeneratorOptions, Stop> {
        Ok(GeneratorOptions {
            dialect: self.dialect(profile.summary())?,
            corpus: self.corpus(profile.summary())?,
            mixes_dialects: self.common.dialect.is_none() && self.common.profile.is_none(),
            ..GeneratorOptions::new(profile)
        })
    }

    fn open_engine(&self) -> Result<Database, EngineError> {
        let engine = self.engine.open(&self.options)?;
        let Some(baseline) = &self.baseline else { return Ok(engine) };
        // Beside the same engine, the profile is all that there is to compare.
        let profile = self.options.profile.clone().filter(|_| *baseline != self.engine || self.common.mutant.is_some());
        let baseline = baseline.open(&EngineOptions { mutant: None, profile, ..self.options.clone() });
        engine.with_baseline(baseline.map_err(Database::baseline_error)?)
    }

    pub(super) fn open_engines(&self, jobs_max: usize) -> Result<Workers, Stop> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = self.common.jobs.map_or(self.engine.jobs_on(cores), usize::from).min(jobs_max);
        Workers::open(&|| self.open_engine(), jobs).map_err(|error| match error {
            EngineError::Unsupported(_) if self.common.profile.is_some() => bad_usage(error),
            _ => self.unreachable(&error.to_string()),
        })
    }

    /// Opens the engines, at most `jobs_max` of them, and closes them again before the report is shown.
    pub(super) fn with_engines(
        &self,
        jobs_max: usize,
        work: impl FnOnce(&mut Workers, &Replayed) -> Result<Statistics, Stop>,
    ) -> Result<Verdict, Stop> {
        if self.out().is_file() {
            return Err(bad_usage(format!("{} is a file: give --out a folder", self.out().display())));
        }
        let start = Instant::now();
        let mut workers = self.open_engines(jobs_max)?;
        let known = Replayed::on(&mut workers, self.known.as_ref(), self.chosen_dialect());
        let mut statistics = work(&mut workers, &known)?;
        known.complete(&mut workers, &mut statistics, self.chosen_dialect());
        let mut run = statistics.into_run(workers.profile().summary());
        for name in &workers.profile().clone().left_out {
            run.notes.insert(format!("the profile's `{name}` was left out, since this version of the engine lacks it"));
        }
        confirm(&mut workers, &mut run, self.chosen_dialect());
        if interrupt::requested() {
            run.inconclusive.push(Inconclusive::fatal("the run was interrupted; run it again to its end"));
        }
        // A resumed campaign brings the time of its earlier runs.
        run.timing.wall += start.elapsed();
        run.timing.engine += workers.engine_time();
        drop(workers);
        self.add_replay_commands(&mut run, &self.replay_options());
        self.publish(Report::from(run))
    }
}
