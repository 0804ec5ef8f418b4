//! A name that a profile gives to something of its own.

use serde::Deserialize;

use super::variants::is_word;

/// The name of a kind of view, an option or an operation. Scripts and known findings hold it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Word(pub String);

impl TryFrom<String> for Word {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if is_word(&name) {
            Ok(Self(name))
        } else {
            Err(format!("`{name}` must have only a to z, digits, `-` and `_`"))
        }
    }
}
