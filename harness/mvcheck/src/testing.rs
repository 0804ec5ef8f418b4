//! mvcheck as a `cargo test` target: a case for each suite, and one for a simulation.

use std::env;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Completion, Failed, Trial as TestCase};
use mvcheck_reports::{Report, Style, Verdict};
use mvcheck_sim::{Database, GeneratorOptions};
use mvcheck_slt::Suite;
use mvcheck_sql::{Engine, EngineError, FullProfile};

use crate::campaign::{Campaign, parse_seeds};
use crate::confirm::confirm;
use crate::known::Replayed;
use crate::report::Statistics;
use crate::triage::settle;
use crate::workers::Workers;
use crate::{known, scripts};

const SEEDS_VARIABLE: &str = "MVCHECK_SEEDS";
const KNOWN_VARIABLE: &str = "MVCHECK_KNOWN";
/// Unless the seeds are chosen, the simulation ends with whichever of these comes first.
const SEEDS: u64 = 100;
const DURATION: Duration = Duration::from_secs(30);

/// Defines `main` for a test target that has `harness = false`. Its cases are `suite::NAME` for each conformance
/// suite, ignored where the engine lacks what the suite needs, and `simulation`.
///
/// The argument is a function that returns `Result<impl Engine + Send, EngineError>`. Each case calls it for an engine
/// of its own, and cases run side by side. After `baseline =`, a second such function opens an earlier build, and only
/// what has got worse since then fails a case.
///
/// | Variable | Meaning |
/// |---|---|
/// | `MVCHECK_SEEDS` | The simulation's seeds, as in `0..5000` |
/// | `MVCHECK_KNOWN` | A file of known findings, which then fail no case |
///
/// ```no_run
/// # use mvcheck_model::ModelEngine as MyEngine;
/// mvcheck::test_engine!(|| Ok(MyEngine::default()));
/// ```
#[macro_export]
macro_rules! test_engine {
    ($open:expr $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            $crate::run_tests($open)
        }
    };
    ($open:expr, baseline = $baseline:expr $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            $crate::run_tests_beside($open, $baseline)
        }
    };
}

pub fn run_tests<E: Engine + Send + 'static>(open: fn() -> Result<E, EngineError>) -> ExitCode {
    run_cases(open, move || Database::of(open()?).fitted())
}

pub fn run_tests_beside<E: Engine + Send + 'static, B: Engine + Send + 'static>(
    open: fn() -> Result<E, EngineError>,
    baseline: fn() -> Result<B, EngineError>,
) -> ExitCode {
    run_cases(open, move || {
        let baseline = baseline().and_then(|it| Database::of(it).fitted()).map_err(Database::baseline_error)?;
        Database::of(open()?).fitted()?.with_baseline(baseline)
    })
}

trait Opener: Fn() -> Result<Database, EngineError> + Copy + Send + Sync + 'static {}
impl<F: Fn() -> Result<Database, EngineError> + Copy + Send + Sync + 'static> Opener for F {}

/// `open` gives a case its database, with any baseline. Listing the cases takes only the `engine`.
fn run_cases<E: Engine + Send + 'static>(engine: fn() -> Result<E, EngineError>, open: impl Opener) -> ExitCode {
    let arguments = Arguments::from_args();
    let profile = engine().and_then(|it| Database::of(it).fitted()).map(|it| it.profile().clone());
    match profile.map_err(Failed::from).and_then(|profile| cases(&profile, open)) {
        Ok(cases) => libtest_mimic::run(&arguments, cases).exit_code(),
        Err(error) => {
            eprintln!("mvcheck: {}", error.message().unwrap_or_default());
            ExitCode::FAILURE
        }
    }
}

fn cases(profile: &FullProfile, open: impl Opener) -> Result<Vec<TestCase>, Failed> {
    if let Some(path) = env::var_os(KNOWN_VARIABLE)
        && let Some(warning) = known::warning(&known::read(Path::new(&path))?, Path::new(&path))
    {
        eprintln!("mvcheck: {warning}");
    }
    let mut cases = Vec::new();
    for suite in mvcheck_slt::suites() {
        let need = suite.script_for(profile)?.err();
        let is_ignored = need.is_some();
        let case = TestCase::ignorable_test(format!("suite::{}", suite.name), move || match need {
            Some(need) => Ok(Completion::ignored_with(format!("needs {need}"))),
            None => judge(open, |workers, _| run_suite(workers, *suite)).map(|()| Completion::Completed),
        });
        cases.push(case.with_ignored_flag(is_ignored));
    }
    cases.push(TestCase::test("simulation", move || judge(open, simulate)));
    Ok(cases)
}

fn run_suite(workers: &mut Workers, suite: Suite) -> Result<Statistics, Failed> {
    Ok(scripts::run_suites(workers, &[suite])?)
}

fn simulate(workers: &mut Workers, known: &Replayed) -> Result<Statistics, Failed> {
    let chosen = env::var(SEEDS_VARIABLE).ok().map(|text| parse_seeds(&text)).transpose();
    let chosen = chosen.map_err(|error| format!("{SEEDS_VARIABLE}: {error}"))?;
    let generator = GeneratorOptions::new(workers.profile().clone());
    let mut campaign = Campaign::new(generator, chosen.clone().unwrap_or(0..SEEDS));
    campaign.known.clone_from(known);
    campaign.duration = chosen.is_none().then_some(DURATION);
    Ok(campaign.run(workers))
}

/// Does the work on a new engine. Any verdict but a pass fails the case, with the whole report as its message.
fn judge(
    open: impl Opener,
    work: impl FnOnce(&mut Workers, &Replayed) -> Result<Statistics, Failed>,
) -> Result<(), Failed> {
    let known = env::var_os(KNOWN_VARIABLE).map(|path| known::read(Path::new(&path))).transpose()?;
    let mut workers = Workers::open(&open, 1)?;
    let replayed = Replayed::on(&mut workers, known.as_ref(), None);
    let mut statistics = work(&mut workers, &replayed)?;
    replayed.complete(&mut workers, &mut statistics, None);
    let mut run = statistics.into_run(workers.profile().summary());
    confirm(&mut workers, &mut run, None);
    let mut report = Report::from(run);
    report.strict = report.is_of_built_in_engines();
    settle(&mut report, known.as_ref());
    match report.verdict() {
        Verdict::Pass => Ok(()),
        _ => Err(report.summary(Style { color: false, verbose: true }).into()),
    }
}
