//! Reads the definitions of tables and types, and changes to tables.

use sqlparser::ast as sp;
use sqlparser::tokenizer::Token;

use super::{Parsed, Reader, ident, unsupported};
use crate::ast::{
    Bound, ColumnDef, Constraint, Expr, ExprKind, ForeignKey, PartitionScheme, Partitioning, RangePartition,
    ReferentialAction, TableChange, TableDef, TypeDef, WrittenType,
};
use crate::dialect::{Dialect, Family};
use crate::name::Name;
use crate::types::{Exotic, Type};
use crate::value::Value;

const PARTITIONS_MAX: u32 = 8192;

/// MySQL's and OceanBase's options of a table or a view that change no result.
#[rustfmt::skip]
const STORAGE_OPTIONS: &[&str] = &[
    "ENGINE", "COMMENT", "ROW_FORMAT", "ORGANIZATION", "COMPRESSION", "REPLICA_NUM", "BLOCK_SIZE", "KEY_BLOCK_SIZE",
    "USE_BLOOM_FILTER", "ENABLE_MACRO_BLOCK_BLOOM_FILTER", "TABLET_SIZE", "PCTFREE", "AUTO_INCREMENT_MODE",
];
/// The storage engines of MySQL's that have transactions and keep every row.
const PLAIN_ENGINES: [&str; 2] = ["InnoDB", "OceanBase"];

impl Reader {
    pub(super) fn table_def(&mut self) -> Parsed<TableDef> {
        let mut table = TableDef::new(self.object_if("IF NOT EXISTS")?, Vec::new(), Vec::new());
        if self.has_aggregate_key() {
            self.parenthesised(|reader| reader.list(|reader| reader.merged_column(&mut table)))?;
            return self.table_clauses(&mut table).map(|()| table);
        }
        let (columns, constraints) = self.parser.parse_columns()?;
        if columns.is_empty() {
            return self.expected("columns");
        }
        for column in &columns {
            self.column_def(column, &mut table)?;
        }
        for constraint in constraints.iter().filter(|it| !matches!(it, sp::TableConstraint::Index(_))) {
            table.add(self.constraint(constraint)?);
        }
        if self.dialect.family() == Family::MySql && !self.dialect.is_olap() {
            self.table_options(&mut table, &columns)?;
        }
        self.table_clauses(&mut table)?;
        Ok(table)
    }

    /// Reads past the storage options, to the next option that may change a result.
    pub(super) fn next_option(&mut self) -> Parsed<Option<(&'static str, String)>> {
        loop {
            self.eat("DEFAULT");
            let mut options = STORAGE_OPTIONS.iter().chain(&["CHARSET", "CHARACTER SET", "COLLATE", "AUTO_INCREMENT"]);
            let Some(&option) = options.find(|option| self.eat(option)) else { return Ok(None) };
            self.eat_token(Token::Eq);
            let value = self.parser.next_token().token.to_string();
            match option {
                "CHARSET" | "CHARACTER SET" => require_unicode(&value)?,
                "ENGINE" if !PLAIN_ENGINES.iter().any(|it| it.eq_ignore_ascii_case(&value)) => {
                    return unsupported(format!("ENGINE = {value}"));
                }
                "COLLATE" | "AUTO_INCREMENT" => return Ok(Some((option, value))),
                _ => {}
            }
        }
    }

    fn table_options(&mut self, table: &mut TableDef, written: &[sp::ColumnDef]) -> Parsed<()> {
        while let Some((option, value)) = self.next_option()? {
            match option {
                "COLLATE" => {
                    let has_own = |it: &sp::ColumnOptionDef| matches!(it.option, sp::ColumnOption::Collation(_));
                    for (column, written) in table.columns.iter_mut().zip(written) {
                        if !written.options.iter().any(has_own) {
                            self.collate(column, &value)?;
                        }
                    }
                }
                // The numbers go on from there.
                _ => {
                    for column in table.columns.iter_mut().filter(|column| column.auto_increment) {
                        column.auto_increment = false;
                        column.default = Some(unread("AUTO_INCREMENT"));
                    }
                }
            }
        }
        Ok(())
    }

