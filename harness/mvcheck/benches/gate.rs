//! The figures of docs/gate.md: whether a fault that is planted in a real engine turns the gate red.
//!
//! `cargo bench --bench gate -- 70000` starts at that seed. Further words pick faults by name. It never fails on a figure.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use mvcheck::engines::install;
use mvcheck_reports::{Report, Verdict};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let first_seed: u64 = words.iter().find_map(|word| word.parse().ok()).unwrap_or(0);
    let names: Vec<&String> = words.iter().filter(|word| word.parse::<u64>().is_err()).collect();
    for engine in ["turso", "pg_ivm"] {
        let gate = Gate { engine, package: install(engine).unwrap(), first_seed };
        let folder = std::fs::read_dir(format!("{ROOT}/tests/cases/gate/{engine}")).unwrap();
        let mut faults: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
        faults.sort();
        for fault in faults {
            let name = fault.file_stem().unwrap().to_str().unwrap();
            if names.is_empty() || names.iter().any(|it| *it == name) {
                println!("{engine} {name}: {}; {}", gate.by_baseline(&fault), gate.by_known_file(&fault));
            }
        }
    }
}

struct Gate {
    engine: &'static str,
    package: PathBuf,
    first_seed: u64,
}

impl Gate {
    fn by_baseline(&self, fault: &Path) -> String {
        let (report, seconds) = self.search(fault, &["--baseline", self.engine]);
        let repros = Vec::from_iter(report.findings().into_iter().map(|(_, finding)| &finding.script));
        let failing = repros.iter().filter(|repro| !self.passes_without_fault(repro)).count();
        let hidden = repros.iter().filter(|repro| self.is_taken_for_known(fault, repro)).count();
        let (verdict, all) = (report.verdict(), repros.len());
        format!(
            "beside its baseline {verdict} in {seconds} s; of {all} repros, {failing} fail without it and {hidden} pass for known"
        )
    }

    fn known_file(&self) -> String {
        format!("{ROOT}/../../reports/findings/{}/known.txt", self.engine)
    }

    /// A sound engine has defects that are not published, so only a finding that needs the fault counts.
    fn by_known_file(&self, fault: &Path) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::copy(self.known_file(), &file).unwrap();
        let known = file.path().to_str().unwrap();
        let start = Instant::now();
        let mut gate = Self { package: self.package.clone(), ..*self };
        while start.elapsed().as_secs() < 60 {
            let (report, _) = gate.search(fault, &["--known", known]);
            let mut new = report.findings().into_iter().map(|(_, it)| it).filter(|it| it.fails(false));
            if let Some(found) = new.find(|finding| self.passes_without_fault(&finding.script)) {
                return format!("with the known file, after {} s: {}", start.elapsed().as_secs(), found.title);
            }
            let text = std::fs::read_to_string(known).unwrap();
            std::fs::write(known, mvcheck_reports::update(known, Some(&text), &report).unwrap().text).unwrap();
            gate.first_seed += report.totals().seeds;
        }
        "with the known file, not found in a minute".into()
    }

    fn search(&self, fault: &Path, options: &[&str]) -> (Report, u64) {
        let start = Instant::now();
        let mut command = self.with_fault("sim", fault);
        command.args(["--fail-fast", "--duration", "60s", "--seeds", &format!("{}..", self.first_seed)]);
        (report_of(command.args(options)), start.elapsed().as_secs())
    }

    fn with_fault(&self, subcommand: &str, fault: &Path) -> Command {
        let mut command = mvcheck(subcommand);
        match self.engine {
            "turso" => command.arg("--engine").arg(format!("exec:python3 {}", fault.display())),
            engine => command.args(["--engine", engine, "--profile"]).arg(fault),
        };
        let modules =
            [self.package.clone(), Path::new(ROOT).join("adapters"), Path::new(ROOT).join("tests/cases/gate")];
        command.env("PYTHONPATH", std::env::join_paths(modules).unwrap()).env("PYTHONDONTWRITEBYTECODE", "1");
        command
    }

    fn passes_without_fault(&self, repro: &str) -> bool {
        passes(mvcheck("replay").args(["--engine", self.engine]), repro)
    }

    fn is_taken_for_known(&self, fault: &Path, repro: &str) -> bool {
        passes(self.with_fault("replay", fault).args(["--known", &self.known_file()]), repro)
    }
}

fn mvcheck(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
    command.arg(subcommand);
    command
}

fn passes(replay: &mut Command, repro: &str) -> bool {
    let file = tempfile::Builder::new().suffix(".slt").tempfile().unwrap();
    std::fs::write(&file, repro).unwrap();
    report_of(replay.arg(file.path())).verdict() != Verdict::Fail
}

fn report_of(command: &mut Command) -> Report {
    let out = tempfile::tempdir().unwrap();
    command.arg("--out").arg(out.path()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    Report::read(out.path()).unwrap()
}
