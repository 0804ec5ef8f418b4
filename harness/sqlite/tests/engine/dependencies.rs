//! External tables and the dependency map, where the suites cannot be literal.

use mvcheck_sql::Dialect;
use serde_json::{Value, json};

use crate::script::{Bench, LAKE, check_in};

#[test]
fn the_functions_agree_on_ids() {
    let mut bench = Bench::new(Dialect::StarRocks, None);
    let second = "CREATE MATERIALIZED VIEW u AS SELECT id FROM lake.D.T";
    bench.play(&format!("{LAKE}{second}")).unwrap();
    let mut call = |call: &str| -> Value {
        serde_json::from_str(bench.ask(&format!("SELECT {call}")).trim_matches('\'')).unwrap()
    };
    let [v, u] = ["v", "u"].map(|view| call(&format!("inspect_mv_meta('{view}')"))["id"].clone());
    assert_ne!(v, u);
    assert_eq!(call("inspect_mv_relationships()"), json!({"lake.d.t": [{"dbId": 1, "id": v}, {"dbId": 1, "id": u}]}));
    assert_eq!(call("inspect_related_mv('lake.d.t')"), json!([{"id": v, "name": "v"}, {"id": u, "name": "u"}]));
    assert_eq!(call("inspect_mv_refresh_info('v')"), json!({"baseTables": ["lake.d.t"], "mvName": "v"}));
}

#[test]
fn a_view_follows_the_name_of_its_external_table() {
    let script = "
        CREATE TABLE t (id INT)
        INSERT INTO t VALUES (1)
        REFRESH MATERIALIZED VIEW v WITH SYNC MODE => by complete
        SELECT * FROM v => 0
        SELECT inspect_related_mv('t') => '[]'
        CREATE MATERIALIZED VIEW u REFRESH INCREMENTAL AS SELECT id FROM lake.d.t => !refused
        CALL mvcheck.create_external('lake.D.T', 'id INT') => !already-exists
        CALL mvcheck.drop_external('lake.d.t')
        REFRESH MATERIALIZED VIEW v WITH SYNC MODE => !no-such-object
        CALL mvcheck.create_external('lake.d.t', 'note TEXT, id INT')
        REFRESH MATERIALIZED VIEW v WITH SYNC MODE => by complete";
    check_in(Dialect::StarRocks, &format!("{LAKE}{script}"));
}
