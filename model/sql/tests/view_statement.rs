//! An engine gets a view's name and query without splitting text.

use mvcheck_sql::{Dialect, Sql, ViewStatement, parse};

fn parts(text: &str, dialect: Dialect) -> Option<ViewStatement> {
    parse(text, dialect).unwrap().view_statement(dialect)
}

#[test]
fn user_written_sql_gives_its_name_and_query() {
    let text = "create materialized view \"a AS b\" (x)\nas select a from t;";
    let Some(ViewStatement::Create { name, query, .. }) = parts(text, Dialect::Postgres) else { panic!() };
    assert_eq!((&*name, &*query), ("\"a AS b\"", "SELECT a AS x FROM t"));
}

#[test]
fn a_refresh_and_a_drop_give_the_name_as_the_dialect_quotes_it() {
    let refresh = parts("CALL DBMS_MVIEW.REFRESH('order')", Dialect::OceanBase);
    assert!(matches!(refresh, Some(ViewStatement::Refresh { name, .. }) if name == "`order`"));
    let drop = parts("DROP MATERIALIZED VIEW \"order\"", Dialect::Sqlite);
    assert!(matches!(drop, Some(ViewStatement::Drop { name, .. }) if name == "\"order\""));
}

#[test]
fn other_statements_have_no_parts() {
    for text in ["CREATE VIEW v AS SELECT a FROM t", "DROP MATERIALIZED VIEW LOG ON t", "SELECT a FROM t"] {
        assert_eq!(parts(text, Dialect::OceanBase), None, "{text}");
    }
    assert_eq!(Sql::opaque("DROP MATERIALIZED VIEW v, w").view_statement(Dialect::Postgres), None);
}
