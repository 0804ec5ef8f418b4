//! Base tables: their columns, keys and partitions.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{
    AggregateType, BinaryOp, Bound, ColumnDef, Expr, ForeignKey, Olap, PartitionKey, PartitionScheme, Partitioning,
    RangePartition, ReferentialAction, Statement, TableChange, TableDef, TypeDef, WrittenType,
};
use mvcheck_sql::profile::{Construct, Keys};
use mvcheck_sql::{Exotic, Name, TextKind, Type};

use super::Generator;
use super::value::Domain;

/// The generated column.
const DERIVED: &str = "g";

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: Name,
    pub domain: Domain,
    pub not_null: bool,
}

/// A table, or a view as another view's source.
#[derive(Clone, Debug)]
pub(crate) struct GeneratedTable {
    pub name: Name,
    /// The first identifies a row, whether or not it is declared a key.
    pub columns: Vec<Column>,
    pub key: Vec<Name>,
    pub partitioning: Option<Partitioning>,
    pub partitioned_by: Option<PartitionKey>,
    /// The values that it is partitioned by, and has probably had.
    pub partitions: BTreeSet<Option<i64>>,
    pub olap: Option<Olap>,
    /// For an Aggregate Key table, those of its last columns.
    pub merges: Vec<AggregateType>,
    pub time: Option<TimeColumn>,
    /// Its first column is an auto-increment key.
    pub is_numbered: bool,
    /// From its second column to its parent's first.
    pub foreign_key: Option<ForeignKey>,
    /// The columns that its log lists, if it has one.
    pub logged: Option<Vec<Name>>,
    /// The ids that are probably in use.
    pub ids: BTreeSet<usize>,
    /// How many INSERTs it has had since it was last emptied for its size.
    pub inserts: usize,
    /// How many bulk loads it has had, if it is to have any.
    pub loads: Option<usize>,
}

/// The column by which a table's rows, or a view's, fall into buckets.
#[derive(Clone, Debug)]
pub(crate) struct TimeColumn {
    pub position: usize,
    /// For a view, the unit that it is already truncated to.
    pub unit: Option<String>,
}

impl Column {
    pub fn def(&self) -> ColumnDef {
        let generated = self.is_generated().then(|| Expr::column("b").binary(BinaryOp::Add, Expr::literal(1)));
        ColumnDef { not_null: self.not_null, generated, ..ColumnDef::new(self.name.clone(), self.domain.ty) }
    }

    pub fn is_generated(&self) -> bool {
        self.name.is(DERIVED)
    }
}

impl GeneratedTable {
    /// With no key, partitions, log or rows.
    pub fn new(name: Name, columns: Vec<Column>) -> Self {
        Self {
            name,
            columns,
            key: Vec::new(),
            partitioning: None,
            partitioned_by: None,
            partitions: BTreeSet::new(),
            olap: None,
            merges: Vec::new(),
            time: None,
            is_numbered: false,
            foreign_key: None,
            logged: None,
            ids: BTreeSet::new(),
            inserts: 0,
            loads: None,
        }
    }

    pub fn def(&self) -> TableDef {
        let mut def =
            TableDef::new(self.name.clone(), self.columns.iter().map(Column::def).collect(), self.key.clone());
        def.columns[0].auto_increment = self.is_numbered;
        def.foreign_keys.extend(self.foreign_key.clone());
        def.partitioned_by.extend(self.partitioned_by.clone());
        for (column, merge) in def.columns.iter_mut().rev().zip(self.merges.iter().rev()) {
            column.merge = Some(*merge);
        }
        TableDef { partitioning: self.partitioning.clone(), olap: self.olap.clone(), ..def }
    }

    pub fn written_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.is_generated())
    }

    pub fn is_key(&self, column: &Column) -> bool {
        self.key.contains(&column.name)
    }

    fn has_integer_key(&self) -> bool {
        self.key == [self.columns[0].name.clone()]
            && self.columns[0].domain.ty.is_integer()
            && self.partitioning.is_none()
    }

    fn add_time_column(&mut self) {
        // The table is partitioned by its first timestamp that cannot be NULL.
        for column in self.columns.iter_mut().filter(|it| it.domain.ty == Type::Timestamp) {
            column.not_null = false;
        }
        let column = Column { name: "tm".into(), domain: Type::Timestamp.into(), not_null: true };
        if !self.key.is_empty() {
            self.key.push(column.name.clone());
        }
        self.time = Some(TimeColumn { position: self.columns.len(), unit: None });
        self.columns.push(column);
    }

    pub fn is_time(&self, column: &Column) -> bool {
        self.time.as_ref().is_some_and(|time| self.columns[time.position].name == column.name)
    }
}

