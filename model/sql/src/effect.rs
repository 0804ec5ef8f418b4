//! What a statement does to views, told from its tokens where mvcheck cannot parse it.

use crate::ast::{Statement, TableChange};
use crate::dialect::Dialect;
use crate::engine::Sql;
use crate::header::{Header, Object, Verb};
use crate::name::Name;
use crate::parse::is_pure_query;
use crate::tokens::{
    QualifiedName, Token, TokenWithSpan, after, has_any, objects, qualified_name, starts_with_any, tokenize,
};

/// Statements that may reorganise or describe what is stored, and must change no row.
const HOUSEKEEPING: &[&str] =
    &["create index", "comment on", "vacuum", "analyze", "reindex", "cluster", "checkpoint", "optimize table"];
/// TimescaleDB's, which look like queries.
const CHUNK_HOUSEKEEPING: &[&str] = &["select create_hypertable", "select compress_chunk", "select decompress_chunk"];
/// It looks like a query, and a dump has one for each sequence.
const SET_SEQUENCE: &[&str] = &["select pg_catalog . setval (", "select setval ("];
const WRITES: &[&str] = &["insert", "replace", "update", "delete", "merge", "with"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Query,
    /// It changes no row of any table or view that exists.
    None,
    Housekeeping,
    Write,
    Begin,
    Commit,
    Rollback,
    Savepoint(Name),
    RollbackTo(Name),
    Release(Name),
    CreateView {
        name: Name,
        if_not_exists: bool,
    },
    /// `is_whole` unless it names partitions, or empties the view.
    Refresh {
        name: Name,
        is_whole: bool,
    },
    /// `qualified` is the new name as it is to be written in a query.
    Rename {
        from: Name,
        to: Name,
        qualified: String,
    },
    /// A query that names this table or view may now mean something else.
    ChangeMeaning(Name),
    Drop {
        names: Vec<Name>,
        cascades: bool,
    },
    /// It changes what unqualified names stand for.
    ChangeSearchPath,
    Unknown,
}

impl Effect {
    pub fn of(sql: &Sql, dialect: Dialect) -> Self {
        match &sql.statement {
            Statement::Select(_) | Statement::Describe(_) | Statement::Verify { .. } => Self::Query,
            Statement::Insert(_) | Statement::Update(_) | Statement::Delete(_) => Self::Write,
            Statement::Begin => Self::Begin,
            Statement::Commit => Self::Commit,
            Statement::Rollback => Self::Rollback,
            Statement::Savepoint(name) => Self::Savepoint(name.clone()),
            Statement::RollbackTo(name) => Self::RollbackTo(name.clone()),
            Statement::Release(name) => Self::Release(name.clone()),
            Statement::CreateView(view) => {
                Self::CreateView { name: view.name.clone(), if_not_exists: sql.is_conditional }
            }
            Statement::Refresh(it) => Self::Refresh { name: it.view.clone(), is_whole: it.is_whole() },
            Statement::CreateIndex { .. } | Statement::Housekeeping(_) => Self::Housekeeping,
            Statement::DropView(name) | Statement::DropTable(name) | Statement::DropPlainView(name) => {
                Self::Drop { names: vec![name.clone()], cascades: false }
            }
            Statement::AlterTable { change: TableChange::Rename(_), .. } | Statement::Opaque => {
                Self::of_text(&sql.text(dialect), dialect)
            }
            Statement::AlterTable { table, change: TableChange::DropColumn(_) | TableChange::RenameColumn { .. } } => {
                Self::ChangeMeaning(table.clone())
            }
            Statement::AlterTable { .. } | Statement::Flashback(_) => Self::Unknown,
            _ => Self::None,
        }
    }

    fn of_text(text: &str, dialect: Dialect) -> Self {
        let mut tokens = tokenize(text, dialect).0;
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        let is_one_statement = tokens.iter().all(|it| it.token != Token::SemiColon);
        if let Some(effect) = creation(&tokens, dialect) {
            effect
        } else if !is_one_statement {
            Self::Unknown
        } else if let Some(effect) = refresh(&tokens, dialect).or_else(|| renaming(&tokens, dialect)) {
            effect
        } else if has_any(&tokens, &["search_path"]) || starts_with_any(&tokens, &["use"]) {
            Self::ChangeSearchPath
        } else if starts_with_any(&tokens, CHUNK_HOUSEKEEPING)
            || relation(&tokens, Verb::Alter, dialect)
                .is_some_and(|it| after(it.rest, "set ( timescaledb . compress").is_some())
        {
            Self::Housekeeping
        } else if is_pure_query(text, dialect, &|_| true) {
            Self::Query
        } else if starts_with_any(&tokens, HOUSEKEEPING) {
            Self::Housekeeping
        } else if starts_with_any(&tokens, WRITES) {
            Self::Write
        } else if starts_with_any(&tokens, &["begin", "start transaction"]) {
            Self::Begin
        } else if starts_with_any(&tokens, &["abort"]) {
            Self::Rollback
        } else if starts_with_any(&tokens, &["create temp", "create temporary", "create or replace"])
            && let Some(shadowing) = relation(&tokens, Verb::Create, dialect)
        {
            Self::ChangeMeaning(shadowing.name)
        } else if let Some(first) = relation(&tokens, Verb::Drop, dialect) {
            let names = [first.name].into_iter().chain(objects(first.rest, dialect)).collect();
            Self::Drop { names, cascades: has_any(first.rest, &["cascade"]) }
        } else if let Some(altered) = relation(&tokens, Verb::Alter, dialect)
            && has_any(altered.rest, &["rename", "change", "drop column", "set schema"])
        {
            Self::ChangeMeaning(altered.name)
        } else {
            Self::Unknown
        }
    }
}

