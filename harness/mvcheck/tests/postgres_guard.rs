//! The guard lets through what `pg_dump` writes for the objects of one database.
#![cfg(feature = "postgres")]

mod support;

use std::fs;
use std::process::Command;

use support::Driver;
use support::postgres::{Cluster, binaries};

const OBJECTS: &str = "
    CREATE COLLATION bytes (locale = 'C');
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE FUNCTION score(mood) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT length($1::text)';
    CREATE CAST (mood AS int) WITH FUNCTION score;
    CREATE OPERATOR === (FUNCTION = int4eq, LEFTARG = int, RIGHTARG = int, COMMUTATOR = ===);
    CREATE OPERATOR CLASS same FOR TYPE int USING hash AS OPERATOR 1 ===, FUNCTION 1 hashint4(int);
    CREATE AGGREGATE total (int) (SFUNC = int4pl, STYPE = int);
    CREATE DEFAULT CONVERSION latin FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
    CREATE TEXT SEARCH DICTIONARY plain (TEMPLATE = simple);
    CREATE TEXT SEARCH CONFIGURATION words (PARSER = default);
    ALTER TEXT SEARCH CONFIGURATION words ADD MAPPING FOR asciiword WITH plain;
    CREATE TABLE t (a INT, name TEXT COLLATE bytes, mood mood);
    CREATE TABLE history (a INT);
    CREATE STATISTICS together ON a, name FROM t;
    CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER kept BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION keep();
    CREATE CONSTRAINT TRIGGER later AFTER UPDATE ON t DEFERRABLE FOR EACH ROW EXECUTE FUNCTION keep();
    CREATE RULE noted AS ON DELETE TO t DO INSERT INTO history VALUES (old.a);
    CREATE POLICY positive ON t USING (a > 0);
    ALTER TABLE t ENABLE ROW LEVEL SECURITY;
    INSERT INTO t VALUES (1, 'a', 'glad');
    CREATE MATERIALIZED VIEW v AS SELECT name, count(*) FROM t GROUP BY name";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_dump_of_local_objects_is_replayed() {
    let cluster = Cluster::start();
    cluster.psql(OBJECTS);
    let folder = tempfile::tempdir().unwrap();
    let mut pg_dump = Command::new(binaries().join("pg_dump"));
    let dump = pg_dump.args(["-U", "postgres", "-p", &cluster.port.to_string(), "-h"]).arg(cluster.folder());
    let dump = dump.output().unwrap();
    assert!(dump.status.success(), "{dump:?}");
    fs::write(folder.path().join("dump.sql"), dump.stdout).unwrap();

    let mut mvcheck = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
    mvcheck.current_dir(folder.path()).args(["replay", "dump.sql", "--engine", &cluster.url()]);
    let output = mvcheck.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && !printed.contains("--allow-global"), "{printed}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_cast_does_not_outlive_its_scenario() {
    let cluster = Cluster::start();
    let mut engine = Driver::open(&cluster.url());
    for _ in 0..2 {
        engine.run("CREATE CAST (int AS date) WITH INOUT");
        engine.reset();
    }
    assert_eq!(
        engine.rows("SELECT count(*) FROM pg_cast WHERE castmethod = 'i' AND casttarget = 'date'::regtype"),
        "0"
    );
}
