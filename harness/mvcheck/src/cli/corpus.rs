//! The scripts whose views and queries a search varies: the published repros, and those of `--corpus`.

use std::sync::Arc;

use mvcheck_reports::PUBLISHED_REPROS;
use mvcheck_sim::Corpus;
use mvcheck_slt::{Options, Script, scripts_at};
use mvcheck_sql::{Capability, Profile};

use super::{Context, Stop, bad_usage};

impl Context {
    /// A simulated engine gets no published repros, so that its seeds keep their meaning when more are published.
    pub(super) fn corpus(&self, profile: &Profile) -> Result<Option<Arc<Corpus>>, Stop> {
        let takes_published = !self.common.no_published_corpus && !profile.has(Capability::AnyDialect);
        let mut corpus = Corpus::default();
        for text in PUBLISHED_REPROS.iter().filter(|_| takes_published) {
            corpus.add(&Script::parse("published.slt", text, Options::for_engine(&profile.name)).map_err(bad_usage)?);
        }
        let options = Options { engine: &profile.name, dialect: Some(self.dialect(profile)?) };
        for path in &self.common.corpus {
            let mut has_examples = false;
            for file in scripts_at(path).map_err(bad_usage)? {
                has_examples |= corpus.add(&Script::read(&file, options).map_err(bad_usage)?);
            }
            if !has_examples {
                let path = path.display();
                return Err(bad_usage(format!(
                    "--corpus {path}: no script has a view or a query over tables that it creates"
                )));
            }
        }
        Ok((takes_published || !self.common.corpus.is_empty()).then(|| corpus.into()))
    }
}
