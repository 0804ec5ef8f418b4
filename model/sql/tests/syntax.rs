//! Text that is in canonical form must print back as itself.

use std::collections::BTreeMap;

use mvcheck_sql::{Action, Dialect, ErrorKind, Field, Name, Type, parse, parse_action, parse_query, resolve};

fn reprinted(text: &str, dialect: Dialect) -> String {
    match parse_action(text, dialect).unwrap_or_else(|error| panic!("{text}: {error}")) {
        Action::Execute(sql) => dialect.print(&sql.statement),
        action => dialect.print(&action),
    }
}

fn assert_canonical(dialect: Dialect, statements: &str) {
    for text in statements.lines().map(str::trim).filter(|line| !line.is_empty()) {
        assert_eq!(reprinted(text, dialect), text);
    }
}

#[test]
fn oceanbase_round_trips() {
    assert_canonical(
        Dialect::OceanBase,
        r"
        CREATE TABLE t (id INT PRIMARY KEY, u BIGINT UNSIGNED NOT NULL DEFAULT 1, s VARCHAR(4) COLLATE utf8mb4_bin, d DECIMAL(6,2), ts DATETIME, j JSON, x XML, p USER_DEFINED)
        CREATE TABLE t (a INT, b INT, g INT GENERATED ALWAYS AS (a + 1) STORED, PRIMARY KEY (a, b), UNIQUE (b), CHECK (a > 0)) PARTITION BY HASH (b) PARTITIONS 4
        CREATE TABLE t (a INT) PARTITION BY RANGE (a) (PARTITION p0 VALUES LESS THAN (-1), PARTITION p1 VALUES LESS THAN (MAXVALUE))
        CREATE OR REPLACE MATERIALIZED VIEW LOG ON t PARALLEL 5 WITH (a, b) INCLUDING NEW VALUES PURGE START WITH sysdate() NEXT sysdate() + INTERVAL 1 DAY
        ALTER MATERIALIZED VIEW LOG ON t NOPARALLEL, PURGE NEXT sysdate() + INTERVAL 5 MINUTE, LOB_INROW_THRESHOLD 10000
        CREATE MATERIALIZED VIEW v REFRESH FAST START WITH '2025-01-02 00:00:00' ENABLE QUERY REWRITE ENABLE ON QUERY COMPUTATION AS SELECT a, COUNT(*) AS n FROM t GROUP BY a
        CALL DBMS_MVIEW.REFRESH('v', '?')
        CALL DBMS_MVIEW.PURGE_LOG('t')
        REFRESH MATERIALIZED VIEW v PARTITION (p0)
        INSERT INTO t (a, s) VALUES (-1, 'it''s \\'), (1.50, X'00FF') ON DUPLICATE KEY UPDATE a = VALUES(a) + 1e0
        REPLACE INTO t VALUES (DATE '2024-01-31', TIMESTAMP '2024-01-31 01:02:03')
        UPDATE t SET a = -a, b = NULL WHERE (a <=> b OR a NOT IN (1, 2)) AND s NOT LIKE 'a%'
        SELECT /*+ no_mv_rewrite */ DISTINCT (a + b) * 2, CAST(a AS UNSIGNED), ts - INTERVAL 1 HOUR FROM mlog$_t PARTITION (p0) AS x ORDER BY SEQUENCE$$ DESC LIMIT 2 OFFSET 1
        WITH w AS (SELECT a FROM t) SELECT a FROM w AS x LEFT JOIN (t JOIN u ON t.a = u.a) ON x.a < t.a UNION ALL SELECT RANK() OVER (PARTITION BY a ORDER BY b) FROM t
        SELECT CASE WHEN NOT EXISTS (SELECT 1 FROM t) THEN SUBSTR(s, 1, 2) ELSE TRIM(s) END, FLOOR(d), YEAR(ts), DATE(ts), REPLACE(s, 'a', 'b') FROM `order`
        GRANT SELECT, CREATE ON * TO alice
        SET query_rewrite_integrity = 'stale_tolerated'
        ALTER TABLE t DROP PARTITION p0
        ",
    );
}

