//! `mvcheck mutants`: how soon simulation alone catches each fault that can be planted in the embedded engine.

use std::ops::Range;
use std::time::{Duration, Instant};

use mvcheck_reports::{self as reports, Run};
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, Failure, GeneratorOptions, generate, run, run_simplifying, shrink};
use mvcheck_sql::EngineError;
use mvcheck_sqlite::{Mutant, SqliteEngine};

use crate::campaign::DriverKind;
use crate::interrupt;
use crate::report::Statistics;
use crate::workers::Workers;

/// The same search for each mutant: seed after seed on one core, until the first failure.
pub struct MutantSearch {
    pub generator: GeneratorOptions,
    /// Without one, only the mutants that need a race get any.
    pub driver: Option<DriverKind>,
    pub seeds: Range<u64>,
    /// A mutant that lasts this long has survived.
    pub time_limit: Duration,
}

impl MutantSearch {
    /// The workers' engines are the sound ones, on which each repro must pass.
    pub fn run(&self, workers: &mut Workers, mutants: &[Mutant]) -> Run {
        let mut statistics = Statistics::default();
        let mut lines = Vec::new();
        for (mutant, (part, line)) in mutants.iter().zip(workers.map(mutants, |sound, it| self.find(sound, *it))) {
            statistics.add(part);
            match line {
                Ok(line) => lines.push(line),
                Err(error) => statistics.give_up(format!("the search for {mutant} was given up: {error}")),
            }
        }
        // A rule that caught a mutant has not passed, and one that did not says nothing.
        Run { mutants: lines, rules: Vec::new(), ..statistics.into_run(workers.profile().summary()) }
    }

    fn find(&self, sound: &mut Database, mutant: Mutant) -> (Statistics, Result<reports::MutantResult, EngineError>) {
        let mut statistics = Statistics::default();
        let line = SqliteEngine::new(Some(mutant)).map(Database::of).and_then(|mut faulty| {
            let mut line = reports::MutantResult { name: mutant.to_string(), ..Default::default() };
            let Some(failure) = self.search(&mut faulty, mutant, &mut statistics, &mut line)? else { return Ok(line) };
            let repro = shrink(&mut faulty, failure, &mut |_| !interrupt::requested())?.failure;
            require_pass(sound, &repro)?;
            let rule = Some(repro.violation.rule.to_string());
            Ok(reports::MutantResult { caught: true, rule, statements: Some(repro.events.len()), ..line })
        });
        (statistics, line)
    }

    fn search(
        &self,
        faulty: &mut Database,
        mutant: Mutant,
        statistics: &mut Statistics,
        line: &mut reports::MutantResult,
    ) -> Result<Option<Failure>, EngineError> {
        let start = Instant::now();
        let races = self.driver.map_or(mutant.needs() == Some("race"), DriverKind::has_races);
        let generator = GeneratorOptions { races, ..self.generator.clone() };
        for seed in self.seeds.clone().take_while(|_| start.elapsed() < self.time_limit) {
            if interrupt::requested() {
                return Err(EngineError::Interrupted);
            }
            let history = run_simplifying(faulty, &generate(&generator, Choices::from_seed(seed)));
            statistics.count(&history);
            line.scenarios += 1;
            line.time = start.elapsed();
            if let Some(failure) = history.failures.into_iter().next() {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }
}

/// A failure that needs no mutant is a false alarm or a defect of the engine's own, and no catch.
fn require_pass(sound: &mut Database, repro: &Failure) -> Result<(), EngineError> {
    let history = run(sound, &repro.scenario());
    match history.failures.first() {
        None => history.stopped.map_or(Ok(()), Err),
        Some(failure) => {
            Err(EngineError::Unavailable(format!("its repro breaks {} without it too", failure.violation.rule)))
        }
    }
}
