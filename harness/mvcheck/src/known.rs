//! Which findings a run may have and still pass.

use std::path::Path;

use mvcheck_reports::{Kind, Known};
use mvcheck_sim::GeneratorOptions;
use mvcheck_sql::FullProfile;

pub fn read(path: &Path) -> Result<Known, String> {
    let text = mvcheck_slt::read_text(path).map_err(|error| error.to_string())?;
    Known::parse(&path.to_string_lossy(), &text).map_err(|error| error.to_string())
}

/// A known defect ends its scenario and hides whatever lies behind it, so scenarios avoid its conditions.
pub fn options_avoiding(known: Option<&Known>, profile: FullProfile) -> GeneratorOptions {
    let entries = known.iter().flat_map(|known| &known.entries);
    let hiding = entries.filter(|entry| entry.kind != Kind::Deviation);
    let avoid = hiding.map(|entry| entry.features.iter().cloned().collect()).collect();
    GeneratorOptions { avoid, ..GeneratorOptions::new(profile) }
}
