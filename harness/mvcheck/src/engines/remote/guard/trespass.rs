//! What the guard refuses.

use mvcheck_sql::tokens::OddSpace;
use mvcheck_sql::{EngineError, Name};

/// Why a statement may not be sent to a server that mvcheck did not start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trespass {
    #[error("a statement that names the database `{0}`")]
    Database(Name),
    #[error("a statement that could change or lock the system catalog `{0}`")]
    Catalog(Name),
    #[error("a call of `{0}`, which may act on the whole server,")]
    Function(Name),
    #[error("a call of `{0}`, which may reach files, other databases or other servers,")]
    External(Name),
    #[error("a table with the engine `{0}`, whose rows may be kept elsewhere,")]
    Engine(Name),
    #[error("CREATE OR REPLACE of a log, which can wedge the server,")]
    ReplacesLog,
    #[error("`{0} …`, which may reach beyond the scratch database,")]
    Global(String),
    #[error("a statement whose reach mvcheck cannot tell")]
    Unreadable,
    #[error("a statement that has {0}")]
    Space(OddSpace),
}

impl Trespass {
    pub(super) fn global(words: &[&str]) -> Self {
        let shown = if words.first() == Some(&"comment") { 3 } else { 2 };
        Self::Global(words[..words.len().min(shown)].join(" ").to_uppercase())
    }
}

impl From<Trespass> for EngineError {
    fn from(trespass: Trespass) -> Self {
        let remedy = if matches!(trespass, Trespass::Space(_)) { "" } else { " without --allow-global" };
        Self::Unsupported(format!("{trespass}{remedy}"))
    }
}
