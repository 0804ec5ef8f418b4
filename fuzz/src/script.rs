//! Text is read as a `.slt`, a `.test` and a `.sql` file.
//!
//! A refusal must name a line of the file. A script must mean the same as Windows saves it, survive being written as
//! a repro, and run on the model without a panic.

use mvcheck_model::ModelEngine;
use mvcheck_sim::Database;
use mvcheck_slt::{Options, Script, ScriptError, write_repro};
use mvcheck_sql::Speller;

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "");
    ["a.slt", "a.test", "a.sql"].into_iter().filter(|name| check_as(name, &text)).count() > 0
}

fn read(name: &str, text: &str) -> Result<Script, ScriptError> {
    Script::parse(name, text, Options::for_engine("sqlite"))
}

fn check_as(name: &str, text: &str) -> bool {
    let script = read(name, text);
    assert_eq!(read(name, &format!("\u{feff}{}", text.replace('\n', "\r\n"))), script);
    let script = match script {
        Ok(script) => script,
        Err(error) => {
            assert!((1..=text.lines().count() + 1).contains(&error.location.line), "{error}");
            return false;
        }
    };

    let scenario = script.scenario();
    let repro = write_repro(&scenario, Speller::of(scenario.dialect), &[], &[]);
    let again = read("repro.slt", &repro).unwrap_or_else(|error| panic!("{name}: {error}\n{repro}"));
    assert_eq!(write_repro(&again.scenario(), Speller::of(again.dialect), &[], &[]), repro, "{name}");

    mvcheck_sim::run(&mut Database::of(ModelEngine::default()), &scenario).coverage.checks > 0
}