    fn collate(&self, column: &mut ColumnDef, name: &str) -> Parsed<()> {
        if let Type::Text { collation, .. } = &mut column.ty {
            *collation = self.collation(name)?;
        }
        column.written_type.iter_mut().for_each(|written| written.ty = column.ty);
        Ok(())
    }

    fn constraint(&mut self, source: &sp::TableConstraint) -> Parsed<Constraint> {
        use sp::TableConstraint as C;
        Ok(match source {
            C::PrimaryKey(key) if key.characteristics.is_none() => Constraint::PrimaryKey(key_columns(&key.columns)?),
            C::Unique(key) if is_plain(key) => Constraint::Unique(key_columns(&key.columns)?),
            C::Check(check) if check.enforced != Some(false) => Constraint::Check(self.expr_or_unread(&check.expr)?),
            C::ForeignKey(key) => Constraint::ForeignKey(self.foreign_key(key, &key.columns)?),
            _ => return unsupported(source),
        })
    }

    fn foreign_key(&mut self, key: &sp::ForeignKeyConstraint, columns: &[sp::Ident]) -> Parsed<ForeignKey> {
        use sp::ReferentialAction as A;
        let action = |written| match written {
            _ if key.characteristics.is_some() || key.match_kind.is_some() => unsupported(key),
            None | Some(A::NoAction | A::Restrict) => Ok(ReferentialAction::NoAction),
            Some(A::Cascade) => Ok(ReferentialAction::Cascade),
            Some(A::SetNull) => Ok(ReferentialAction::SetNull),
            Some(A::SetDefault) => unsupported(key),
        };
        Ok(ForeignKey {
            columns: columns.iter().map(ident).collect(),
            parent: self.split_object(&key.foreign_table)?.1,
            parent_columns: key.referred_columns.iter().map(ident).collect(),
            on_delete: action(key.on_delete)?,
            on_update: action(key.on_update)?,
        })
    }

    /// One clause that mvcheck cannot read is no reason to give up a whole table.
    fn expr_or_unread(&mut self, source: &sp::Expr) -> Parsed<Expr> {
        match self.expr(source) {
            Err(failure) if !failure.is_too_deep() => Ok(unread(source)),
            read => read,
        }
    }

    fn typed_column(&self, name: &sp::Ident, data_type: &sp::DataType) -> Parsed<ColumnDef> {
        let dialect = self.dialect;
        let text = data_type.to_string();
        let serial = serial_type(&text).filter(|_| dialect.family() == Family::Postgres);
        let ty = serial.map_or_else(|| self.data_type(data_type), Ok)?;
        let is_own =
            matches!(ty, Type::Exotic(Exotic::UserDefined(_))) || !text.eq_ignore_ascii_case(&dialect.print(&ty));
        let written_type = (is_own && serial.is_none()).then(|| WrittenType { text: text.into(), dialect, ty });
        let column = ColumnDef { written_type, ..ColumnDef::new(ident(name), ty) };
        Ok(ColumnDef { auto_increment: serial.is_some(), not_null: serial.is_some(), ..column })
    }

