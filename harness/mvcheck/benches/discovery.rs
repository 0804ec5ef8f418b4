//! The figures of docs/performance.md on discovery: what a campaign that knows no defect has found, minute by minute.
//!
//! `cargo bench --bench discovery -- turso 500000` takes that engine and first seed. `no-corpus` leaves out the other
//! engines' repros, `no-feedback` gives the seeds an end, and `2m` stops sooner. It never fails on a figure.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mvcheck::engines::installable;
use mvcheck_reports::{FindingKind, Grouping, Report, Totals};

const FINDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../reports/findings");
const MINUTES: [u64; 4] = [1, 2, 5, 10];

fn main() {
    let first_seed: u64 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(0);
    let is_named = |engine: &&str| is_given(engine);
    let takes_all = !installable().iter().any(is_named);
    for engine in installable().into_iter().filter(|engine| has_findings(engine) && (takes_all || is_named(engine))) {
        println!("{engine}");
        search(engine, first_seed);
    }
}

fn is_given(word: &str) -> bool {
    std::env::args().any(|argument| argument == word)
}

fn has_findings(engine: &str) -> bool {
    Path::new(FINDINGS).join(engine).is_dir()
}

fn mvcheck<const N: usize>(arguments: [&str; N]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
    command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn search(engine: &str, first_seed: u64) {
    assert!(mvcheck(["install", engine]).status().unwrap().success(), "{engine} cannot be installed");
    let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join("discovery").join(engine);
    let _ = std::fs::remove_dir_all(&out);
    let last_minute = MINUTES.into_iter().find(|minutes| is_given(&format!("{minutes}m"))).unwrap_or(10);
    let last_seed = if is_given("no-feedback") { (first_seed + 100_000).to_string() } else { String::new() };
    let mut sim = mvcheck(["sim", "--engine", engine, "--seeds", &format!("{first_seed}..{last_seed}")]);
    sim.args(["--duration", &format!("{last_minute}m"), "--shrink-time", &format!("{}s", 9 * last_minute)]);
    // Its own repros would give the answers away.
    sim.arg("--no-published-corpus");
    let corpus = repros_of_others(engine);
    if !is_given("no-corpus") {
        sim.arg("--corpus").arg(corpus.path());
    }
    let mut campaign = sim.arg("--out").arg(&out).stderr(Stdio::inherit()).spawn().unwrap();
    let start = Instant::now();
    let known = format!("{FINDINGS}/{engine}/known.txt");
    let matched = |run: &Path, name: &str| {
        mvcheck(["merge", "--known", &known, "--out"]).arg(out.with_extension(name)).arg(run).status().unwrap();
        Report::read(&out.with_extension(name)).unwrap()
    };
    for minutes in MINUTES.into_iter().filter(|minutes| *minutes <= last_minute) {
        std::thread::sleep(Duration::from_secs(60 * minutes).saturating_sub(start.elapsed()));
        println!("  {minutes} min: {}", tally(matched(&out.join("unfinished"), &format!("{minutes}m"))));
    }
    campaign.wait().unwrap();
    println!("  at its end, after {} s: {}", start.elapsed().as_secs(), tally(matched(&out, "end")));
}

fn repros_of_others(engine: &str) -> tempfile::TempDir {
    let corpus = tempfile::tempdir().unwrap();
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let others = entries(Path::new(FINDINGS)).filter(|it| !it.file_name().to_string_lossy().starts_with(engine));
    for file in others.flat_map(|folder| entries(&folder.path())) {
        std::fs::copy(file.path(), corpus.path().join(file.file_name())).unwrap();
    }
    corpus
}

/// Only a shrunk finding counts. The published defects, which the campaign is not told of, are matched afterwards.
fn tally(report: Report) -> String {
    let findings = report.findings().into_iter().map(|(_, finding)| finding);
    let shrunk: Vec<_> =
        findings.filter(|it| it.kind != FindingKind::Deviation && it.grouping != Grouping::Rule).collect();

    // In the list, a row that begins with an arrow has the cause of the one above it.
    let list = std::fs::read_to_string(format!("{FINDINGS}/README.md")).unwrap();
    let cause = |repro| list[..list.find(&format!("[{repro}]")).unwrap() + 1].rfind("\n| [");
    let causes: BTreeSet<_> = shrunk.iter().flat_map(|finding| &finding.known_as).map(cause).collect();
    let Totals { scenarios, views, checks, unexamined, .. } = report.totals();
    let unlisted = shrunk.iter().filter(|it| !it.known).count();
    format!(
        "{} published defects and {unlisted} other findings; {unexamined} failures unexamined; \
         {scenarios} scenarios, {views} views, {checks} checks",
        causes.len()
    )
}
