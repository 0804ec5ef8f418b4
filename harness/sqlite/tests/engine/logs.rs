//! Logs: their records, limits, catalog, privileges and purge.

use crate::script::{check, check_groups};

#[test]
fn records_follow_the_manual() {
    check_groups(
        "INSERT INTO t VALUES (1, 1, 1)
         UPDATE t SET x = 1
         UPDATE t SET id = 2
         REPLACE INTO t VALUES (2, 1, 5)
         DELETE FROM t
         SELECT id, x, DMLTYPE$$, OLD_NEW$$ FROM mlog$_t ORDER BY SEQUENCE$$ LIMIT 3 => 1 1 'I' 'N', 1 1 'U' 'O', 2 1 'U' 'N'
         SELECT x, DMLTYPE$$, OLD_NEW$$ FROM mlog$_t ORDER BY SEQUENCE$$ LIMIT 9 OFFSET 3 => 1 'D' 'O', 5 'I' 'N', 5 'D' 'O'
         DELETE FROM mlog$_t => !refused 1235
         DELETE FROM v => !refused
         DROP TABLE t => !refused",
    );
}

#[test]
fn layout_and_catalog() {
    check(
        "CREATE TABLE t (a INT, b VARCHAR(20), c INT, j JSON, PRIMARY KEY (a, c)) PARTITION BY HASH (c) PARTITIONS 2
         CREATE MATERIALIZED VIEW LOG ON t WITH (j) => !refused
         DROP MATERIALIZED VIEW LOG ON t => !no-such-object 9755
         CREATE MATERIALIZED VIEW LOG ON t PARALLEL 5 WITH SEQUENCE (b) PURGE NEXT sysdate() + INTERVAL 1 DAY
         CREATE MATERIALIZED VIEW LOG ON t => !already-exists 9756
         DESC mlog$_t => 'a' 'int(11)' 'NO' 'PRI' NULL '', 'b' 'varchar(20)' 'YES' '' NULL '', \
            'c' 'int(11)' 'NO' 'PRI' NULL '', 'SEQUENCE$$' 'bigint(20)' 'NO' 'PRI' NULL '', \
            'DMLTYPE$$' 'varchar(1)' 'YES' '' NULL '', 'OLD_NEW$$' 'varchar(1)' 'YES' '' NULL ''
         INSERT INTO t VALUES (1, 'x', -3, NULL), (2, 'y', 4, NULL)
         SELECT a FROM mlog$_t PARTITION (p1) => 1
         CALL DBMS_MVIEW.PURGE_LOG('t')
         SELECT MASTER, PURGE_DOP, PURGE_INTERVAL, NUM_ROWS_PURGED FROM oceanbase.DBA_MVIEW_LOGS \
            => 't' 5 'sysdate() + INTERVAL 1 DAY' 2",
    );
}

#[test]
fn purge_waits_for_the_slowest_view() {
    check_groups(
        "CREATE MATERIALIZED VIEW slow REFRESH FORCE AS SELECT x FROM t
         INSERT INTO t VALUES (1, 1, 1)
         CALL DBMS_MVIEW.REFRESH('v', 'f')
         INSERT INTO t VALUES (2, 2, 2)
         CALL DBMS_MVIEW.PURGE_LOG('t')
         SELECT id FROM mlog$_t => 1, 2
         DROP MATERIALIZED VIEW slow
         CALL DBMS_MVIEW.PURGE_LOG('t')
         SELECT id FROM mlog$_t => 2",
    );
}

#[test]
fn a_replaced_log_keeps_what_both_hold() {
    check_groups(
        "CREATE MATERIALIZED VIEW narrow REFRESH FAST AS SELECT x FROM t
         INSERT INTO t VALUES (1, 1, 1)
         CREATE OR REPLACE MATERIALIZED VIEW LOG ON t WITH (x)
         CALL DBMS_MVIEW.REFRESH('v', 'f') => !needs-log 9760
         CREATE OR REPLACE MATERIALIZED VIEW LOG ON t WITH (g, x) PURGE IMMEDIATE
         CALL DBMS_MVIEW.REFRESH('v', 'f') => !needs-log 9759
         CALL DBMS_MVIEW.REFRESH('narrow', 'f') => by fast
         SELECT * FROM narrow => 1
         CALL DBMS_MVIEW.REFRESH('v', '?') => by complete
         SELECT * FROM mlog$_t => nothing
         CALL mvcheck.log_metadata() => 'mlog$_t' 1 0, NULL 1 0, NULL 1 0",
    );
}

#[test]
fn automatic_logs_are_created_and_widened() {
    check(
        "CREATE TABLE t (a INT, b INT)
         CREATE MATERIALIZED VIEW va REFRESH FAST AS SELECT a FROM t => !needs-log
         CALL mvcheck.configure('mlog.automatic', TRUE)
         CREATE MATERIALIZED VIEW va REFRESH FAST AS SELECT a FROM t
         @1 BEGIN
         @1 INSERT INTO t VALUES (3, 4)
         INSERT INTO t VALUES (1, 2)
         CREATE MATERIALIZED VIEW vb REFRESH FAST AS SELECT b FROM t
         @1 COMMIT
         CALL DBMS_MVIEW.REFRESH('va') => by fast
         CALL DBMS_MVIEW.REFRESH('vb') => by fast
         SELECT * FROM va => 1, 3
         SELECT * FROM vb => 2, 4
         CALL mvcheck.log_metadata() => 'mlog$_t' 1 0",
    );
}

#[test]
fn limits_fail_the_write_whole() {
    check(
        "CREATE TABLE t (body TEXT)
         CREATE MATERIALIZED VIEW LOG ON t WITH (body)
         INSERT INTO t VALUES (REPEAT('x', 8193)) => !refused 1235
         ALTER MATERIALIZED VIEW LOG ON t LOB_INROW_THRESHOLD 9000
         INSERT INTO t VALUES (REPEAT('x', 8193))
         CALL mvcheck.configure('disk.log_records', 2)
         UPDATE t SET body = '' => !disk-full
         INSERT INTO t VALUES ('')
         SELECT CHAR_LENGTH(body) FROM t => 0, 8193",
    );
}

#[test]
fn privileges() {
    check(
        "CREATE TABLE t (a INT)
         CREATE USER ann
         @1 CALL mvcheck.login('ann')
         GRANT CREATE ON * TO ann
         @1 CREATE MATERIALIZED VIEW LOG ON t => !denied 1142
         GRANT SELECT ON t TO ann
         @1 CREATE MATERIALIZED VIEW LOG ON t
         @1 ALTER MATERIALIZED VIEW LOG ON t PARALLEL 2 => !denied
         @1 SELECT * FROM mlog$_t => !denied
         @1 CREATE USER bob => !denied
         GRANT INSERT ON mlog$_t TO ann => !refused
         GRANT SELECT ON mlog$_t TO ann
         @1 SELECT * FROM mlog$_t => nothing",
    );
}

#[test]
fn nothing_restores_a_log() {
    check_groups(
        "INSERT INTO t VALUES (1, 1, 1)
         CALL mvcheck.restore_table('t', 'copy')
         SELECT id FROM copy => 1
         SELECT * FROM mlog$_copy => !no-such-object
         SET recyclebin = ON
         DROP MATERIALIZED VIEW LOG ON t
         DROP TABLE t
         FLASHBACK TABLE mlog$_t TO BEFORE DROP => !no-such-object
         FLASHBACK TABLE t TO BEFORE DROP
         SELECT id FROM t => 1
         SELECT * FROM mlog$_t => !no-such-object",
    );
}
