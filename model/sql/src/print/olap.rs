//! Prints what only Doris and StarRocks have.

use std::fmt::{self, Formatter};

use super::{Print, Printer, clause, partition};
use crate::ast::{
    BinlogRead, Distribution, ExternalName, IncrementRead, Inspection, KeyModel, Olap, TableDef, TableRef,
};
use crate::name::Name;
use crate::value::Value;

/// `("name" = "value", …)`.
fn pairs(f: &mut Formatter<'_>, pairs: &[(impl AsRef<str>, String)]) -> fmt::Result {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\"\""));
    let pair = |(name, value): &(_, String)| format!("{} = {}", quoted(AsRef::as_ref(name)), quoted(value));
    write!(f, "({})", pairs.iter().map(pair).collect::<Vec<_>>().join(", "))
}

fn comma_list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// What follows the table's columns.
pub(super) fn table_clauses(f: &mut Formatter<'_>, table: &TableDef, olap: &Olap, d: Printer) -> fmt::Result {
    let model = match olap.model {
        KeyModel::Unique => "UNIQUE",
        KeyModel::Primary => "PRIMARY",
        KeyModel::Duplicate(_) => "DUPLICATE",
        KeyModel::Aggregate(_) => "AGGREGATE",
    };
    write!(f, " {model} KEY ({})", d.show(table.model_key()))?;
    clause(f, d, " ", table.partitioning.as_ref())?;
    partition::of_table(f, &table.partitioned_by, d)?;
    clause(f, d, " ", olap.distribution.as_ref())?;
    if olap.properties.is_empty() {
        return Ok(());
    }
    f.write_str(" PROPERTIES ")?;
    pairs(f, &olap.properties)
}

impl Print for Distribution {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self.columns.as_slice() {
            [] => write!(f, "DISTRIBUTED BY RANDOM BUCKETS {}", self.buckets),
            columns => {
                write!(f, "DISTRIBUTED BY HASH ({}) BUCKETS {}", d.show(columns), self.buckets)
            }
        }
    }
}

pub(super) fn binlog(f: &mut Formatter<'_>, table: &TableRef, read: &BinlogRead) -> fmt::Result {
    let mut arguments = vec![
        ("table", table.name.to_string()),
        ("db", table.qualifiers.last().map(Name::to_string).unwrap_or_default()),
        ("partition", comma_list(&table.partitions)),
        ("tablet", comma_list(&read.tablets)),
    ];
    arguments.retain(|(_, value)| !value.is_empty());
    write!(f, "{}", read.spelling)?;
    pairs(f, &arguments)
}

/// Without its table.
impl Print for IncrementRead {
    fn print(&self, f: &mut Formatter<'_>, _: Printer) -> fmt::Result {
        let arguments: Vec<_> = [("startTimestamp", self.start), ("endTimestamp", self.end)]
            .into_iter()
            .filter_map(|(name, moment)| Some((name, moment?.to_string())))
            .chain([("incrementType", self.mode.to_string())])
            .collect();
        f.write_str("@incr")?;
        pairs(f, &arguments)
    }
}

impl Print for ExternalName {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let catalog = Name::new(&self.catalog);
        write!(f, "{}.{}.{}", d.show(&catalog), d.show(&self.database), d.show(&self.table))
    }
}

impl Print for Inspection {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let argument = match self {
            Self::Relationships => return write!(f, "{}()", self.function()),
            Self::RelatedToExternal(name) => name.to_string(),
            Self::Related(name) | Self::Meta(name) | Self::RefreshInfo(name) | Self::Plan(name) => name.to_string(),
        };
        write!(f, "{}({})", self.function(), d.show(&Value::text(argument)))
    }
}
