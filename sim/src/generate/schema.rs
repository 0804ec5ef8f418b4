//! Tables and their logs.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{
    ColumnDef, Interval, LogDef, LogPurge, Moment, Olap, PartitionScheme, Partitioning, RangePartition, Schedule,
    Statement, TableDef, TimeUnit,
};
use mvcheck_sql::{Collation, Family, Name, TextKind, Type};

use super::value::Domain;
use super::{Generator, Trait};

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: Name,
    pub domain: Domain,
    pub not_null: bool,
}

/// A table, or a view as another view's source.
#[derive(Clone, Debug)]
pub(super) struct Table {
    pub name: Name,
    /// The first identifies a row, whether or not it is declared a key.
    pub columns: Vec<Column>,
    pub key: Vec<Name>,
    pub partitioning: Option<Partitioning>,
    pub olap: Option<Olap>,
    /// The columns that its log lists, if it has one.
    pub logged: Option<Vec<Name>>,
    /// The ids that are probably in use.
    pub ids: BTreeSet<usize>,
}

impl Column {
    pub fn def(&self) -> ColumnDef {
        ColumnDef { not_null: self.not_null, ..ColumnDef::new(self.name.clone(), self.domain.ty) }
    }
}

impl Table {
    pub fn def(&self) -> TableDef {
        let def = TableDef::new(self.name.clone(), self.columns.iter().map(Column::def).collect(), self.key.clone());
        TableDef { partitioning: self.partitioning.clone(), olap: self.olap.clone(), ..def }
    }

    pub fn is_key(&self, column: &Column) -> bool {
        self.key.contains(&column.name)
    }
}

