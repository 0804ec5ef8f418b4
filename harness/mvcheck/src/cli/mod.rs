//! The `mvcheck` command.

mod arguments;
mod commands;
mod corpus;
mod examples;
mod explore;
mod histories;
mod known;
mod merging;
mod output;
mod profiles;
mod simulation;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use mvcheck_reports::{Known, Verdict};

use crate::engines::{EngineOptions, EngineSpec, install};
use crate::interrupt;
use arguments::{Arguments, Command, Common};

const BAD_USAGE: u8 = 2;

/// Why a command could not be carried out.
enum Stop {
    /// The arguments or an input file are wrong.
    BadUsage(String),
    /// Something outside the user's input is missing, such as the engine.
    Inconclusive(String),
}

fn bad_usage(error: impl ToString) -> Stop {
    Stop::BadUsage(error.to_string())
}

/// The options that every command shares, checked and with their files read.
struct Context {
    common: Common,
    engine: EngineSpec,
    baseline: Option<EngineSpec>,
    options: EngineOptions,
    known: Option<Known>,
    /// The user is working through the repros in the output folder, so a new report must not remove them.
    replays_from_out: bool,
}

pub fn main() -> ExitCode {
    let ending = match Arguments::try_parse() {
        Ok(Arguments { command, common }) => {
            let command = command.unwrap_or(Command::Check);
            Context::new(common, &command).and_then(|context| context.carry_out(command))
        }
        Err(help) if !help.use_stderr() => output::print(&help.to_string()).map(|()| Verdict::Pass),
        Err(error) => Err(bad_usage(error.to_string().trim_start_matches("error: ").trim_end())),
    };
    let (message, code) = match ending {
        Ok(verdict) => return verdict.exit_code().into(),
        Err(Stop::BadUsage(message)) => (message, BAD_USAGE),
        Err(Stop::Inconclusive(message)) => (message, Verdict::Inconclusive.exit_code()),
    };
    output::notify(message);
    code.into()
}

impl Context {
    fn new(common: Common, command: &Command) -> Result<Self, Stop> {
        let engine: EngineSpec =
            common.engine.as_deref().map_or(Ok(EngineSpec::default()), str::parse).map_err(bad_usage)?;
        for mutant in common.mutant.iter().flat_map(|names| names.split(',')) {
            check_mutant(mutant.trim(), &engine)?;
        }
        let baseline = common.baseline.as_deref().map(str::parse::<EngineSpec>).transpose();
        let baseline = baseline.map_err(|error| bad_usage(format!("--baseline: {error}")))?;
        if baseline.is_some() && !command.takes_baseline() {
            return Err(bad_usage("--baseline goes with `check`, `sim`, and `replay` of scripts"));
        }
        if matches!(engine, EngineSpec::Jdbc(_)) && (common.classpath.is_none() || common.profile.is_none()) {
            return Err(bad_usage("a `jdbc:` URL needs its driver in --classpath, and a --profile such as `hetu`"));
        }
        let known = common.known.as_deref().map(known::read).transpose()?;
        let options = EngineOptions {
            mutant: common.mutant.clone(),
            allow_global: common.allow_global,
            deadline: common.deadline,
            profile: common.profile.as_deref().map(profiles::read).transpose()?,
            release: None,
            classpath: common.classpath.clone(),
        };
        let mut context = Self { common, engine, baseline, options, known, replays_from_out: false };
        if let (Command::Replay { files, .. }, Ok(out)) = (command, context.out().canonicalize()) {
            let repros = out.join("repros");
            context.replays_from_out = files
                .iter()
                .any(|it| it.canonicalize().is_ok_and(|it| it.starts_with(&repros) || repros.starts_with(it)));
        }
        Ok(context)
    }

    fn carry_out(&self, command: Command) -> Result<Verdict, Stop> {
        interrupt::install_handler().map_err(|error| Stop::Inconclusive(format!("cannot handle Ctrl-C: {error}")))?;
        match command {
            Command::Check => return self.check(),
            Command::Sim(sim) => return self.sim(&sim),
            Command::Replay { files, overrides } => return self.replay(&files, overrides),
            #[cfg(feature = "sqlite")]
            Command::Mutants(mutants) => return self.mutants(&mutants),
            Command::Merge { reports } => return self.merge(&reports),
            Command::Explore => {
                let (text, verdict) = explore::run();
                output::print(&text)?;
                return Ok(verdict);
            }
            Command::Profile { name } => output::print(&profiles::text(name.as_deref())?)?,
            Command::Discover => output::print(&self.discover()?)?,
            Command::Show { seed, steps } => output::print(&self.show(seed, steps)?)?,
            Command::Rules => output::print(&output::rules())?,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "mvcheck", &mut script);
                output::print(&String::from_utf8_lossy(&script))?;
            }
            Command::Known { report, update } => known::write(&report, update.as_deref())?,
            Command::Install { name } => {
                let folder = install(&name).map_err(|error| Stop::Inconclusive(error.to_string()))?;
                output::print(&format!("{name} is installed in {}\n", folder.display()))?;
            }
        }
        Ok(Verdict::Pass)
    }
}

fn check_mutant(name: &str, engine: &EngineSpec) -> Result<(), Stop> {
    if *engine != EngineSpec::Sqlite {
        return Err(bad_usage("only the embedded engine has mutants"));
    }
    #[cfg(feature = "sqlite")]
    if name.parse::<mvcheck_sqlite::Mutant>().is_err() {
        let names: Vec<String> =
            <mvcheck_sqlite::Mutant as strum::VariantArray>::VARIANTS.iter().map(ToString::to_string).collect();
        return Err(bad_usage(format!("there is no mutant `{name}`; there are {}", names.join(", "))));
    }
    let _ = name;
    Ok(())
}