#[test]
fn other_dialects_round_trip() {
    assert_canonical(
        Dialect::Postgres,
        r"
        INSERT INTO t VALUES (FLOAT8 '1.5e0', BYTEA '\x00ff', TRUE) ON CONFLICT (id) DO UPDATE SET a = excluded.a
        SELECT (s || 'a') IS NULL, EXTRACT(YEAR FROM ts), ts + INTERVAL '1 DAY' FROM t WHERE (a IS NOT DISTINCT FROM b) AND a > 0
        REFRESH MATERIALIZED VIEW CONCURRENTLY v
        ",
    );
    assert_canonical(Dialect::Turso, "INSERT OR REPLACE INTO t VALUES (1, 2.5e0)\nDROP VIEW v");
    assert_canonical(
        Dialect::Hetu,
        "CREATE TABLE t (a TIME, b INTERVAL YEAR TO MONTH, c INTERVAL DAY TO SECOND, d UUID, e REAL, f VARBINARY)
        CREATE TABLE t (a INT, p INT) WITH (partitioned_by = ARRAY['p'])
        CREATE MATERIALIZED VIEW v WITH (partitioned_by = ARRAY['a', 'p']) REFRESH ON READ AS SELECT a, p FROM t
        REFRESH MATERIALIZED VIEW v WHERE a = 1 AND p >= 2
        VERIFY MATERIALIZED VIEW MVNAME (v) ORIGINALSQL SELECT CAST(a AS VARCHAR) FROM t",
    );
}

#[test]
fn doris_round_trips() {
    assert_canonical(
        Dialect::Doris,
        r#"
        CREATE TABLE t (a INT, b INT, s VARCHAR(4)) UNIQUE KEY (a, b) PARTITION BY RANGE (b) (PARTITION p0 VALUES LESS THAN ("-1"), PARTITION p1 VALUES LESS THAN (MAXVALUE)) DISTRIBUTED BY HASH (a) BUCKETS 4 PROPERTIES ("binlog.enable" = "true", "odd" = "a""\\")
        CREATE TABLE t (a INT) DUPLICATE KEY (a) DISTRIBUTED BY RANDOM BUCKETS 1
        ALTER TABLE t ADD PARTITION p2 VALUES LESS THAN ("9")
        CREATE MATERIALIZED VIEW v BUILD IMMEDIATE REFRESH COMPLETE ON MANUAL DISTRIBUTED BY RANDOM BUCKETS 1 AS SELECT a FROM t
        CREATE MATERIALIZED VIEW v BUILD IMMEDIATE REFRESH INCREMENTAL ON MANUAL DISTRIBUTED BY RANDOM BUCKETS 1 AS SELECT a FROM t
        CREATE MATERIALIZED VIEW v BUILD IMMEDIATE REFRESH AUTO ON MANUAL DISTRIBUTED BY RANDOM BUCKETS 1 AS SELECT a FROM t
        REFRESH MATERIALIZED VIEW v AUTO
        REFRESH MATERIALIZED VIEW v COMPLETE
        REFRESH MATERIALIZED VIEW v INCREMENTAL
        SET enable_unique_key_partial_update = true
        SELECT __DORIS_BINLOG_OP__, COUNT(*) FROM BINLOG("table" = "t", "db" = "d", "partition" = "p0, p1", "tablet" = "1, 2") AS b WHERE a > 0 GROUP BY 1 ORDER BY 1
        SELECT * FROM CHANGELOG("table" = "t")
        SELECT * FROM d.t@incr("startTimestamp" = "2025-01-01 00:00:00", "endTimestamp" = "2025-01-02 00:00:00", "incrementType" = "DETAIL") AS i
        SELECT * FROM `order`@incr("incrementType" = "MIN_DELTA")
        "#,
    );
    for text in [
        r#"SELECT * FROM BINLOG("db" = "d")"#,
        r#"SELECT * FROM BINLOG("table" = "t", "table" = "u")"#,
        r#"SELECT * FROM BINLOG("table" = "t", "shard" = "1")"#,
        r#"SELECT * FROM BINLOG("table" = "t", "tablet" = "1,")"#,
        r#"SELECT * FROM t@incr("incrementType" = "ALL")"#,
        r#"DELETE FROM t@incr()"#,
    ] {
        assert!(parse(text, Dialect::Doris).is_err(), "{text}");
    }
}