impl Generator<'_> {
    pub(super) fn create_table(&mut self, name: Name) {
        for attempt in 0.. {
            let mut table = self.table(name.clone(), attempt >= 8);
            if self.uses(Trait::KeyModels) {
                self.give_key_model(&mut table);
            }
            if self.run(Statement::CreateTable(table.def())) || attempt == 8 {
                return self.tables.push(table);
            }
        }
    }

    /// Every table has the same few names, so that a rewrite or a delta that confuses them shows.
    fn table(&mut self, name: Name, is_plain: bool) -> Table {
        let int = if self.options.dialect.family() == Family::Sqlite { Type::BIGINT } else { Type::INT };
        let plain = |name: &str| Column { name: name.into(), domain: int.into(), not_null: false };
        let mut table = Table {
            name,
            columns: ["id", "a", "b"].map(plain).into(),
            key: vec!["id".into()],
            partitioning: None,
            olap: None,
            logged: None,
            ids: BTreeSet::new(),
        };
        if is_plain {
            return table;
        }
        if self.sometimes(Trait::MixedKeys, 50) {
            table.columns[1].domain = self.any_number(int).into();
        }
        if self.sometimes(Trait::MixedKeys, 15) && self.uses(Trait::Text) && !self.uses(Trait::KeyModels) {
            table.columns[0].domain = self.any_text().into();
        }
        let extras = [
            (Trait::Text, "s"),
            (Trait::Decimals, "d"),
            (Trait::Floats, "f"),
            (Trait::Temporals, "ts"),
            (Trait::Unsigned, "un"),
            (Trait::Extremes, "n"),
            (Trait::Bytes, "bin"),
        ];
        for (feature, name) in extras {
            if self.sometimes(feature, 75) {
                table.columns.push(Column {
                    name: name.into(),
                    domain: self.extra_domain(feature, int),
                    not_null: false,
                });
            }
        }
        table.columns.iter_mut().skip(1).for_each(|column| column.not_null = self.choices.percent(12));

        if self.sometimes(Trait::Keyless, 40) {
            table.key.clear();
        } else if self.choices.percent(15) {
            table.key.push("b".into());
        }
        if table.columns[0].domain.ty.is_integer() && self.sometimes(Trait::Partitions, 60) {
            table.partitioning = Some(self.partitioning("id".into()));
        }
        table
    }

    fn extra_domain(&mut self, feature: Trait, int: Type) -> Domain {
        let is_mysql = self.options.dialect.family() == Family::MySql;
        let ty = match feature {
            Trait::Text => self.any_text(),
            Trait::Decimals => Type::Decimal { precision: 8, scale: self.choices.one_of([2, 2, 4]) },
            Trait::Floats => Type::Double,
            Trait::Temporals => self.choices.one_of([Type::Timestamp, Type::Timestamp, Type::Date]),
            Trait::Unsigned => Type::Integer { bits: self.choices.one_of([8, 32, 64]), unsigned: true },
            Trait::Extremes if is_mysql => Type::Integer {
                bits: self.choices.one_of([8, 32, 64, 64]),
                unsigned: self.sometimes(Trait::Unsigned, 50),
            },
            Trait::Extremes => self.choices.one_of([int, Type::BIGINT]),
            _ => Type::Binary { length: is_mysql.then_some(4) },
        };
        Domain { ty, is_wide: feature == Trait::Extremes }
    }

    fn any_number(&mut self, int: Type) -> Type {
        let options = [
            (Trait::Decimals, Type::Decimal { precision: 8, scale: 2 }),
            (Trait::Floats, Type::Double),
            (Trait::Unsigned, Type::Integer { bits: 32, unsigned: true }),
            (Trait::MixedKeys, Type::BIGINT),
        ];
        let open: Vec<Type> =
            options.into_iter().filter(|(feature, _)| self.uses(*feature)).map(|(_, ty)| ty).collect();
        self.choices.pick(open).unwrap_or(int)
    }

    fn any_text(&mut self) -> Type {
        let (family, other) = (self.options.dialect.family(), self.sometimes(Trait::Collations, 40));
        let kind = match family {
            Family::Sqlite => TextKind::Lob,
            Family::MySql if self.choices.percent(15) => TextKind::Char(4),
            _ => TextKind::Varchar(8),
        };
        let collation = match family {
            Family::MySql if other => Collation::PaddedBinary,
            Family::Sqlite if other => Collation::NoCase,
            _ => self.options.dialect.default_collation(),
        };
        Type::Text { kind, collation }
    }

    pub(super) fn partitioning(&mut self, column: Name) -> Partitioning {
        let range = |(index, below): (usize, Option<i64>)| RangePartition { name: format!("p{index}").into(), below };
        let scheme = match self.choices.below(2) {
            0 if !self.uses(Trait::KeyModels) => PartitionScheme::Hash { count: self.choices.one_of([2, 3]) },
            _ => PartitionScheme::Range([Some(2), Some(5), None].into_iter().enumerate().map(range).collect()),
        };
        Partitioning { column, scheme }
    }

    pub(super) fn create_log(&mut self, table: usize) {
        let is_left_to_engine = self.sometimes(Trait::AutomaticLogs, 60);
        if self.uses(Trait::Logs) && !is_left_to_engine {
            let log = self.log_def(table, false);
            self.tables[table].logged = Some(log.columns.clone());
            self.run(Statement::CreateLog(log));
        }
    }

    pub(super) fn log_def(&mut self, table: usize, may_be_narrow: bool) -> LogDef {
        let table = &self.tables[table];
        let unkeyed = table.columns.iter().filter(|column| !table.is_key(column));
        let mut log = LogDef::new(table.name.clone(), unkeyed.map(|column| column.name.clone()).collect());
        if may_be_narrow && log.columns.len() > 1 && self.choices.percent(25) {
            log.columns.remove(self.choices.below(log.columns.len()));
        }
        if self.sometimes(Trait::Schedules, 50) {
            log.purge =
                Some(if self.choices.percent(20) { LogPurge::Immediate } else { LogPurge::Scheduled(self.schedule()) });
        }
        log
    }

    pub(super) fn schedule(&mut self) -> Schedule {
        let hours = |count| Interval { count, unit: TimeUnit::Hour };
        let start = self.choices.one_of([None, Some(Moment::FromNow(None)), Some(Moment::FromNow(Some(hours(1))))]);
        let every = hours(self.choices.one_of([12, 24, 36]));
        Schedule { start, every: (start.is_none() || self.choices.percent(90)).then_some(every) }
    }
}
