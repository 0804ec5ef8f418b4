//! Definitions of tables, and of the types that their columns name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{AggregateType, Assignment, Delete, Expr, Olap, PartitionKey, Partitioning, Statement, Update};
use crate::dialect::Dialect;
use crate::name::Name;
use crate::types::{Exotic, Field, NamedType, Type};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableDef {
    pub name: Name,
    pub columns: Vec<ColumnDef>,
    /// Empty for a table without a key. Key columns are NOT NULL whatever their definitions say.
    pub primary_key: Vec<Name>,
    pub unique_keys: Vec<Vec<Name>>,
    pub checks: Vec<Expr>,
    pub foreign_keys: Vec<ForeignKey>,
    pub partitioning: Option<Partitioning>,
    pub partitioned_by: Vec<PartitionKey>,
    /// What follows PostgreSQL's `PARTITION BY`. Its partitions are tables, which the model does not follow.
    pub partition_key: Option<Arc<str>>,
    /// Only in Doris and StarRocks.
    pub olap: Option<Olap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ColumnDef {
    pub name: Name,
    pub ty: Type,
    pub not_null: bool,
    pub default: Option<Expr>,
    /// Computed from the row's other columns at every write.
    pub generated: Option<Expr>,
    /// `SERIAL`, `AUTO_INCREMENT` or an identity: a row that gives no value gets the next number from 1.
    pub auto_increment: bool,
    /// MySQL's `ON UPDATE`.
    pub on_update: Option<Expr>,
    pub written_type: Option<WrittenType>,
    /// For a column outside the key of an Aggregate Key table.
    pub merge: Option<AggregateType>,
}

/// A column's type in the user's own words, where mvcheck would print it otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WrittenType {
    pub text: Arc<str>,
    pub dialect: Dialect,
    /// What it means. It does not hold once the column has been given another type.
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    PrimaryKey(Vec<Name>),
    Unique(Vec<Name>),
    Check(Expr),
    ForeignKey(ForeignKey),
}

/// It is checked at the end of each statement, for the rows that have no NULL in its columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ForeignKey {
    pub columns: Vec<Name>,
    pub parent: Name,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<Name>,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
}

/// What becomes of the rows that refer to a key, when that key goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum ReferentialAction {
    /// The statement fails.
    #[strum(to_string = "NO ACTION")]
    NoAction,
    #[strum(to_string = "CASCADE")]
    Cascade,
    #[strum(to_string = "SET NULL")]
    SetNull,
}

impl ForeignKey {
    pub fn referred<'a>(&'a self, parent: &'a TableDef) -> &'a [Name] {
        if self.parent_columns.is_empty() { &parent.primary_key } else { &self.parent_columns }
    }

    /// The write that carries out an action on the child's rows that refer to a key, which has a new value or none.
    pub fn cascade(&self, child: &Name, action: ReferentialAction, old: &[Value], new: Option<&[Value]>) -> Statement {
        let table = child.clone();
        let filter = Expr::has_values(&self.columns, old);
        let values = match (action, new) {
            (ReferentialAction::Cascade, None) => return Statement::Delete(Delete { table, filter }),
            (ReferentialAction::Cascade, Some(new)) => new.to_vec(),
            _ => vec![Value::Null; self.columns.len()],
        };
        let assign =
            |(column, value): (&Name, Value)| Assignment { column: column.clone(), value: Expr::literal(value) };
        Statement::Update(Update { table, assignments: self.columns.iter().zip(values).map(assign).collect(), filter })
    }
}

/// `CREATE TYPE … AS ENUM`, or `CREATE DOMAIN`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeDef {
    /// The type as a column of its own name.
    pub column: ColumnDef,
    /// They call the value `VALUE`.
    pub checks: Vec<Expr>,
}

pub type TypeDefs = BTreeMap<Name, TypeDef>;

impl TypeDef {
    pub fn of_enum(name: Name, spelling: String, labels: Vec<String>) -> Self {
        let named = NamedType { spelling, name: name.clone(), labels };
        Self { column: ColumnDef::new(name, Type::Exotic(Exotic::Enum(named.interned()))), checks: Vec::new() }
    }
}

impl ColumnDef {
    pub fn new(name: impl Into<Name>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            not_null: Default::default(),
            default: Default::default(),
            generated: Default::default(),
            auto_increment: Default::default(),
            on_update: Default::default(),
            written_type: Default::default(),
            merge: None,
        }
    }

    /// How many digits of a second a timestamp keeps, if its type says.
    pub fn fraction_digits(&self) -> Option<u32> {
        self.written_type.as_ref()?.text.split(['(', ')']).nth(1)?.trim().parse().ok()
    }
}

impl TableDef {
    pub fn new(name: Name, columns: Vec<ColumnDef>, primary_key: Vec<Name>) -> Self {
        Self {
            name,
            columns,
            primary_key,
            unique_keys: Vec::new(),
            checks: Vec::new(),
            foreign_keys: Vec::new(),
            partition_key: None,
            partitioning: None,
            partitioned_by: Vec::new(),
            olap: None,
        }
    }

    /// The primary key, if there is one, and then the unique keys.
    pub fn keys(&self) -> impl Iterator<Item = &Vec<Name>> {
        std::iter::once(&self.primary_key).chain(&self.unique_keys).filter(|key| !key.is_empty())
    }

    pub fn add(&mut self, constraint: Constraint) {
        match constraint {
            Constraint::PrimaryKey(columns) => self.primary_key = columns,
            Constraint::Unique(columns) => self.unique_keys.push(columns),
            Constraint::Check(check) => self.checks.push(check),
            Constraint::ForeignKey(key) => self.foreign_keys.push(key),
        }
    }

    /// With each enum and domain that its columns name replaced by what it stands for.
    pub fn with_types(mut self, types: &TypeDefs) -> Self {
        for column in &mut self.columns {
            // A domain may be over another, and each is defined before it is used.
            for _ in 0..types.len() {
                let Type::Exotic(Exotic::UserDefined(named)) = column.ty else { break };
                let Some(TypeDef { column: meant, checks }) = types.get(&named.name) else { break };
                column.ty = meant.ty;
                column.not_null = column.not_null || meant.not_null;
                column.default = column.default.take().or_else(|| meant.default.clone());
                column.written_type.iter_mut().for_each(|written| written.ty = meant.ty);
                for check in checks {
                    self.checks.push_mut(check.clone()).walk_mut(&mut |expr| {
                        if expr.as_column().is_some() {
                            *expr = Expr::column(column.name.clone());
                        }
                    });
                }
            }
        }
        self
    }

    /// Whether the column may hold NULL.
    pub fn is_optional(&self, column: &Name) -> bool {
        self.column(column).is_some_and(|it| !it.not_null) && !self.primary_key.contains(column)
    }

    pub fn column(&self, name: &Name) -> Option<&ColumnDef> {
        self.columns.iter().find(|column| column.name == *name)
    }

    pub fn column_index(&self, name: &Name) -> Option<usize> {
        self.columns.iter().position(|column| column.name == *name)
    }

    /// The query that reads every column by name.
    pub fn read(&self) -> super::Query {
        let mut query = super::Query::star(self.name.clone());
        query.first_select_mut().items = self.columns.iter().map(|it| Expr::column(it.name.clone()).into()).collect();
        query
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field { name: column.name.clone(), ty: column.ty }).collect()
    }
}