#[test]
fn starrocks_round_trips() {
    assert_canonical(
        Dialect::StarRocks,
        "
        CREATE MATERIALIZED VIEW v REFRESH MANUAL AS SELECT a FROM Lake.sales.`order` AS o
        REFRESH MATERIALIZED VIEW v WITH SYNC MODE
        REFRESH MATERIALIZED VIEW v FORCE WITH SYNC MODE
        GRANT OPERATE ON SYSTEM TO USER alice
        REVOKE OPERATE ON SYSTEM FROM USER alice
        SELECT inspect_mv_relationships() LIKE '{%', inspect_related_mv('t'), inspect_related_mv('lake.d.t')
        SELECT inspect_mv_meta('v'), inspect_mv_refresh_info('v'), inspect_mv_plan('v')
        CALL mvcheck.create_external('lake.d.t', 'a INT, s VARCHAR(4), d DECIMAL(6,2)')
        CALL mvcheck.drop_external('lake.d.t')
        ",
    );
    for text in ["SELECT inspect_mv_relationships('t')", "DELETE FROM lake.d.t"] {
        assert!(parse(text, Dialect::StarRocks).is_err(), "{text}");
    }
}

#[test]
fn controls_round_trip() {
    assert_canonical(
        Dialect::OceanBase,
        r"
        CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'', ''f'')', 'refresh.applied')
        CALL mvcheck.lose_reply('INSERT INTO t VALUES (''\\'')')
        CALL mvcheck.await()
        CALL mvcheck.crash('core')
        CALL mvcheck.jump('-1h 30m')
        CALL mvcheck.job('purge t', 'purge.deleted')
        CALL mvcheck.fail('gc.fetching', 'transient')
        CALL mvcheck.configure('disk.log_records', NULL)
        ",
    );
}

#[test]
fn what_would_be_misread_is_refused() {
    for text in ["SELECT a FROM t GROUP BY a WITH CUBE", "SELECT a FROM t NATURAL JOIN u", "DELETE FROM t LIMIT 1"] {
        assert!(!parse(text, Dialect::OceanBase).unwrap_err().is_control(), "{text}");
    }
    assert!(parse_action("CALL mvcheck.crash('soon')", Dialect::OceanBase).unwrap_err().is_control());
}

fn resolved(text: &str) -> Result<String, ErrorKind> {
    let fields = ["a", "b"].map(|name| Field::new(name, Type::INT));
    let catalog = BTreeMap::from([(Name::new("t"), fields.to_vec())]);
    let query = parse_query(text, Dialect::OceanBase).unwrap();
    let once = resolve::query(&query, &catalog, Dialect::OceanBase).map_err(|error| error.kind)?;
    assert_eq!(resolve::query(&once, &catalog, Dialect::OceanBase).unwrap(), once);
    Ok(Dialect::OceanBase.print(&once))
}

#[test]
fn resolution_spells_everything_out() {
    assert_eq!(
        resolved("WITH w AS (SELECT * FROM t) SELECT b a, count(*) n FROM w GROUP BY 1 HAVING n > 1 ORDER BY a")
            .unwrap(),
        "SELECT w.b AS a, COUNT(*) AS n FROM (SELECT t.a AS a, t.b AS b FROM t AS t) AS w \
         GROUP BY w.b HAVING COUNT(*) > 1 ORDER BY w.b"
    );
    assert_eq!(resolved("SELECT a FROM t x JOIN t y ON x.a = y.a"), Err(ErrorKind::Invalid));
    assert_eq!(resolved("SELECT c FROM t"), Err(ErrorKind::NoSuchObject));
    assert_eq!(resolved("SELECT b FROM t GROUP BY a"), Err(ErrorKind::Refused));
    assert_eq!(resolved("SELECT a FROM t WHERE a = 'x'"), Err(ErrorKind::Refused));
}

#[test]
fn a_name_among_tokens_has_its_quotes_undoubled() {
    use mvcheck_sql::tokens::{qualified_name, tokenize};
    for (text, dialect, name) in [(r#""a""b""#, Dialect::Postgres, "a\"b"), ("`a``b`", Dialect::OceanBase, "a`b")] {
        assert_eq!(qualified_name(&tokenize(text, dialect).0, dialect).unwrap().name.as_str(), name);
    }
}