    /// Adds the column, and its inline constraints, to the table.
    pub(super) fn column_def(&mut self, source: &sp::ColumnDef, table: &mut TableDef) -> Parsed<()> {
        use sp::ColumnOption as O;
        let mut column = self.typed_column(&source.name, &source.data_type)?;
        let itself = vec![column.name.clone()];
        let is_mysql = self.dialect.family() == Family::MySql;
        for option in &source.options {
            match &option.option {
                O::Null | O::Comment(_) => {}
                O::NotNull => column.not_null = true,
                O::Default(value) => column.default = Some(self.expr_or_unread(value)?),
                O::OnUpdate(value) => column.on_update = Some(unread(value)),
                O::PrimaryKey(key) if key.characteristics.is_none() => table.primary_key.clone_from(&itself),
                O::Unique(key) if is_plain(key) => table.unique_keys.push(itself.clone()),
                O::Check(check) if check.enforced != Some(false) => {
                    table.checks.push(self.expr_or_unread(&check.expr)?)
                }
                O::ForeignKey(key) => {
                    table.foreign_keys.push(self.foreign_key(key, std::slice::from_ref(&source.name))?)
                }
                O::CharacterSet(name) => require_unicode(&name.to_string())?,
                O::Collation(name) if column.ty.is_text() => self.collate(&mut column, &name.to_string())?,
                O::Generated { generation_expr: Some(value), .. } => {
                    column.generated = Some(self.expr_or_unread(value)?)
                }
                O::Generated { sequence_options, generated_as: sp::GeneratedAs::ByDefault, .. }
                    if sequence_options.iter().all(Vec::is_empty) =>
                {
                    (column.auto_increment, column.not_null) = (true, true)
                }
                O::Generated { .. } => (column.default, column.not_null) = (Some(unread(option)), true),
                O::DialectSpecific(_) if is_mysql && option.to_string() == "AUTO_INCREMENT" => {
                    column.auto_increment = true
                }
                _ => return unsupported(format!("{option}, on the column {}", source.name)),
            }
        }
        table.columns.push(column);
        Ok(())
    }

    pub(super) fn enum_def(&mut self) -> Parsed<TypeDef> {
        let name = self.object()?;
        self.expect("AS ENUM")?;
        let labels = self.parenthesised(|reader| reader.list(|reader| Ok(reader.parser.parse_literal_string()?)))?;
        Ok(TypeDef::of_enum(name.clone(), self.dialect.print(&name), labels))
    }

    pub(super) fn domain_def(&mut self) -> Parsed<TypeDef> {
        let mut holder = TableDef::new(self.object()?, Vec::new(), Vec::new());
        self.eat("AS");
        let mut source =
            sp::ColumnDef { name: "value".into(), data_type: self.parser.parse_data_type()?, options: Vec::new() };
        loop {
            self.eat("CONSTRAINT").then(|| self.name()).transpose()?;
            let Some(option) = self.parser.parse_optional_column_option()? else { break };
            source.options.push(sp::ColumnOptionDef { name: None, option });
        }
        self.column_def(&source, &mut holder)?;
        Ok(TypeDef { column: ColumnDef { name: holder.name, ..holder.columns.remove(0) }, checks: holder.checks })
    }

    pub(super) fn partitioning(&mut self) -> Parsed<Option<Partitioning>> {
        let hashed = self.eat("PARTITION BY HASH");
        if !hashed && !self.eat("PARTITION BY RANGE") {
            return Ok(None);
        }
        self.eat("COLUMNS");
        let column = self.parenthesised(Self::name)?;
        let scheme = if !hashed {
            PartitionScheme::Range(self.parenthesised(|reader| reader.list(Self::range_partition))?)
        } else {
            match if self.eat("PARTITIONS") { self.count()? } else { 1 } {
                count @ 1..=PARTITIONS_MAX => PartitionScheme::Hash { count },
                count => return unsupported(format!("PARTITIONS {count}")),
            }
        };
        Ok(Some(Partitioning { column, scheme }))
    }

    fn range_partition(&mut self) -> Parsed<RangePartition> {
        self.expect("PARTITION")?;
        let name = self.name()?;
        self.expect("VALUES LESS THAN")?;
        if self.eat("MAXVALUE") {
            return Ok(RangePartition { name, below: None });
        }
        let below = self.parenthesised(|reader| {
            if reader.eat("MAXVALUE") {
                return Ok(None);
            }
            let written = reader.read_expr()?;
            let bound = written.as_literal().and_then(|value| match value.as_text() {
                // Doris and StarRocks write even a number in quotes.
                Some(text) if reader.dialect.is_olap() => Value::parse_temporal(text).or(Value::parse_exact(text)),
                Some(text) => Value::parse_temporal(text),
                None => Some(value.clone()),
            });
            match bound {
                Some(Value::Int(int)) => Ok(Some(Bound::Integer(int))),
                Some(Value::Date(date)) => Ok(Some(Bound::Date(date))),
                _ => reader.expected("an integer or a date"),
            }
        })?;
        Ok(RangePartition { name, below })
    }

