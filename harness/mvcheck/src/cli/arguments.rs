//! The command line's grammar.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use mvcheck_sql::Dialect;

use super::examples;
use crate::campaign::{DriverKind, Shard, parse_seeds};
use crate::engines::{Release, installable};

pub const DEADLINE_DEFAULT: &str = "30s";

/// Checks that a database keeps its materialized views right.
#[derive(Parser)]
#[command(name = "mvcheck", version, after_help = examples::MVCHECK)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the suites and a short simulation (the default)
    #[command(after_help = examples::CHECK)]
    Check,
    /// Generate scenarios from seeds, judge them, and shrink what fails
    #[command(after_help = examples::SIM)]
    Sim(Sim),
    /// Run .slt, .test or .sql files, or folders of them, or check a saved .history
    #[command(after_help = examples::REPLAY)]
    Replay {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Write the engine's results into the files, unless the model finds them wrong
        #[arg(long = "override")]
        overrides: bool,
    },
    /// Visit every interleaving of small GC and commit, refresh and purge cases
    Explore,
    /// Measure how soon simulation catches each fault that can be planted in the embedded engine
    #[cfg(feature = "sqlite")]
    #[command(after_help = examples::MUTANTS)]
    Mutants(Mutants),
    /// List the built-in profiles, or print one
    #[command(after_help = examples::PROFILE)]
    Profile { name: Option<String> },
    /// Try an engine's types, functions, writes and views, and print a profile for it
    #[command(after_help = examples::DISCOVER)]
    Discover,
    /// Print a seed's scenario in the engine's own SQL, without running it
    #[command(after_help = examples::SHOW)]
    Show {
        #[arg(long, value_name = "N")]
        seed: u64,
        /// As for `sim`
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
        steps: Option<u32>,
    },
    /// Explain every rule
    Rules,
    /// Join the reports of shards, or of different engines
    #[command(after_help = examples::MERGE)]
    Merge {
        /// Folders that --out wrote, their report.json files, or their `unfinished` folders
        #[arg(required = true)]
        reports: Vec<PathBuf>,
    },
    /// Print a file for --known that lists a report's findings
    #[command(after_help = examples::KNOWN)]
    Known {
        /// A folder that --out wrote, or its report.json
        report: PathBuf,
        /// Add what is new to this file and remove what is fixed, keeping its comments, in place of printing
        #[arg(long, value_name = "FILE")]
        update: Option<PathBuf>,
    },
    /// Put an engine into the user's cache
    #[command(after_help = examples::INSTALL)]
    Install {
        /// seekdb, turso, pg_ivm, clickhouse, presto, trino or calcite, with @VERSION for another release than the pinned one
        #[arg(value_parser = installed_as)]
        name: String,
    },
    /// Print a script that completes these commands in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn takes_baseline(&self) -> bool {
        match self {
            Self::Check | Self::Sim(_) => true,
            Self::Replay { files, overrides } => !overrides && !files.iter().any(|file| is_history(file)),
            _ => false,
        }
    }
}

#[derive(Args)]
pub struct Common {
    /// sqlite (the embedded engine), model, seekdb, turso, pg_ivm, clickhouse, presto, trino, calcite (those seven also as NAME@VERSION or NAME@DIR), exec:COMMAND, jdbc:…, oceanbase://…, postgres://…, clickhouse://…, doris://… or starrocks://… [default: sqlite]
    // Read as text: clap's message for a bad value would repeat any password in it.
    #[arg(long, global = true)]
    pub engine: Option<String>,
    /// An earlier build, in --engine's form. Each step is taken on both, and only what has got worse fails the run
    #[arg(long, global = true, value_name = "ENGINE")]
    pub baseline: Option<String>,
    /// A built-in profile or a profile's file, in place of the engine's own
    #[arg(long, global = true, value_name = "NAME|FILE")]
    pub profile: Option<String>,
    /// The jars of the driver for a `jdbc:` URL, as Java takes them
    #[arg(long, global = true, value_name = "JARS")]
    pub classpath: Option<OsString>,
    /// Write report.json, report.html, junit.xml and repros here [default: mvcheck-out, if there are findings]
    #[arg(long, global = true, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Report the findings listed in this file without failing, and search on past them
    #[arg(long, global = true, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Fail on deviations from a vendor's manual too
    #[arg(long, global = true)]
    pub strict: bool,
    /// Print every finding, figure and reason in full
    #[arg(long, global = true)]
    pub verbose: bool,
    /// The dialect for the embedded engine and the model [default: oceanbase, and sqlite for .test files]
    #[arg(long, global = true, value_parser = dialect)]
    pub dialect: Option<Dialect>,
    /// Plant faults in the embedded engine
    #[arg(long, global = true, value_name = "NAME,…")]
    pub mutant: Option<String>,
    /// How many engines to run side by side [default: one for each core; twice that for seekdb, and half for Presto and Trino]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub jobs: Option<u16>,
    /// How long a statement may take before it counts as hung
    #[arg(long, global = true, default_value = DEADLINE_DEFAULT, value_parser = humantime::parse_duration)]
    pub deadline: Duration,
    /// On your own server, also run what needs users or global settings, or can wedge it
    #[arg(long, global = true)]
    pub allow_global: bool,
    /// Let the run pass although these views of a script or a schema are refused or go unchecked
    #[arg(long, global = true, value_name = "VIEW,…", value_delimiter = ',')]
    pub allow_unchecked: Vec<String>,
    /// A folder of scripts, or one script, whose views and queries the search also varies; give it once for each
    #[arg(long, global = true, value_name = "DIR")]
    pub corpus: Vec<PathBuf>,
    /// On a real engine, do not vary the repros of the published defects
    #[arg(long, global = true)]
    pub no_published_corpus: bool,
}

