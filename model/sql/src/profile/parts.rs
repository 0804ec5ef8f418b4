//! The parts of a profile, as its file has them. `docs/profiles.md` is the reference.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use indexmap::IndexMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use strum::VariantArray;

use super::construct::{Combination, Construct};
use super::errors::{ErrorPattern, Errors};
use super::summary::{Capability, Isolation};
use super::view_kind::ViewKind;
use super::word::Word;
use crate::ast::Spelling;
use crate::dialect::Dialect;
use crate::meaning::Meaning;
use crate::name::choose;
use crate::print::{FunctionName, LiteralName, Quotes, TypeName, Words};
use crate::template::Template;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    #[serde(rename = "format")]
    _format: u32,
    pub name: Option<String>,
    pub extends: Option<String>,
    #[serde(deserialize_with = "dialect")]
    pub dialect: Dialect,
    pub(super) isolation: Option<ByName<Isolation>>,
    #[serde(default)]
    pub(super) capabilities: Vec<SqlCapability>,
    /// What the engine must have before anything is sent, each with a query that gives a row if it has.
    #[serde(default)]
    pub requires: IndexMap<String, Template>,
    /// The alternatives and housekeeping that only some versions have, each with a query that gives a row on those.
    #[serde(default)]
    pub only_if: IndexMap<Word, Template>,
    /// Those of them that this engine turned out to lack.
    #[serde(skip)]
    pub left_out: Vec<Word>,
    /// Sent to each new database.
    pub setup: Option<Template>,
    /// Sent on each new connection.
    pub session: Option<Template>,
    /// The ways to begin a transaction, one for each isolation level that races are to try.
    #[serde(default)]
    pub begin: Vec<Template>,
    /// The housekeeping that may run beside other statements.
    #[serde(default)]
    pub online: Vec<Word>,
    #[serde(default)]
    pub without: Vec<Combination>,
    /// The constructs that are generated only on request, and that this engine has.
    #[serde(default)]
    pub with: Vec<Construct>,
    pub meaning: Meaning,
    #[serde(default)]
    quoting: Quotes,
    #[serde(default)]
    types: BTreeMap<TypeName, Template>,
    #[serde(default)]
    literals: BTreeMap<LiteralName, Template>,
    #[serde(default)]
    functions: BTreeMap<FunctionName, Template>,
    #[serde(default)]
    pub tables: Tables,
    #[serde(default)]
    pub writes: Writes,
    pub views: IndexMap<Word, ViewKind>,
    #[serde(default)]
    pub rewrite: Rewrite,
    #[serde(default)]
    pub housekeeping: IndexMap<Word, Template>,
    /// Each changes how a connection works, and no result.
    #[serde(default)]
    pub settings: IndexMap<Word, Template>,
    #[serde(default)]
    pub errors: Errors,
    #[serde(default)]
    pub cost: Cost,
    #[serde(default)]
    pub catalog: CatalogQueries,
}