pub fn sets_sequence(tokens: &[TokenWithSpan]) -> bool {
    starts_with_any(tokens, SET_SEQUENCE)
}

/// The name that the statement has this verb on, if that is a table or a view.
fn relation(tokens: &[TokenWithSpan], verb: Verb, dialect: Dialect) -> Option<QualifiedName<'_>> {
    let is_relation = |it: &Header| matches!(it.object, Object::Table | Object::PlainView | Object::MaterializedView);
    Header::of(tokens, dialect).filter(|it| it.verb == verb && is_relation(it)).map(|it| it.name)
}

fn creation(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<Effect> {
    let header =
        Header::of(tokens, dialect).filter(|it| (it.verb, it.object) == (Verb::Create, Object::MaterializedView))?;
    Some(Effect::CreateView { name: header.name.name, if_not_exists: header.is_conditional })
}

fn refresh(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<Effect> {
    if let Some(arguments) = after(tokens, "call dbms_mview . refresh (") {
        let (Token::SingleQuotedString(path) | Token::DoubleQuotedString(path)) = &arguments.first()?.token else {
            return None;
        };
        return Some(Effect::Refresh { name: path.rsplit('.').next()?.into(), is_whole: true });
    }
    let rest = after(tokens, "refresh materialized view")?;
    let view = qualified_name(after(rest, "concurrently").unwrap_or(rest), dialect)?;
    let is_whole = !has_any(view.rest, &["partition", "partitions", "where", "with no data"]);
    Some(Effect::Refresh { name: view.name, is_whole })
}

/// `ALTER … a RENAME [TO] b`, or `RENAME TABLE a TO b`.
fn renaming(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<Effect> {
    let from =
        relation(tokens, Verb::Alter, dialect).or_else(|| qualified_name(after(tokens, "rename table")?, dialect))?;
    let rest = ["rename to", "rename", "to"].into_iter().find_map(|words| after(from.rest, words))?;
    let to = qualified_name(rest, dialect).filter(|to| to.rest.is_empty())?;
    // Unless it is given another, it stays in its schema.
    let schema = if to.tokens.len() == 1 { from.tokens.split_last()?.1 } else { &[] };
    let qualified = schema.iter().chain(to.tokens).map(|it| it.token.to_string()).collect();
    let new_name = from.name.schema().iter().fold(to.name, Name::in_schema);
    Some(Effect::Rename { from: from.name, to: new_name, qualified })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unparsed_statements_are_told_apart() {
        let renamed = |from: &str, to: &str, qualified: &str| Effect::Rename {
            from: from.into(),
            to: to.into(),
            qualified: qualified.into(),
        };
        for (text, effect) in [
            ("ALTER MATERIALIZED VIEW IF EXISTS s.a RENAME TO \"B\";", renamed("s.a", "s.B", "s.\"B\"")),
            ("ALTER MATERIALIZED VIEW a RENAME b", renamed("a", "b", "b")),
            ("RENAME TABLE a TO s.b", renamed("a", "s.b", "s.b")),
            ("ALTER MATERIALIZED VIEW a RENAME COLUMN x TO y", Effect::ChangeMeaning("a".into())),
            ("ALTER MATERIALIZED VIEW a OWNER TO b", Effect::Unknown),
            ("CREATE MATERIALIZED VIEW LOG ON a", Effect::Unknown),
            ("DROP MATERIALIZED VIEW LOG ON a", Effect::Unknown),
            ("REFRESH MATERIALIZED VIEW a WITH NO DATA", Effect::Refresh { name: "a".into(), is_whole: false }),
            ("CREATE INDEX i ON a (x DESC)", Effect::Housekeeping),
            ("CREATE UNIQUE INDEX i ON a (x DESC)", Effect::Unknown),
            ("VACUUM; DELETE FROM a", Effect::Unknown),
            ("WITH gone AS (DELETE FROM a RETURNING x) SELECT * FROM gone", Effect::Write),
        ] {
            assert_eq!(Effect::of(&Sql::opaque(text), Dialect::Postgres), effect, "{text}");
        }
    }
}
