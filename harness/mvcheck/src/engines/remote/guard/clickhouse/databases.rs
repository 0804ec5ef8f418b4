//! Finds where a statement names a database.

use super::lexer::{LexedStatement, LexemeKind};

/// In these clauses, the name before a dot may be a table's.
const CLAUSES_OF_COLUMNS: &[&str] = &["select", "with", "where", "prewhere", "on", "by", "having", "qualify", "set"];
const CLAUSES_OF_TABLES: &[&str] = &["from", "join", "into", "table", "view"];
/// How the names begin of the functions whose first argument is `'database.object'`.
const NAMING_FUNCTIONS: &[&str] = &["dictget", "dicthas", "dictisin", "joinget"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatabaseMention {
    /// Before a dot. If the server has no such database, it may be a tuple or a nested column.
    Qualifier,
    /// It can only be a database.
    Whole,
    Creation,
    /// In a filter on a system table.
    Compared,
}

pub struct NamedDatabase<'a> {
    pub name: &'a str,
    /// Where the name begins in the statement's text.
    pub start: usize,
    /// Which lexeme has it.
    pub at: usize,
    pub mention: DatabaseMention,
}

pub fn named_databases<'a>(statement: &LexedStatement<'a>) -> Vec<NamedDatabase<'a>> {
    let whole = whole_database(statement);
    let reads_system = (0..statement.lexemes.len()).any(|at| statement.has_at(at, "system ."));
    let is_dictionary = statement.lexemes.iter().take(4).any(|it| it.is(&["dictionary"]));
    let mut found = Vec::new();
    for (at, lexeme) in statement.lexemes.iter().enumerate() {
        let is_text = lexeme.kind == LexemeKind::Text;
        let (name, mention) = match lexeme.value {
            name if whole == Some(at) && statement.is(0, &["create"]) => (name, DatabaseMention::Creation),
            name if whole == Some(at) => (name, DatabaseMention::Whole),
            name if is_qualifier(statement, at) => (name, DatabaseMention::Qualifier),
            name if is_dictionary && statement.follows(at, &["db"]) && is_in_source(statement, at) => {
                (name, DatabaseMention::Whole)
            }
            name if is_text && reads_system && at >= 2 && statement.has_at(at - 2, "database =") => {
                (name, DatabaseMention::Compared)
            }
            text if is_text
                && names_object(statement, at)
                && let Some((name, _)) = text.split_once('.') =>
            {
                (name, DatabaseMention::Whole)
            }
            _ => continue,
        };
        let bare = name.trim_start_matches('`');
        let start = lexeme.start + name.len() - bare.len();
        found.push(NamedDatabase { name: bare.trim_end_matches('`'), start, at, mention });
    }
    found
}

/// Where the statement names a database without an object in it.
fn whole_database(statement: &LexedStatement) -> Option<usize> {
    let mut at = if statement.is(0, &["use"]) {
        1 + usize::from(statement.is(1, &["database"]) && statement.lexemes.len() > 2)
    } else if statement.is(1, &["database"]) && statement.is(0, &["create", "drop", "truncate", "exists"]) {
        2
    } else if statement.starts_with(&["show create database"]) {
        3
    } else if statement.is(0, &["show"]) {
        // SHOW COLUMNS and SHOW INDEX name their table first.
        let tables = usize::from(!statement.lexemes.iter().take(3).any(|it| it.is(&["tables", "dictionaries"])));
        let clauses = statement.lexemes.iter().take_while(|it| !it.is(&["where"]));
        1 + clauses.enumerate().filter(|(_, it)| it.is(&["from", "in"])).nth(tables)?.0
    } else {
        return None;
    };
    while statement.is(at, &["if", "not", "exists"]) {
        at += 1;
    }
    Some(at)
}

fn is_qualifier(statement: &LexedStatement, at: usize) -> bool {
    let lexeme = &statement.lexemes[at];
    let is_first_part = lexeme.is_name() && statement.is(at + 1, &["."]) && !statement.follows(at, &["."]);
    if !is_first_part || lexeme.value.bytes().all(|it| it.is_ascii_digit()) {
        return false;
    }
    // A table or an alias may have the name of a database, and then qualifies its columns.
    let is_table_too = || {
        let mut others = statement.lexemes.iter().enumerate();
        others.any(|(other, it)| it.is_name() && it.value == lexeme.value && !statement.is(other + 1, &["."]))
    };
    statement.is(at + 3, &["."]) || !is_among_columns(statement, at) || !is_table_too()
}

fn is_among_columns(statement: &LexedStatement, at: usize) -> bool {
    let mut depth = statement.lexemes[at].depth;
    for (before, lexeme) in statement.lexemes[..at].iter().enumerate().rev() {
        depth = depth.min(lexeme.depth);
        if lexeme.depth == depth && (lexeme.is(CLAUSES_OF_COLUMNS) || statement.has_at(before, "array join")) {
            return !statement.follows(at, &["in"]);
        } else if lexeme.depth == depth && lexeme.is(CLAUSES_OF_TABLES) && !statement.follows(before, &["array"]) {
            return false;
        }
    }
    false
}

/// Whether it is among the parameters of a dictionary's `SOURCE(KIND(…))`.
pub fn is_in_source(statement: &LexedStatement, at: usize) -> bool {
    let opening = statement.lexemes[..at].iter().rposition(|it| it.depth == 0);
    statement.lexemes[at].depth > 0 && opening.is_some_and(|it| statement.follows(it, &["source"]))
}

fn names_object(statement: &LexedStatement, at: usize) -> bool {
    let function = at.checked_sub(2).map(|it| statement.lexemes[it].value.to_lowercase()).unwrap_or_default();
    statement.follows(at, &["("]) && NAMING_FUNCTIONS.iter().any(|start| function.starts_with(start))
}