/// Named ways to say one thing. The first is the usual one.
pub type Alternatives = IndexMap<Word, Template>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tables {
    pub keys: Keys,
    /// Each table needs a NOT NULL timestamp that is part of its key, and that no UPDATE changes.
    pub time_column: bool,
    /// Each table is partitioned by its last column, and a DELETE takes only whole partitions.
    pub partition_column: bool,
    /// There is no partition for NULL.
    pub partition_column_not_null: bool,
    /// As in StarRocks, only a Primary Key table takes UPDATE, and DELETE by any condition.
    pub primary_key_model: bool,
    /// Which of Doris's two sets of names the row binlog has.
    pub row_binlog: Spelling,
    pub create: Option<Template>,
    pub drop: Option<Template>,
    pub truncate: Option<Template>,
    pub index: Option<Template>,
    pub partition_by_hash: Option<Template>,
    pub truncate_partition: Option<Template>,
    /// Each is a placeholder of `create`, and varies from table to table.
    pub options: IndexMap<Word, Alternatives>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Keys {
    #[default]
    Enforced,
    None,
    /// Doris's and StarRocks's [key models](crate::ast::KeyModel).
    Upsert,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Writes {
    pub insert: Alternatives,
    pub update: Alternatives,
    pub delete: Alternatives,
    /// More alternatives for those three groups, which are drawn only where a user's own code keeps a table.
    pub triggering: IndexMap<Word, Alternatives>,
    /// A table of the numbers from 1 to `{count}`, in a column `i`.
    pub series: Option<Template>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rewrite {
    /// Any fresh view may answer a query, and none has to say ENABLE QUERY REWRITE.
    pub every_view: bool,
    /// A session can allow stale views, and must do so for any but a real-time view to be used.
    pub tolerates_stale: bool,
    /// The engine has OceanBase's hints and settings for rewrite.
    pub hints: bool,
    pub on: Option<Template>,
    pub off: Option<Template>,
    /// A query that no view may answer.
    pub bypass: Option<Template>,
    /// A query's plan, in which the first group of `used` finds each view.
    pub explain: Option<Template>,
    pub used: Option<ErrorPattern>,
    /// A query that has one of these is seldom rewritten, so few such are asked.
    pub declines: Vec<Combination>,
    /// Which of HetuEngine's documented cases the engine rewrites. `check` fails if it rewrites others.
    pub cases: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cost {
    /// Making or rebuilding a view takes about a second, so scenarios are long and check each view many times.
    pub slow_ddl: bool,
    /// Roughly how many steps a scenario takes after its set-up.
    pub steps: Option<u16>,
    /// The most rows that a bulk load may have.
    pub rows: Option<usize>,
}

/// How to learn from the engine what a user's DDL has made.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogQueries {
    /// An engine whose own kinds of view mvcheck can learn from its system tables.
    pub family: Option<CatalogFamily>,
    /// Sent before the DDL.
    pub setup: Option<Template>,
    /// A row for each view and projection: its name, and where they are known its kind and its query.
    pub views: Option<Template>,
    /// Its first column has the name of each type and table, each after those that it needs.
    pub objects: Option<Template>,
    /// Its last column has the statement that makes the object `{name}`.
    pub definition: Option<Template>,
    /// A row for each thing that acts on the rows of the table `{name}` and is not in its definition, such as a trigger.
    pub effects: Option<Template>,
    /// A row for each statement that makes the table `{name}` take a value for every column.
    pub unlock: Option<Template>,
    /// The text `{value}` as the type `{type}` would print it. It fails if that is no value of the type.
    pub sample: Option<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CatalogFamily {
    Clickhouse,
}

impl Rewrite {
    /// Whether one query can be kept from every view.
    pub fn can_bypass(&self) -> bool {
        self.hints || self.bypass.is_some() || self.off.is_some()
    }
}

impl Parts {
    pub(super) fn drops_lengths(&self) -> bool {
        self.types.get(&TypeName::Varchar).is_some_and(|spelling| !spelling.mentions("length"))
    }

    /// Whether a table of the dialect's has to be put in other words for this engine.
    pub fn spells_tables(&self) -> bool {
        self.tables.create.is_some() || !self.types.is_empty()
    }

    /// Leaves out the alternatives, the housekeeping and the setting of this name.
    pub fn leave_out(&mut self, name: &Word) {
        let Writes { insert, update, delete, .. } = &mut self.writes;
        let groups = [insert, update, delete, &mut self.housekeeping, &mut self.settings];
        for group in groups.into_iter().chain(self.tables.options.values_mut()) {
            group.shift_remove(name);
        }
        self.left_out.push(name.clone());
    }

    pub(crate) fn words(&self) -> Words {
        let Self { quoting, types, literals, functions, .. } = self;
        Words {
            quoting: quoting.clone(),
            types: types.clone(),
            literals: literals.clone(),
            functions: functions.clone(),
        }
    }

    /// For an engine that takes statements in mvcheck's own SQL. The names of alternatives stay.
    pub(super) fn forget_words(&mut self) {
        self.quoting = Default::default();
        self.types = Default::default();
        self.literals = Default::default();
        self.functions = Default::default();
        self.setup = Default::default();
        self.session = Default::default();
        self.begin = Default::default();
        self.errors = Default::default();
        self.catalog = Default::default();
    }
}

impl Writes {
    /// Each group of alternatives, with its name.
    pub fn groups(&self) -> [(&'static str, &Alternatives); 3] {
        [("insert", &self.insert), ("update", &self.update), ("delete", &self.delete)]
    }
}

impl Borrow<str> for Word {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A variant of an enum, read by its name.
#[derive(Clone, Copy, Debug)]
pub(super) struct ByName<T>(pub T);

impl<'de, T: VariantArray + Copy + Display> Deserialize<'de> for ByName<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        choose("value", &String::deserialize(deserializer)?, T::VARIANTS.iter().copied())
            .map(Self)
            .map_err(D::Error::custom)
    }
}

fn dialect<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Dialect, D::Error> {
    ByName::deserialize(deserializer).map(|named| named.0)
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SqlCapability(pub Capability);

impl TryFrom<String> for SqlCapability {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        choose("capability", &name, Capability::of_sql()).map(Self)
    }
}