    pub(super) fn table_change(&mut self) -> Parsed<TableChange> {
        Ok(if self.dialect.is_olap() && self.at("ADD PARTITION") {
            self.expect("ADD")?;
            TableChange::AddPartition(self.range_partition()?)
        } else if self.eat("ADD PARTITION") {
            TableChange::AddPartition(self.parenthesised(Self::range_partition)?)
        } else if self.eat("DROP PARTITION") {
            TableChange::DropPartition(self.name()?)
        } else if self.eat("TRUNCATE PARTITION") {
            TableChange::TruncatePartition(self.name()?)
        } else if ["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK"]
            .iter()
            .any(|it| self.at(&format!("ADD {it}")))
        {
            self.expect("ADD")?;
            let Some(constraint) = self.parser.parse_optional_table_constraint()? else {
                return self.expected("a constraint");
            };
            TableChange::AddConstraint(self.constraint(&constraint)?)
        } else if ["INDEX", "KEY"].iter().any(|it| self.at(&format!("ADD {it}"))) {
            self.expect("ADD")?;
            return self.unknown_after("ALTER TABLE … ADD");
        } else if self.eat("ALTER COLUMN") {
            let column = self.name()?;
            self.expect("SET DEFAULT")?;
            let value = self.parser.parse_expr()?;
            TableChange::SetDefault(column, self.expr_or_unread(&value)?)
        } else if self.eat("ADD COLUMN") || self.eat("ADD") {
            let source = self.parser.parse_column_def()?;
            let mut holder = TableDef::new("".into(), Vec::new(), Vec::new());
            self.column_def(&source, &mut holder)?;
            if holder.keys().count() + holder.checks.len() + holder.foreign_keys.len() > 0
                || holder.columns[0].auto_increment
            {
                return unsupported(source);
            }
            TableChange::AddColumn(holder.columns.remove(0))
        } else if self.eat("DROP COLUMN") {
            TableChange::DropColumn(self.name()?)
        } else if self.eat("RENAME COLUMN") {
            let from = self.name()?;
            if !self.eat("TO") && self.dialect != Dialect::Doris {
                return self.expected("TO");
            }
            TableChange::RenameColumn { from, to: self.name()? }
        } else if self.eat("RENAME TO") || self.eat("RENAME") {
            TableChange::Rename(self.object()?)
        } else {
            return self.expected("ADD, DROP, RENAME or TRUNCATE");
        })
    }
}

fn unread(text: impl ToString) -> Expr {
    ExprKind::Unread(text.to_string().into()).into()
}

fn serial_type(name: &str) -> Option<Type> {
    let bits = [("smallserial", 16), ("serial", 32), ("bigserial", 64)].into_iter().find(|it| it.0 == name)?.1;
    Some(Type::Integer { bits, unsigned: false })
}

fn require_unicode(character_set: &str) -> Parsed<()> {
    let is_unicode = character_set.to_ascii_lowercase().starts_with("utf8");
    if is_unicode { Ok(()) } else { unsupported(format!("CHARACTER SET {character_set}")) }
}

/// Whether the key is checked at once, and lets NULLs repeat.
fn is_plain(key: &sp::UniqueConstraint) -> bool {
    key.characteristics.is_none() && key.nulls_distinct != sp::NullsDistinctOption::NotDistinct
}

fn key_columns(columns: &[sp::IndexColumn]) -> Parsed<Vec<Name>> {
    let name = |column: &sp::IndexColumn| match &column.column.expr {
        sp::Expr::Identifier(name) => Ok(ident(name)),
        other => unsupported(other),
    };
    columns.iter().map(name).collect()
}
