//! What can be wrong with the value of `--engine`.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpecError {
    #[error(
        "no engine is called `{0}`: use sqlite, model, seekdb, turso, pg_ivm, clickhouse, presto, trino, calcite, \
         exec:COMMAND, jdbc:…, oceanbase://…, postgres://…, clickhouse://…, doris://… or starrocks://…"
    )]
    Unknown(String),
    #[error("`exec:` needs a command, with its quotes closed, as in \"exec:python3 adapter.py\"")]
    Command,
    #[error("the server's URL is not valid: {0}")]
    Url(String),
}

/// No error quotes the text: a password with a stray `/` or `?` could be in any part of it.
pub fn invalid(why: &str) -> SpecError {
    SpecError::Url(why.into())
}
