//! Which of a profile's alternatives a statement uses: a kind of view, a table's options, a spelling of a write.

use std::collections::BTreeMap;
use std::fmt;

/// A script has them before the statement: `/* using delete=lightweight */ DELETE FROM t`.
/// Where none is named, the first that the profile lists is used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variants(pub BTreeMap<String, String>);

impl Variants {
    /// The group whose alternatives are the kinds of view.
    pub const KIND: &str = "kind";
    /// The group whose alternatives are the profile's ways to begin a transaction, numbered from 1.
    pub const BEGIN: &str = "begin";

    pub fn get(&self, group: &str) -> Option<&str> {
        self.0.get(group).map(String::as_str)
    }

    /// The variants at the start of the text, and the rest of it.
    pub(crate) fn strip(text: &str) -> (Self, &str) {
        let read = || {
            let (list, rest) = text.trim_start().strip_prefix("/* using ")?.split_once(" */")?;
            let pairs = list.split(", ").map(|pair| pair.split_once('=').filter(|it| is_word(it.0) && is_word(it.1)));
            let pairs = pairs.map(|pair| pair.map(|(group, name)| (group.into(), name.into())));
            Some((Self(pairs.collect::<Option<_>>()?), rest))
        };
        read().unwrap_or((Self::default(), text))
    }
}

/// Whether a profile may call something by this name.
pub(super) fn is_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || "-_".contains(it))
}

impl fmt::Display for Variants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.0.iter().map(|(group, name)| format!("{group}={name}")).collect();
        if pairs.is_empty() { Ok(()) } else { write!(f, "/* using {} */ ", pairs.join(", ")) }
    }
}
