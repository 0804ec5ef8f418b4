use super::*;

fn checked(text: &str) -> Result<(), Trespass> {
    let server = ServerInventory {
        databases: ["shop", "system"].map(String::from).into(),
        table_functions: ["url", "remote", "s3", "merge", "numbers", "values", "view"].map(String::from).into(),
    };
    statements(text).ok_or(Trespass::Unreadable)?.iter().try_for_each(|it| check(it, "own_", &server))
}

#[test]
fn another_database_is_found_wherever_it_is_named() {
    for text in [
        "SELECT 1; DROP TABLE shop.orders",
        "INSERT INTO `shop`.orders VALUES (1)",
        "TRUNCATE \"shop\" . orders",
        "--it's a comment\nDROP TABLE shop.orders --isn't it",
        "/* a /* nested */ ' */ DROP TABLE shop.orders -- '",
        "SELECT $a$'$a$ FROM shop.orders -- '",
        "SELECT shop.id FROM shop.shop",
        "SELECT shop.id FROM shop, shop.orders",
        "SELECT id FROM shop WHERE id IN shop.orders",
        "CREATE TABLE shop AS shop.orders",
        "CREATE MATERIALIZED VIEW v TO shop.totals AS SELECT shop FROM t",
        "RENAME TABLE t TO shop.t",
        "ALTER TABLE t MOVE PARTITION 1 TO TABLE shop.t",
        "INSERT INTO t SELECT format FROM shop.orders",
        "SYSTEM STOP MERGES shop.orders",
        "USE shop",
        "DROP DATABASE IF EXISTS shop",
        "TRUNCATE DATABASE shop",
        "SHOW TABLES FROM shop",
        "SHOW COLUMNS FROM t IN shop",
        "SELECT dictGet('shop.names', 'name', 1)",
        "CREATE DICTIONARY d (a UInt64) PRIMARY KEY a SOURCE(CLICKHOUSE(DB 'shop' TABLE 't')) LAYOUT(FLAT())",
    ] {
        assert_eq!(checked(text), Err(Trespass::Database("shop".into())), "{text}");
    }
}

#[test]
fn the_system_tables_may_only_be_read() {
    for text in [
        "TRUNCATE TABLE system.query_log",
        "DELETE FROM system.query_log WHERE 1",
        "INSERT INTO system.query_log SELECT * FROM t",
        "CREATE MATERIALIZED VIEW v TO t AS SELECT query FROM system.query_log",
        "USE system",
    ] {
        assert_eq!(checked(text), Err(Trespass::Catalog("system".into())), "{text}");
    }
}

#[test]
fn what_acts_on_the_whole_server_is_refused() {
    for text in [
        "SYSTEM STOP MERGES",
        "SYSTEM STOP MERGES ON VOLUME a.b",
        "SYSTEM STOP VIEWS",
        "SYSTEM SHUTDOWN",
        "KILL QUERY WHERE 1",
        "CREATE USER u",
        "SHOW CREATE USER u",
        "GRANT ALL ON *.* TO u",
        "SET DEFAULT ROLE r TO u",
        "CREATE OR REPLACE FUNCTION f AS (x) -> x",
        "CREATE ROW POLICY p ON t USING 1",
        "CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Memory",
        "RENAME DATABASE own_a TO b",
        "DETACH DATABASE own_a",
        "TRUNCATE ALL TABLES FROM shop",
        "ATTACH TABLE t FROM 'folder' (a Int8) ENGINE = Log",
        "ALTER TABLE t FREEZE",
        "ALTER TABLE t FETCH PARTITION 1 FROM '/x'",
        "BACKUP TABLE t TO Disk('d', 'x')",
        "SELECT 1 INTO OUTFILE 'x'",
        "DROP TABLE t PARALLEL WITH DROP USER u",
    ] {
        assert!(matches!(checked(text), Err(Trespass::Global(_))), "{text}");
    }
}

#[test]
fn files_and_other_servers_are_refused() {
    for text in [
        "SELECT * FROM t, url('x')",
        "SELECT * FROM (SELECT * FROM remote('x', a, b))",
        "INSERT INTO TABLE FUNCTION s3('x') SELECT 1",
        "DESCRIBE TABLE url('x')",
        "CREATE TABLE t AS merge('shop', '.*')",
        "SELECT file('x')",
        "CREATE TABLE t (a Int8) ENGINE = MergeTree ORDER BY a SETTINGS disk = disk(type = local, path = 'x')",
        "CREATE DICTIONARY d (a UInt64) PRIMARY KEY a SOURCE(HTTP(URL 'x')) LAYOUT(FLAT())",
        "CREATE DICTIONARY d (a UInt64) PRIMARY KEY a SOURCE(CLICKHOUSE(HOST 'x' TABLE 't')) LAYOUT(FLAT())",
    ] {
        assert!(matches!(checked(text), Err(Trespass::External(_))), "{text}");
    }
    for engine in ["Kafka", "Distributed", "Merge", "Buffer", "ReplicatedMergeTree", "OfNextYear"] {
        for start in
            ["CREATE TABLE t (a Int8) ENGINE =", "CREATE MATERIALIZED VIEW v ENGINE", "CREATE DATABASE own_a ENGINE ="]
        {
            assert_eq!(checked(&format!("{start} {engine}")), Err(Trespass::Engine(engine.into())), "{start}");
        }
    }
}

#[test]
fn what_could_hide_a_name_is_refused() {
    for text in ["SELECT 'open", "SELECT 1 /* open", "DROP TABLE {db:Identifier}.t", r"DROP TABLE `sho\x70`.t"] {
        assert_eq!(checked(text), Err(Trespass::Unreadable), "{text}");
    }
}

#[test]
fn what_only_looks_alike_passes() {
    for text in [
        "SELECT shop.id, sum(shop.n) FROM own_a.t AS shop ARRAY JOIN shop.tags JOIN u ON cluster = shop.id GROUP BY shop.id",
        "SELECT 'shop.orders', 1.5, nested.a FROM t -- shop.orders",
        "CREATE TABLE url (engine String, file String, INDEX url (file) TYPE set(0)) ENGINE = MergeTree ORDER BY engine TTL d",
        "CREATE MATERIALIZED VIEW v TO url (a Int8) AS SELECT engine FROM cars WHERE engine = 'v8'",
        "INSERT INTO url (a) VALUES (1); INSERT INTO t SELECT * FROM numbers(3), system.one",
        "INSERT INTO t FORMAT CSV it's; shop.orders",
        "SELECT name FROM system.tables WHERE database = 'shop'",
        "SELECT source(lower(a)), db FROM t",
        "SYSTEM REFRESH VIEW own_a.v; SYSTEM STOP MERGES t; DETACH TABLE t SYNC; ATTACH TABLE t",
        "CREATE DATABASE IF NOT EXISTS own_b; USE own_b; SET max_threads = 1; SHOW COLUMNS FROM shop",
        "CREATE DICTIONARY d (a UInt64) PRIMARY KEY a SOURCE(CLICKHOUSE(TABLE 't' DB 'own_a')) LAYOUT(FLAT())",
        "SELECT\u{a0}1",
    ] {
        assert_eq!(checked(text), Ok(()), "{text}");
    }
}
