//! The guard for ClickHouse. Verbs and table engines pass only if they are known to be local.

mod databases;
mod lexer;

use std::collections::BTreeSet;

use self::databases::is_in_source;
pub use self::databases::{DatabaseMention, named_databases};
use self::lexer::LexemeKind;
pub use self::lexer::{LexedStatement, statements};
use super::trespass::Trespass;

#[rustfmt::skip]
const LOCAL_STATEMENTS: &[&str] = &[
    "select", "with", "from", "(", "explain", "describe", "desc", "exists", "insert", "update", "delete", "optimize", "use",
    "check table", "begin", "commit", "rollback", "create database", "drop database", "exchange tables",
    "show tables", "show full", "show columns", "show index", "show indexes", "show dictionaries", "show databases",
    "show setting", "show settings like", "show create table", "show create view", "show create dictionary",
    "show create database",
];
const DEFINING_VERBS: &[&str] = &["create", "replace", "alter", "drop", "undrop", "rename", "attach", "detach"];
const MODIFIERS: &[&str] = &["or", "replace", "temporary", "materialized"];
const LOCAL_OBJECTS: &[&str] = &["table", "view", "dictionary", "index"];
/// After SYSTEM. Each is local if one name follows, and nothing else.
#[rustfmt::skip]
const SYSTEM_COMMANDS: &[&str] = &[
    "refresh view", "wait view", "stop view", "start view", "cancel view", "stop merges", "start merges",
    "stop ttl merges", "start ttl merges", "reload dictionary",
];
#[rustfmt::skip]
const GLOBAL_CLAUSES: &[&str] = &["on cluster", "into outfile", "from infile", "parallel with", "to shard"];
/// These leave backups on the server's disk, or reach other servers.
const GLOBAL_ALTERATIONS: &[&str] = &["freeze", "unfreeze", "fetch", "export"];
/// With the MergeTree family, unless it is replicated or shared. `Atomic` is a database's.
const LOCAL_ENGINES: &[&str] =
    &["Atomic", "GenerateRandom", "Join", "Log", "Memory", "Null", "Set", "StripeLog", "TinyLog"];
#[rustfmt::skip]
const LOCAL_TABLE_FUNCTIONS: &[&str] = &[
    "numbers", "numbers_mt", "zeros", "zeros_mt", "primes", "values", "generaterandom", "generateseries", "generate_series",
    "format", "input", "null", "view", "viewexplain", "viewifpermitted", "loop",
];
/// These are no table functions, and still reach files or other servers.
const EXTERNAL_FUNCTIONS: &[&str] = &["file", "disk", "catboostevaluate", "hascolumnintable"];
/// With one of these, a dictionary's source may be more than a table of this server.
const EXTERNAL_SOURCES: &[&str] = &["host", "port", "name", "query", "where", "invalidate_query"];
/// After one of these, a word is the name of an object or a column.
const BEFORE_NAME: &[&str] =
    &["table", "view", "dictionary", "into", "to", "exists", "index", "projection", "by", "key", "."];
const CATALOGS: &[&str] = &["system", "information_schema", "INFORMATION_SCHEMA"];

/// What a server has besides the scratch databases.
#[derive(Default)]
pub struct ServerInventory {
    pub databases: BTreeSet<String>,
    /// In lower case. Each release adds some, so the server is asked.
    pub table_functions: BTreeSet<String>,
}

/// Checks that the statement touches only the databases whose names begin with `prefix`.
pub fn check(statement: &LexedStatement, prefix: &str, server: &ServerInventory) -> Result<(), Trespass> {
    if !is_local_verb(statement) {
        let words = statement.lexemes.iter().filter(|it| it.kind == LexemeKind::Word).map(|it| it.value);
        return Err(Trespass::global(&Vec::from_iter(words)));
    }
    for at in 0..statement.lexemes.len() {
        check_clause(statement, at)?;
        check_engine(statement, at)?;
        check_call(statement, at, server)?;
    }
    for named in named_databases(statement).into_iter().filter(|it| !it.name.starts_with(prefix)) {
        match named.mention {
            DatabaseMention::Compared => {}
            _ if CATALOGS.contains(&named.name) && only_reads(statement, named.at) => {}
            _ if CATALOGS.contains(&named.name) => return Err(Trespass::Catalog(named.name.into())),
            DatabaseMention::Qualifier if !server.databases.contains(named.name) => {}
            _ => return Err(Trespass::Database(named.name.into())),
        }
    }
    Ok(())
}