impl Generator<'_> {
    pub(crate) fn create_table(&mut self, name: Name) {
        // The profile may not admit the step. The last attempt is a plain table.
        for attempt in 0.. {
            let mut table = self.any_table_definition(name.clone(), attempt >= 8);
            if self.profile.tables.time_column {
                table.add_time_column();
            }
            self.add_partition_column(&mut table);
            match self.profile.tables.keys {
                Keys::Enforced => {}
                Keys::None => table.key.clear(),
                Keys::Upsert => self.add_key_model(&mut table),
            }
            // Two large tables can be joined only by id.
            let is_large = self.bulk.is_some() && (self.tables.is_empty() || self.choices.percent(20));
            table.loads = (is_large && table.can_be_loaded()).then_some(0);
            if self.run(Statement::CreateTable(table.def())) || attempt == 8 {
                return self.tables.push(table);
            }
        }
    }

    /// All tables use the same column names, to expose a rewrite or a delta that confuses them.
    fn any_table_definition(&mut self, name: Name, is_plain: bool) -> GeneratedTable {
        let int = self.options.dialect.plain_integer();
        let plain = |name: &str| Column { name: name.into(), domain: int.into(), not_null: false };
        let mut table =
            GeneratedTable { key: vec!["id".into()], ..GeneratedTable::new(name, ["id", "a", "b"].map(plain).into()) };
        if is_plain {
            return table;
        }
        if self.sometimes(Construct::MixedKeys, 50) {
            table.columns[1].domain = self.any_number(int).into();
        }
        if self.sometimes(Construct::MixedKeys, 15) && self.uses(Construct::Text) && !self.uses(Construct::KeyModel) {
            table.columns[0].domain = self.any_text().into();
        }
        let extras = [
            (Construct::Text, "s"),
            (Construct::Decimal, "d"),
            (Construct::Float, "f"),
            (Construct::Temporal, "ts"),
            (Construct::Unsigned, "un"),
            (Construct::Large, "n"),
            (Construct::Bytes, "bin"),
            (Construct::LongText, "note"),
        ];
        for (construct, name) in extras {
            if self.sometimes(construct, 75) {
                table.columns.push(Column {
                    name: name.into(),
                    domain: self.extra_domain(construct, int),
                    not_null: false,
                });
            }
        }
        self.add_application_columns(&mut table);
        for column in table.columns.iter_mut().skip(1) {
            column.not_null = self.choices.percent(12) && self.admits(Construct::NotNull);
        }
        if self.sometimes(Construct::GeneratedColumn, 70) {
            table.columns.push(plain(DERIVED));
        }

        if self.sometimes(Construct::Keyless, 40) {
            table.key.clear();
        } else if self.choices.percent(15) {
            table.key.push("b".into());
        }
        if table.columns[0].domain.ty.is_integer() && self.sometimes(Construct::Partitions, 60) {
            self.partition(&mut table);
        }
        table.is_numbered = table.has_integer_key() && self.sometimes(Construct::AutoIncrement, 70);
        table.columns[0].not_null = table.is_numbered;
        if table.columns[1].domain.ty == int && self.sometimes(Construct::ForeignKey, 80) {
            table.foreign_key = self.foreign_key(&table.columns[1].name);
            table.columns[1].not_null &= table.foreign_key.is_none();
        }
        table
    }

    fn add_application_columns(&mut self, table: &mut GeneratedTable) {
        let options = [
            (Construct::Numeric, "num", Type::NUMERIC),
            (Construct::Timestamptz, "tz", Type::Instant),
            (Construct::TimeOfDay, "clock", Type::Exotic(Exotic::Time)),
            (Construct::Uuid, "uid", Type::Exotic(Exotic::Uuid)),
            (Construct::Enum, "en", Type::Unknown),
        ];
        for (construct, name, ty) in options {
            if self.sometimes(construct, 40) {
                let ty = if construct == Construct::Enum { self.enum_type() } else { ty };
                table.columns.push(Column { name: name.into(), domain: ty.into(), not_null: false });
            }
        }
    }

    /// The scenario's one enum, which is created at its first use.
    fn enum_type(&mut self) -> Type {
        let def = TypeDef::of_enum("grade".into(), "grade".into(), ["low", "middle", "high"].map(String::from).into());
        let ty = def.column.ty;
        let creation = Statement::CreateType(def);
        if !self.steps.iter().any(|step| step.statement() == Some(&creation)) {
            self.run(creation);
        }
        ty
    }

    fn foreign_key(&mut self, column: &Name) -> Option<ForeignKey> {
        use ReferentialAction as A;
        let parent = self.choices.pick(self.tables.iter().filter(|it| it.has_integer_key()))?;
        Some(ForeignKey {
            columns: vec![column.clone()],
            parent: parent.name.clone(),
            parent_columns: parent.key.clone(),
            on_delete: self.choices.one_of([A::Cascade, A::Cascade, A::SetNull, A::NoAction]),
            on_update: self.choices.one_of([A::Cascade, A::Cascade, A::SetNull, A::NoAction]),
        })
    }

    fn extra_domain(&mut self, construct: Construct, int: Type) -> Domain {
        let ty = match construct {
            Construct::Text => self.any_text(),
            Construct::Decimal => Type::Decimal { precision: 8, scale: self.choices.one_of([2, 2, 4]) },
            Construct::Float => Type::Double,
            Construct::Temporal => self.choices.one_of([Type::Timestamp, Type::Timestamp, Type::Date]),
            Construct::Unsigned => Type::Integer { bits: self.choices.one_of([8, 32, 64]), unsigned: true },
            Construct::Large if self.admits(Construct::Tinyint) => Type::Integer {
                bits: self.choices.one_of([8, 32, 64, 64]),
                unsigned: self.sometimes(Construct::Unsigned, 50),
            },
            Construct::Large => self.choices.one_of([int, Type::BIGINT]),
            Construct::LongText => Type::Text {
                kind: self.options.dialect.varchar(9000),
                collation: self.options.dialect.default_collation(),
            },
            _ => self.options.dialect.varbinary(4),
        };
        let is_wide_decimal = construct == Construct::Decimal && self.sometimes(Construct::Large, 40);
        Domain { ty, is_full_range: is_wide_decimal || matches!(construct, Construct::Large | Construct::LongText) }
    }

    fn any_number(&mut self, int: Type) -> Type {
        let options = [
            (Construct::Decimal, Type::Decimal { precision: 8, scale: 2 }),
            (Construct::Float, Type::Double),
            (Construct::Unsigned, Type::Integer { bits: 32, unsigned: true }),
            (Construct::MixedKeys, Type::BIGINT),
        ];
        let open: Vec<Type> =
            options.into_iter().filter(|(construct, _)| self.uses(*construct)).map(|(_, ty)| ty).collect();
        self.choices.pick(open).unwrap_or(int)
    }

    fn any_text(&mut self) -> Type {
        let dialect = self.options.dialect;
        let is_other = self.sometimes(Construct::Collation, 40);
        let kind = if self.admits(Construct::Char) && self.choices.percent(15) {
            TextKind::Char(4)
        } else {
            dialect.varchar(8)
        };
        let collation = if is_other { dialect.other_collation() } else { dialect.default_collation() };
        Type::Text { kind, collation }
    }

    /// Where a plain timestamp keeps whole seconds, each column says that it keeps more.
    pub(super) fn declare_fractions(&mut self) {
        if !self.uses(Construct::Fraction) || self.profile.meaning.fraction_digits > 0 {
            return;
        }
        let dialect = self.options.dialect;
        let ty = Type::Timestamp;
        let precise = WrittenType { text: format!("{}(6)", dialect.print(&ty)).into(), dialect, ty };
        for sql in self.steps.iter_mut().filter_map(|step| step.action.sql_mut()) {
            let columns = match &mut sql.statement {
                Statement::CreateTable(table) => &mut table.columns[..],
                Statement::AlterTable { change: TableChange::AddColumn(column), .. } => std::slice::from_mut(column),
                _ => continue,
            };
            columns.iter_mut().filter(|it| it.ty == ty).for_each(|it| it.written_type = Some(precise.clone()));
        }
    }

    /// By its id, or by the months of its date.
    fn partition(&mut self, table: &mut GeneratedTable) {
        let date = table.columns.iter().find(|it| matches!(it.domain.ty, Type::Date | Type::Timestamp));
        // A key model's key is its first columns, so it cannot take the date in.
        let date = date.filter(|_| !self.uses(Construct::KeyModel) && self.admits(Construct::RangePartitions));
        let Some(column) = date.filter(|_| self.choices.percent(60)).map(|it| it.name.clone()) else {
            return table.partitioning = Some(self.partitioning("id".into()));
        };
        if !table.key.is_empty() {
            table.key.push(column.clone());
        }
        let months = ["2024-01-01", "2024-02-01"].map(|first| Bound::Date(first.parse().unwrap_or_default()));
        table.partitioning = Some(Partitioning { column, scheme: ranges(months) });
    }

    pub(crate) fn partitioning(&mut self, column: Name) -> Partitioning {
        let scheme = match self.choices.below(2) {
            scheme
                if self.admits(Construct::HashPartitions)
                    && (scheme == 0 || !self.admits(Construct::RangePartitions)) =>
            {
                PartitionScheme::Hash { count: self.choices.one_of([2, 3]) }
            }
            _ => ranges([2, 5].map(Bound::Integer)),
        };
        Partitioning { column, scheme }
    }
}

/// A partition below each bound, and one for the rest.
fn ranges(bounds: [Bound; 2]) -> PartitionScheme {
    let range = |(index, below)| RangePartition { name: format!("p{index}").into(), below };
    PartitionScheme::Range(bounds.map(Some).into_iter().chain([None]).enumerate().map(range).collect())
}
