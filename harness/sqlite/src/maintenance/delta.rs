//! The SQL for what a FROM clause has lost and gained since a position, which is parameter 1.
//!
//! Every relation splits in three: the rows that it *lost*, those that it *gained*, and those that it *kept*.
//! A table's come from its log, and a join's from those of its two sides. Old rows only ever meet old rows and
//! new rows new ones, so no expression sees a combination that never existed.
//!
//! Source 2 has its row id in `s2` and its column 5 in `s2_5`, however deeply it is nested.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{From, JoinKind};

use crate::logs::change_log::ChangeLog;
use crate::mutant::Planted;
use crate::store::Heap;
use crate::translate::Translator;
use crate::{Mutant, Result};

/// What goes before a column's number to name it.
pub fn column_prefix(source: usize) -> String {
    format!("s{source}_")
}

/// A FROM clause with its conditions in SQL, and each RIGHT JOIN turned round.
pub enum Tree {
    Source(usize),
    Join { left: Box<Tree>, right: Box<Tree>, outer: bool, on: String },
}

pub struct DeltaInput<'a> {
    pub heap: Heap,
    pub columns: &'a BTreeSet<usize>,
}

pub struct DeltaSplit {
    pub lost: String,
    pub gained: String,
    kept: String,
    before: String,
    after: String,
}

impl Tree {
    pub fn of(from: &From, translator: &mut Translator) -> Result<Self> {
        Self::numbered(from, &mut 0, translator)
    }

    fn numbered(from: &From, next: &mut usize, translator: &mut Translator) -> Result<Self> {
        let From::Join(join) = from else {
            *next += 1;
            return Ok(Self::Source(*next - 1));
        };
        let mut left = Self::numbered(&join.left, next, translator)?.into();
        let mut right = Self::numbered(&join.right, next, translator)?.into();
        if join.kind == JoinKind::Right {
            std::mem::swap(&mut left, &mut right);
        }
        let on = join.on.as_ref().map_or(Ok("1".into()), |on| translator.condition(on))?;
        Ok(Self::Join { left, right, outer: join.kind != JoinKind::Inner, on })
    }

    /// A column that is NULL only where an outer join has padded the whole of this tree.
    fn null_marker(&self) -> String {
        match self {
            Self::Source(source) => format!("s{source}"),
            Self::Join { left, .. } => left.null_marker(),
        }
    }

    /// All its rows, as they are now.
    pub fn current(&self, inputs: &[DeltaInput]) -> String {
        match self {
            Self::Source(source) => {
                let DeltaInput { heap, columns } = inputs[*source];
                let columns: String =
                    columns.iter().map(|column| format!(", c{column} AS s{source}_{column}")).collect();
                format!("SELECT id AS s{source}{columns} FROM {heap}")
            }
            Self::Join { left, right, outer, on } => join(&left.current(inputs), *outer, &right.current(inputs), on),
        }
    }

    pub fn split(&self, planted: Planted, inputs: &[DeltaInput], logs: &[ChangeLog]) -> DeltaSplit {
        match self {
            Self::Source(source) => {
                split_table(planted, *source, &inputs[*source], &logs[*source], self.current(inputs))
            }
            Self::Join { left, right, outer, on } => {
                let sides = [left, right].map(|side| side.split(planted, inputs, logs));
                split_join(planted, &sides, *outer, on, &right.null_marker())
            }
        }
    }
}

/// A row's first unread record says what it was, and its last says what it has become.
fn split_table(planted: Planted, source: usize, input: &DeltaInput, log: &ChangeLog, after: String) -> DeltaSplit {
    let unread = if planted.has(Mutant::PositionFromSequence) { "id > ?1" } else { "tag > ?1" };
    let records = &log.relation;
    let row = log.place_of_row_id;
    let old_new = log.place_of_old_new;
    let placed = log.columns.iter().zip(0..).filter(|(column, _)| input.columns.contains(column));
    let columns: String = placed.map(|(column, place)| format!(", c{place} AS s{source}_{column}")).collect();
    let images = |end: &str, image: &str| {
        format!(
            "SELECT c{row} AS s{source}{columns} FROM {records} WHERE c{old_new} = '{image}' \
             AND id IN (SELECT {end} FROM {records} WHERE {unread} GROUP BY c{row})"
        )
    };
    let first = if planted.has(Mutant::NewRowRetracted) {
        &format!("min(id) FILTER (WHERE c{old_new} = 'O')")
    } else {
        "min(id)"
    };
    let lost = images(first, "O");
    let gained = images("max(id)", "N");
    let kept = format!("{after} WHERE id NOT IN (SELECT c{row} FROM {records} WHERE {unread})");
    DeltaSplit { before: format!("{kept} UNION ALL {lost}"), after, lost, gained, kept }
}

fn join(left: &str, outer: bool, right: &str, on: &str) -> String {
    format!("SELECT * FROM ({left}) {}JOIN ({right}) ON {on}", if outer { "LEFT " } else { "" })
}

fn split_join(
    planted: Planted,
    [left, right]: &[DeltaSplit; 2],
    outer: bool,
    on: &str,
    null_marker: &str,
) -> DeltaSplit {
    // An outer join also pads the kept left rows that have no match in `all`, chosen by whether they have one in `probe`.
    let padded = |test: &str, probe: &str, all: &str| {
        if !outer {
            return String::new();
        }
        let rows = format!("SELECT * FROM ({}) WHERE {test} (SELECT 1 FROM ({probe}) WHERE {on})", left.kept);
        format!(" UNION ALL {} WHERE {null_marker} IS NULL", join(&rows, true, all, on))
    };
    let changed = |[left_changed, left_all]: [&str; 2], [right_changed, right_all]: [&str; 2]| {
        let left_rest = if planted.has(Mutant::JoinDeltaCountedTwice) { left_all } else { &left.kept };
        format!("{} UNION ALL {}", join(left_changed, outer, right_all, on), join(left_rest, false, right_changed, on))
    };
    let mut lost = changed([&left.lost, &left.before], [&right.lost, &right.before]);
    let mut gained = changed([&left.gained, &left.after], [&right.gained, &right.after]);
    if !planted.has(Mutant::PaddingKept) {
        lost += &padded("EXISTS", &right.gained, &right.before);
    }
    if !planted.has(Mutant::PaddingNotRestored) {
        gained += &padded("EXISTS", &right.lost, &right.after);
    }
    DeltaSplit {
        lost,
        gained,
        kept: join(&left.kept, false, &right.kept, on) + &padded("NOT EXISTS", &right.lost, &right.after),
        before: join(&left.before, outer, &right.before, on),
        after: join(&left.after, outer, &right.after, on),
    }
}
