//! Prints the shrunk `.slt` of an input on which the `scenario` target fails.

use std::process::ExitCode;
use std::{env, fs};

use mvcheck_fuzz::scenario;

fn main() -> ExitCode {
    match repro() {
        Ok(script) => {
            print!("{script}");
            ExitCode::SUCCESS
        }
        Err(why) => {
            eprintln!("{why}");
            ExitCode::from(2)
        }
    }
}

fn repro() -> Result<String, String> {
    let [path] = &env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: cargo run --example repro -- INPUT > repro.slt".into());
    };
    let bytes = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let script = scenario::repro(&bytes, scenario::planted_mutant()?).map_err(|error| error.to_string())?;
    script.ok_or_else(|| format!("{} breaks no rule; is MVCHECK_MUTANT as it was for the fuzzer?", path.display()))
}
