//! What DDL is about, told from its first words. This works for statements that mvcheck cannot parse, too.

use crate::dialect::Dialect;
use crate::name::Name;
use crate::tokens::{
    Cursor, QualifiedName, TokenWithSpan, after, find, has_any, qualified_name, starts_with_any, tokenize, with_depths,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Alter,
    Drop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Table,
    Index,
    Log,
    PlainView,
    MaterializedView,
    /// A function, a procedure or an aggregate.
    Routine,
    Trigger,
    /// Or a domain.
    Type,
    Collation,
    Sequence,
    Schema,
    Extension,
}

const VERBS: [(&str, Verb); 3] = [("create", Verb::Create), ("alter", Verb::Alter), ("drop", Verb::Drop)];

const OBJECTS: [(&str, Object); 15] = [
    ("materialized view log on", Object::Log),
    ("materialized view", Object::MaterializedView),
    ("view", Object::PlainView),
    ("table", Object::Table),
    ("index", Object::Index),
    ("function", Object::Routine),
    ("procedure", Object::Routine),
    ("aggregate", Object::Routine),
    ("trigger", Object::Trigger),
    ("type", Object::Type),
    ("domain", Object::Type),
    ("collation", Object::Collation),
    ("sequence", Object::Sequence),
    ("schema", Object::Schema),
    ("extension", Object::Extension),
];

/// Each may begin the words between a verb and its kind of object.
const MODIFIERS: [&str; 11] = [
    "or",
    "unique",
    "unlogged",
    "temp",
    "temporary",
    "constraint",
    "recursive",
    "fulltext",
    "algorithm",
    "definer",
    "sql",
];

pub struct Header<'a> {
    pub verb: Verb,
    pub object: Object,
    /// It says `IF EXISTS` or `IF NOT EXISTS`.
    pub is_conditional: bool,
    /// For an index without a name, this is the word `ON`.
    pub name: QualifiedName<'a>,
}

impl<'a> Header<'a> {
    pub fn of(tokens: &'a [TokenWithSpan], dialect: Dialect) -> Option<Self> {
        let (verb, rest) = VERBS.into_iter().find_map(|(word, verb)| Some((verb, after(tokens, word)?)))?;
        let starts = if starts_with_any(rest, &MODIFIERS) { rest.len() } else { 1 };
        let object_at = |at| OBJECTS.into_iter().find_map(|(words, object)| Some((object, after(&rest[at..], words)?)));
        let (object, rest) = (0..starts).find_map(object_at)?;
        let rest = after(rest, "concurrently").unwrap_or(rest);
        let conditional = after(rest, "if exists").or_else(|| after(rest, "if not exists"));
        let rest = conditional.unwrap_or(rest);
        let name = qualified_name(after(rest, "only").unwrap_or(rest), dialect)?;
        Some(Self { verb, object, is_conditional: conditional.is_some(), name })
    }
}

/// The parts of a `CREATE MATERIALIZED VIEW`, exactly as they were written.
pub struct WrittenView<'a> {
    pub name: Name,
    pub qualified_name: &'a str,
    /// Between the name and `AS`.
    pub options: Vec<TokenWithSpan>,
    /// `None` in a record of several statements, where what follows the query must not be run again.
    pub query: Option<&'a str>,
    pub is_deferred: bool,
}

impl<'a> WrittenView<'a> {
    pub fn of(text: &'a str, dialect: Dialect) -> Option<Self> {
        let tokens = tokenize(text.trim_end().trim_end_matches(';'), dialect).0;
        let mut cursor = Cursor::new(text);
        let Header { verb: Verb::Create, object: Object::MaterializedView, name, .. } = Header::of(&tokens, dialect)?
        else {
            return None;
        };
        let is_as = |(depth, token)| depth == 0 && after(std::slice::from_ref(token), "as").is_some();
        let (options, rest) = name.rest.split_at(with_depths(name.rest).position(is_as).unwrap_or(name.rest.len()));
        let without_data = find(rest, "with no data");
        let end = without_data.or_else(|| find(rest, "with data")).unwrap_or(rest.len());
        let query = rest.get(1..end).unwrap_or_default();
        Some(Self {
            qualified_name: cursor.text_of(name.tokens)?,
            query: cursor.text_of(query).filter(|_| !has_any(query, &[";"])),
            is_deferred: without_data.is_some() || has_any(options, &["deferred"]),
            options: options.to_vec(),
            name: name.name,
        })
    }
}
