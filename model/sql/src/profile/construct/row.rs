//! What the table says of one construct.

use crate::ast::Statement;
use crate::profile::summary::Capability;

/// Where a construct stands. A clause or an expression may stand in any of the first three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Place {
    View,
    Query,
    Write,
    Data,
    Type,
    Table,
    Step,
    Ddl,
    Refresh,
    Fault,
}

impl Place {
    /// Where the statement's clauses and expressions stand.
    pub fn of(statement: &Statement) -> Self {
        match statement {
            Statement::CreateView(_) => Self::View,
            Statement::Select(_) => Self::Query,
            _ => Self::Write,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TableRow<Construct> {
    pub word: &'static str,
    /// `None` if it stands wherever its statement does.
    pub place: Option<Place>,
    /// The wider construct that it is a case of. Whatever has the one has the other.
    pub parent: Option<Construct>,
    /// Without these, no scenario has it.
    pub needs: &'static [Capability],
    /// How many scenarios in a hundred may use it.
    pub percent: usize,
    /// The same on an engine whose DDL is slow, and which runs far fewer scenarios.
    pub percent_if_slow: usize,
    /// Not every engine has it, so it is generated only for one whose profile lists it in `with`.
    pub is_on_request: bool,
    /// A finding lists it among its features, and the shrinker tries to take it out.
    pub is_listed: bool,
    /// The word that findings store for it.
    pub stored_word: &'static str,
}

pub(super) const fn at<C: Copy>(place: Place, word: &'static str) -> TableRow<C> {
    TableRow { place: Some(place), ..anywhere(word) }
}

pub(super) const fn anywhere<C: Copy>(word: &'static str) -> TableRow<C> {
    TableRow {
        word,
        place: None,
        parent: None,
        needs: &[],
        percent: 100,
        percent_if_slow: 100,
        is_on_request: false,
        is_listed: false,
        stored_word: word,
    }
}

impl<C: Copy> TableRow<C> {
    pub(super) const fn within(self, parent: C) -> Self {
        Self { parent: Some(parent), ..self }
    }

    pub(super) const fn needs(self, needs: &'static [Capability]) -> Self {
        Self { needs, ..self }
    }

    pub(super) const fn drawn(self, percent: usize) -> Self {
        Self { percent, percent_if_slow: percent, ..self }
    }

    pub(super) const fn if_slow(self, percent_if_slow: usize) -> Self {
        Self { percent_if_slow, ..self }
    }

    pub(super) const fn stored_as(self, stored_word: &'static str) -> Self {
        Self { stored_word, ..self }
    }

    pub(super) const fn on_request(self) -> Self {
        Self { is_on_request: true, ..self }
    }

    pub(super) const fn listed(self) -> Self {
        Self { is_listed: true, ..self }
    }
}
