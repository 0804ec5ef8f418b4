//! `mvcheck discover`: tries an engine once, and writes what it refuses and means into a profile, so that runs need not.

mod constructs;
mod errors;
mod meaning;
mod probe;
mod shapes;
mod text;

use mvcheck_sim::Database;
use mvcheck_sql::profile::{Combination, Keys, built_in};
use mvcheck_sql::{Capability, EngineError, ErrorKind, FullProfile};

use self::probe::Prober;

/// Something that the engine lacks, and how that is known.
struct Lack {
    what: Combination,
    why: String,
}

struct Discovery {
    /// The profile that the engine was tried under, which has its spelling.
    tried: FullProfile,
    capabilities: Vec<Capability>,
    without: Vec<Lack>,
    /// What failed, with no evidence that the engine lacks it.
    doubts: Vec<Lack>,
    /// Each field of `[meaning]` that could be told, with its value in TOML.
    meaning: Vec<(&'static str, String)>,
    keys: Keys,
    errors: Vec<(ErrorKind, String)>,
    /// For each of the profile's kinds of view.
    views: Vec<shapes::Shapes>,
}

/// The text of a profile for the engine. `progress` is given a line now and then.
pub fn discover(engine: &mut Database, progress: &dyn Fn(&str)) -> Result<String, EngineError> {
    let tried = engine.profile().clone();
    let mut prober = Prober::new(engine, tried.dialect, progress)?;
    let constructs::Tried { lacks: without, doubts } = constructs::lacking(&mut prober, built_in::of(tried.dialect))?;
    let keys = constructs::keys(&mut prober, tried.tables.keys)?;
    let lacking = tried.clone().edited(|parts| {
        parts.without = without.iter().map(|lack| lack.what.clone()).collect();
        parts.tables.keys = keys;
    });
    progress("meaning and errors");
    let meaning = meaning::points(&mut prober, &lacking)?;
    let errors = errors::unrecognised(&mut prober)?;
    let views =
        (0..tried.views.len()).map(|kind| shapes::learn(&mut prober, &lacking, kind)).collect::<Result<Vec<_>, _>>()?;
    let capabilities = constructs::capabilities(&mut prober, &lacking, views[0].accepted > 0)?;
    Ok(Discovery { tried, capabilities, without, doubts, meaning, keys, errors, views }.to_string())
}
