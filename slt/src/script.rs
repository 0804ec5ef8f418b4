//! A script, whichever kind of file it came from.

use std::time::Duration;

use mvcheck_model::literal::{Expected, Notation};
use mvcheck_sql::{Capability, Dialect, FullProfile, Profile, Scenario, Speller, Step};
use sqllogictest::ResultMode;

use crate::error::Location;
use crate::variables::TestFolder;

/// The first line of a repro, before its format's number.
pub(crate) const REPRO_MARK: &str = "# mvcheck repro, format ";
pub(crate) const REPRO_FORMAT: &str = "2";
/// Among mvcheck's own SQL, it begins a statement that is the user's.
pub(crate) const AS_WRITTEN: &str = "/* as written */ ";
/// What `onlyif` and `skipif` call mvcheck itself, whatever the engine.
pub(crate) const RUNNER: &str = "mvcheck";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    pub name: String,
    pub dialect: Dialect,
    /// What the script declares, and what its connections and control steps imply.
    pub needs: Vec<Capability>,
    /// The judge decides a repro. Its literal results are for people, and for other runners.
    pub is_repro: bool,
    /// Each view is read whenever it should equal its query, as in a `.sql` file.
    pub watches_views: bool,
    pub entries: Vec<Entry>,
    /// A dump tool wrote it.
    pub is_dump: bool,
    /// How many records `onlyif`, `skipif` and `mode skip` left out, or how many of a dump's statements reach outside.
    pub skipped: usize,
    /// What `$__TEST_DIR__` stands for, if the script uses it.
    pub folder: Option<TestFolder>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub location: Location,
    pub step: Step,
    pub expected: Expected,
    /// Run the step again while it does not go as expected.
    pub retry: Option<Retry>,
    pub(crate) style: ResultStyle,
    /// The name of the last `subtest`.
    pub rule: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// The first one included.
    pub attempts: usize,
    pub backoff: Duration,
}

/// How the file writes results at a record, so that new ones can be written alike.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ResultStyle {
    pub notation: Notation,
    pub result_mode: Option<ResultMode>,
}

impl Entry {
    pub fn new(location: Location, step: Step, expected: Expected) -> Self {
        Self { location, step, expected, retry: None, style: ResultStyle::default(), rule: None }
    }
}

impl Script {
    pub fn scenario(&self) -> Scenario {
        Scenario { dialect: self.dialect, steps: self.entries.iter().map(|entry| entry.step.clone()).collect() }
    }

    /// With each of the user's statements [as the model may take it](Speller::as_meant) on this engine.
    pub fn as_meant(&self, profile: &FullProfile) -> Self {
        let speller = Speller::new(profile, self.dialect);
        let mut script = self.clone();
        for sql in script.entries.iter_mut().filter_map(|entry| entry.step.action.sql_mut()) {
            *sql = speller.as_meant(sql);
        }
        script
    }

    /// What the engine would need to run this script, if it lacks anything.
    pub fn unmet_need(&self, profile: &Profile) -> Option<String> {
        if self.dialect != profile.dialect && !profile.has(Capability::AnyDialect) {
            return Some(format!("the {} dialect", self.dialect));
        }
        self.needs.iter().find(|need| !profile.has(**need)).map(|need| format!("the capability `{need}`"))
    }
}
