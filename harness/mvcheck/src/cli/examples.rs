//! What each `--help` ends with.

pub const MVCHECK: &str = "\
Examples:
  mvcheck                                       the suites and a short simulation, on the embedded engine
  mvcheck sim --mutant null-group-missed        see a planted fault found and shrunk
  mvcheck install seekdb
  mvcheck sim --engine seekdb --duration 10m    search a real OceanBase server
  mvcheck replay repro.slt --engine seekdb
  mvcheck check --engine turso@0.8.4 --baseline turso@0.8.3    fail only for what has got worse

Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive.";

pub const CHECK: &str = "\
Examples:
  mvcheck check --engine turso --out report
  mvcheck check --engine 'exec:python3 adapter.py' --known known.toml";

pub const SIM: &str = "\
Examples:
  mvcheck sim --seeds 0..5000
  mvcheck sim --mutant null-group-missed                   stop at a planted fault, and shrink it
  mvcheck sim --engine seekdb --duration 8h --out night    after Ctrl-C or a kill, the same command resumes
  mvcheck sim --engine turso --corpus regressions/         also vary the views and queries of your scripts
  mvcheck sim --seeds 0..90000 --shard 0/3 --out shard-0   one of three parts, for `mvcheck merge`
  mvcheck sim --engine postgres://app@db.example --schema shop.sql";

pub const REPLAY: &str = "\
Examples:
  mvcheck replay repro.slt --engine seekdb
  mvcheck replay views.sql --engine turso    check each view of plain SQL whenever it should equal its query
  mvcheck replay mine.slt --override         fill in the results";

#[cfg(feature = "sqlite")]
pub const MUTANTS: &str = "\
Examples:
  mvcheck mutants --seeds 7000000..          every mutant, on seeds of your choice
  mvcheck mutants null-group-missed extreme-kept";

pub const MERGE: &str = "\
Examples:
  mvcheck merge shard-0 shard-1 shard-2 --out all
  mvcheck merge night/unfinished --out so-far    what a campaign has found, whether it is running or was killed";

pub const KNOWN: &str = "\
Examples:
  mvcheck sim --engine turso --duration 2m --out first
  mvcheck known first > known.toml
  mvcheck sim --engine turso --duration 2m --known known.toml   fail only on what is new
  mvcheck known second --update known.toml                      add new defects, and remove fixed ones";

pub const INSTALL: &str = "\
Examples:
  mvcheck install seekdb
  MVCHECK_CACHE=/opt/mvcheck mvcheck install turso";

pub const COMPLETIONS: &str = "\
Examples:
  mvcheck completions bash > ~/.local/share/bash-completion/completions/mvcheck
  mvcheck completions fish > ~/.config/fish/completions/mvcheck.fish";

pub const PROFILE: &str = "Examples:
  mvcheck profile
  mvcheck profile pg_ivm > mine.toml";

pub const DISCOVER: &str = "Examples:
  mvcheck discover --engine 'exec:python3 adapter.py' > mine.toml
  mvcheck discover --engine postgres://localhost --profile templates.toml > mine.toml";

pub const SHOW: &str = "Examples:
  mvcheck show --seed 7
  mvcheck show --seed 7 --profile clickhouse";
