//! The four ways to compare texts.

use std::borrow::Cow;
use std::cmp::Ordering;

use mvcheck_sql::Collation;

/// The collation's name in SQLite. Two are built in, and the engine registers the others.
pub fn name(collation: Collation) -> &'static str {
    match collation {
        Collation::CaseInsensitive => "general_ci",
        Collation::PaddedBinary => "padded_binary",
        Collation::Binary => "BINARY",
        Collation::NoCase => "NOCASE",
    }
}

/// A letter's other case, where that is one letter too.
pub fn recased(letter: char, mut mapped: impl Iterator<Item = char>) -> char {
    mapped.next().filter(|_| mapped.next().is_none()).unwrap_or(letter)
}

/// What a character compares as.
pub fn weight(letter: char, collation: Collation) -> char {
    match collation {
        Collation::CaseInsensitive => recased(letter, letter.to_uppercase()),
        Collation::NoCase => letter.to_ascii_lowercase(),
        Collation::PaddedBinary | Collation::Binary => letter,
    }
}

/// The one spelling of all the texts that equal this one.
pub fn canonical(text: &str, collation: Collation) -> Cow<'_, str> {
    match collation {
        Collation::Binary => text.into(),
        Collation::PaddedBinary => text.trim_end_matches(' ').into(),
        Collation::NoCase => text.to_ascii_lowercase().into(),
        Collation::CaseInsensitive => {
            text.trim_end_matches(' ').chars().map(|letter| weight(letter, collation)).collect()
        }
    }
}

pub fn compare(left: &str, right: &str, collation: Collation) -> Ordering {
    let padding = matches!(collation, Collation::CaseInsensitive | Collation::PaddedBinary).then_some(' ');
    let mut left = left.chars();
    let mut right = right.chars();
    loop {
        let a = left.next();
        let b = right.next();
        let weigh = |letter: Option<char>| letter.or(padding).map(|letter| weight(letter, collation));
        let order = weigh(a).cmp(&weigh(b));
        if order.is_ne() || (a, b) == (None, None) {
            return order;
        }
    }
}
