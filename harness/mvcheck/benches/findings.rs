//! The figures of docs/findings.md: how well failures are grouped, with the mutants as ground truth.
//!
//! `cargo bench --bench findings -- 70000` starts at that seed, which also picks the pairs. It never fails on a figure.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use mvcheck_reports::{Finding, FindingKind, Report, Verdict};
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, run};
use mvcheck_slt::{Options, Script};
use mvcheck_sqlite::{Mutant, SqliteEngine};
use strum::VariantArray;

/// A search with no last seed takes the path that a real engine gets: it recognises and steers by what it has found.
const SECONDS: u64 = 3;

fn main() {
    let start: u64 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(0);
    let fresh = start + 1_000_000;
    let folder = tempfile::tempdir().unwrap();
    let known = |mutant: Mutant| folder.path().join(mutant.to_string());

    let alone = in_parallel(Mutant::VARIANTS, |mutant| {
        let report = sim(&[*mutant], start, None);
        std::fs::write(known(*mutant), mvcheck_reports::update("", None, &report).unwrap().text).unwrap();
        let findings = report.findings();
        (findings.len(), findings.iter().filter(|(_, finding)| finding.kind == FindingKind::Deviation).count())
    });
    let found: Vec<Mutant> = alone.iter().filter(|(_, (all, _))| *all > 0).map(|(mutant, _)| *mutant).collect();
    let all: usize = alone.iter().map(|(_, (all, _))| all).sum();
    let deviations: usize = alone.iter().map(|(_, (_, deviations))| deviations).sum();
    let lawbreakers = alone.iter().filter(|(_, (all, deviations))| all > deviations).count();
    println!(
        "{} of {} faults show in {SECONDS} s, with {:.2} findings each",
        found.len(),
        alone.len(),
        all as f64 / found.len() as f64
    );
    println!(
        "{lawbreakers} break a law, with {:.2} findings each that do",
        (all - deviations) as f64 / lawbreakers as f64
    );
    for (mutant, (count, _)) in alone.iter().filter(|(_, (all, _))| *all > 2) {
        println!("  {mutant}: {count}");
    }

    let green = in_parallel(&found, |it| sim(&[*it], fresh, Some(&known(*it))).verdict() == Verdict::Pass);
    share("a fault's known file keeps fresh seeds green", &green);

    let mut choices = Choices::from_seed(start);
    let other = |index: usize| found[(index + 1 + choices.below(found.len() - 1)) % found.len()];
    let pairs: Vec<[Mutant; 2]> = found.iter().zip((0..).map(other)).map(|(one, other)| [*one, other]).collect();
    let apart = in_parallel(&pairs, |[one, other]| {
        let report = sim(&[*one, *other], start, None);
        let needs = |other: Mutant| report.findings().iter().any(|(_, finding)| !fails_with(other, finding));
        needs(*one) && needs(*other)
    });
    share("two faults each get a finding that the other cannot cause", &apart);

    let shown = in_parallel(&pairs, |[one, other]| {
        (0..3).any(|attempt| {
            let report = sim(&[*one, *other], fresh + attempt * 10_000, Some(&known(*one)));
            report.findings().iter().any(|(_, finding)| !finding.known && !fails_with(*one, finding))
        })
    });
    share("beside a known fault, a second is reported as new", &shown);
}

fn sim(mutants: &[Mutant], start: u64, known: Option<&Path>) -> Report {
    let out = tempfile::tempdir().unwrap();
    let names = mutants.iter().map(ToString::to_string).collect::<Vec<_>>();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
    command.args(["sim", "--jobs", "1", "--mutant", &names.join(",")]);
    command.args(["--seeds", &format!("{start}.."), "--duration", &format!("{SECONDS}s")]);
    command.args(known.into_iter().flat_map(|file| [Path::new("--known"), file])).arg("--out").arg(out.path());
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    Report::read(out.path()).unwrap()
}

/// Whether this fault alone makes the finding's repro fail.
fn fails_with(mutant: Mutant, finding: &Finding) -> bool {
    let script = Script::parse("repro.slt", &finding.script, Options::for_engine("sqlite")).unwrap();
    !run(&mut Database::of(SqliteEngine::new([mutant]).unwrap()), &script.scenario()).failures.is_empty()
}

fn share<T: std::fmt::Debug>(what: &str, results: &[(T, bool)]) {
    let misses: Vec<&T> = results.iter().filter(|(_, holds)| !holds).map(|(case, _)| case).collect();
    let hits = results.len() - misses.len();
    let all = results.len();
    println!("{what} in {hits} of {all} runs, or {:.1}%", 100.0 * hits as f64 / all as f64);
    for miss in misses {
        println!("  not for {miss:?}");
    }
}

fn in_parallel<I: Copy + Sync + Send, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<(I, T)> {
    let queue = Mutex::new(items.iter());
    let results = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for item in std::iter::from_fn(|| queue.lock().unwrap().next()) {
                    let result = work(item);
                    results.lock().unwrap().push((*item, result));
                }
            });
        }
    });
    results.into_inner().unwrap()
}