#[derive(Args, Default)]
pub struct Sim {
    /// From A up to but not including B; `A..` has no end [default: 0..1000, or 0.. with --duration; on a real engine, a schema or `--driver threads` stops after 1m]
    #[arg(long, value_name = "A..B", value_parser = parse_seeds)]
    pub seeds: Option<Range<u64>>,
    /// Stop searching after this long, as in 90s or 10m; a resumed campaign counts the time already spent
    #[arg(long, value_parser = humantime::parse_duration)]
    pub duration: Option<Duration>,
    /// Roughly how many steps a scenario takes after its set-up [default: 50, or 500 where views are slow to make]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    pub steps: Option<u32>,
    /// Take every Nth seed, counting from I; I starts at 0
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<Shard>,
    #[arg(long, value_enum, default_value_t)]
    pub driver: DriverKind,
    /// Simulate the views of a dump, of several files in order or of a folder of migrations, in place of generated ones
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub schema: Vec<PathBuf>,
    /// Stop searching at the first finding that fails the run [default with --mutant, unless --seeds or --duration is given]
    #[arg(long)]
    pub fail_fast: bool,
    /// How long to spend on what is left to shrink after the search [default: a fifth of --duration (all of it for a seed range on a simulated engine), and at least 1m]
    #[arg(long, value_parser = humantime::parse_duration)]
    pub shrink_time: Option<Duration>,
    /// Report failures as they were found
    #[arg(long, conflicts_with = "shrink_time")]
    pub no_shrink: bool,
}

#[cfg(feature = "sqlite")]
#[derive(Args)]
pub struct Mutants {
    /// The mutants to try [default: all]
    pub names: Vec<String>,
    /// From A up to but not including B; `A..` has no end
    #[arg(long, value_name = "A..B", default_value = "0..", value_parser = parse_seeds)]
    pub seeds: Range<u64>,
    /// [default: step, and races for the mutants that need one]
    #[arg(long, value_enum)]
    pub driver: Option<DriverKind>,
    /// How long to search for each mutant, on one core
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
    pub duration: Duration,
}

pub fn is_history(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("history"))
}

fn installed_as(text: &str) -> Result<String, String> {
    let (name, release) = text.split_once('@').unzip();
    if !installable().contains(&name.unwrap_or(text)) {
        return Err(format!("the engines to install are {}", installable().join(", ")));
    }
    match release.map(Release::from) {
        Some(Release::Folder(_)) => Err("expected a version after the @, as in turso@0.8.3".into()),
        _ => Ok(text.into()),
    }
}

fn dialect(text: &str) -> Result<Dialect, String> {
    let names: Vec<String> = <Dialect as strum::VariantArray>::VARIANTS.iter().map(ToString::to_string).collect();
    text.parse().map_err(|_| format!("the dialects are {}", names.join(", ")))
}

fn shard(text: &str) -> Result<Shard, String> {
    let parts =
        text.split_once('/').and_then(|(index, count)| Some((index.parse::<u32>().ok()?, count.parse::<u32>().ok()?)));
    let shard = parts
        .filter(|(index, count)| index < count)
        .map(|(index, count)| Shard { index: index.into(), count: count.into() });
    shard.ok_or_else(|| "expected I/N with I from 0 to N - 1, as in 0/4".into())
}