fn is_local_verb(statement: &LexedStatement) -> bool {
    let lexemes = &statement.lexemes;
    if statement.is(0, &["system"]) {
        let command = SYSTEM_COMMANDS.iter().find(|command| statement.has_at(1, command));
        return command.is_some_and(|command| match &lexemes[1 + command.split(' ').count()..] {
            [name] => name.is_name(),
            [_, dot, _] => dot.is(&["."]),
            _ => false,
        });
    }
    // ATTACH can take in any folder of the server's.
    let has_place = || lexemes.iter().any(|it| it.depth == 0 && it.is(&["from", "uuid"]));
    match lexemes.iter().skip(1).find(|it| !it.is(MODIFIERS)) {
        _ if statement.is(0, &["set"]) => !statement.is(1, &["role", "default"]),
        _ if statement.is(0, &["truncate"]) => !statement.is(1, &["all", "tables"]),
        _ if statement.is(0, &["attach"]) && has_place() => false,
        Some(object) if statement.is(0, DEFINING_VERBS) && object.is(LOCAL_OBJECTS) => true,
        _ => statement.starts_with(LOCAL_STATEMENTS),
    }
}

fn check_clause(statement: &LexedStatement, at: usize) -> Result<(), Trespass> {
    let lexeme = &statement.lexemes[at];
    // A join may be on a column called `cluster`.
    let is_compared = statement.is(at + 2, &["=", ".", "!", "<", ">"]);
    if let Some(clause) = GLOBAL_CLAUSES.iter().find(|clause| statement.has_at(at, clause) && !is_compared) {
        return Err(Trespass::Global(clause.to_uppercase()));
    }
    let is_command = at + 1 == statement.lexemes.len() || statement.is(at + 1, &["partition", "part", "with", ","]);
    if statement.is(0, &["alter"]) && lexeme.is(GLOBAL_ALTERATIONS) && is_command && !statement.follows(at, &["column"])
    {
        return Err(Trespass::global(&["alter", lexeme.value]));
    }
    // A query parameter or an escape could stand for any database.
    let is_escaped =
        lexeme.kind == LexemeKind::QuotedName && lexeme.value.contains('\\') && statement.is(at + 1, &["."]);
    if is_escaped || statement.has_at(at, ": identifier }") {
        return Err(Trespass::Unreadable);
    }
    Ok(())
}

fn check_engine(statement: &LexedStatement, at: usize) -> Result<(), Trespass> {
    let is_in_query = || statement.lexemes[..at].iter().any(|it| it.depth == 0 && it.is(&["select"]));
    let is_clause = statement.is(0, &["create", "replace", "attach"])
        && statement.lexemes[at].depth == 0
        && statement.is(at, &["engine"])
        && !statement.follows(at, BEFORE_NAME)
        && !is_in_query();
    let engine = statement.lexemes.get(at + 1 + usize::from(statement.is(at + 1, &["="])));
    let Some(engine) = engine.filter(|_| is_clause).map(|it| it.value) else { return Ok(()) };
    let is_local_tree =
        engine.ends_with("MergeTree") && !engine.starts_with("Replicated") && !engine.starts_with("Shared");
    if is_local_tree || LOCAL_ENGINES.contains(&engine) { Ok(()) } else { Err(Trespass::Engine(engine.into())) }
}

fn check_call(statement: &LexedStatement, at: usize, server: &ServerInventory) -> Result<(), Trespass> {
    let lexeme = &statement.lexemes[at];
    if !lexeme.is_name()
        || !statement.is(at + 1, &["("])
        || statement.follows(at, BEFORE_NAME) && !is_described(statement, at)
    {
        return Ok(());
    }
    let name = lexeme.value.to_lowercase();
    let is_external = if lexeme.depth == 1 && statement.is(0, DEFINING_VERBS) && is_in_source(statement, at) {
        let mut parameters = statement.lexemes[at + 2..].iter().take_while(|it| it.depth > 1);
        !lexeme.is(&["clickhouse", "null"]) || parameters.any(|it| it.is(EXTERNAL_SOURCES))
    } else {
        EXTERNAL_FUNCTIONS.contains(&name.as_str())
            || (server.table_functions.contains(&name) && !LOCAL_TABLE_FUNCTIONS.contains(&name.as_str()))
    };
    if is_external { Err(Trespass::External(lexeme.value.into())) } else { Ok(()) }
}

fn is_described(statement: &LexedStatement, at: usize) -> bool {
    statement.is(0, &["describe", "desc"]) && at <= 2
}

/// A materialized view over a system table would run at each of the server's own inserts.
fn only_reads(statement: &LexedStatement, at: usize) -> bool {
    let is_endless = statement.is(at + 2, &["numbers", "one", "zeros"]);
    let is_in_query = statement.lexemes[..at].iter().any(|it| it.is(&["select"]));
    let is_in_view =
        (0..at).any(|at| statement.has_at(at, "materialized view") || statement.has_at(at, "modify query"));
    statement.is(0, &["from", "show", "describe", "desc", "exists"]) || (is_in_query && (is_endless || !is_in_view))
}

#[cfg(test)]
mod tests;
