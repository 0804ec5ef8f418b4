//! The one vocabulary for what a scenario uses. Profiles rule constructs out, swarm testing draws them, coverage counts
//! them, and findings list those that they need.

mod row;
mod table;
mod walk;

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;

pub use self::row::Place;
pub use self::table::Construct;
use crate::name::choose;

pub type Constructs = BTreeSet<Construct>;

impl Construct {
    /// Itself, and then each wider construct that it is a case of.
    pub fn with_parents(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |it| it.row().parent)
    }
}

impl fmt::Display for Construct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(function) => function.fmt(f),
            other => f.pad(other.row().word),
        }
    }
}

impl TryFrom<String> for Construct {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        choose("construct", name.trim(), Self::all())
    }
}

/// Constructs that an engine lacks only together, as in `outer-join + aggregate`, or only in one place, as in
/// `query:window`. Usually there is just one, and it is lacking everywhere.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Combination {
    pub constructs: Constructs,
    pub place: Option<Place>,
}

impl Combination {
    /// Whether a statement in this place, with these constructs, has it.
    pub fn is_in(&self, place: Place, constructs: &Constructs) -> bool {
        self.place.is_none_or(|own| own == place) && self.constructs.is_subset(constructs)
    }

    /// Its construct, if it has just one.
    pub fn alone(&self) -> Option<Construct> {
        self.constructs.first().copied().filter(|_| self.constructs.len() == 1)
    }
}

impl From<Constructs> for Combination {
    fn from(constructs: Constructs) -> Self {
        Self { constructs, place: None }
    }
}

impl From<Construct> for Combination {
    fn from(construct: Construct) -> Self {
        Constructs::from([construct]).into()
    }
}

impl TryFrom<String> for Combination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (place, names) = match text.split_once(':') {
            Some((place, names)) => {
                (Some(choose("place", place.trim(), [Place::View, Place::Query, Place::Write])?), names)
            }
            None => (None, &*text),
        };
        let constructs = names.split('+').map(|name| name.to_owned().try_into()).collect::<Result<_, _>>()?;
        Ok(Self { constructs, place })
    }
}

impl fmt::Display for Combination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.place.map(|place| format!("{place}:")).unwrap_or_default();
        f.pad(&(place + &Vec::from_iter(self.constructs.iter().map(ToString::to_string)).join(" + ")))
    }
}
