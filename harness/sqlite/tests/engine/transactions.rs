//! Writes, constraints, isolation and locks.

use mvcheck_sql::Dialect;

use crate::script::{check, check_groups, check_in};

#[test]
fn a_transaction_is_private_and_locks_only_its_rows() {
    check_groups(
        "INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)
         @1 BEGIN
         @1 UPDATE t SET x = 10 WHERE id = 1
         @1 INSERT INTO t VALUES (3, 3, 3)
         @1 SELECT x FROM t => 10, 2, 3
         SELECT x FROM t => 1, 2
         DELETE FROM t => !conflict
         INSERT INTO t VALUES (3, 0, 0) => !conflict
         UPDATE t SET x = 20 WHERE id = 2
         @1 SELECT x FROM t => 10, 20, 3
         @1 COMMIT
         SELECT x FROM t => 10, 20, 3",
    );
}

#[test]
fn an_update_meets_the_lock_on_a_row_that_it_would_leave_as_it_is() {
    check_groups(
        "INSERT INTO t VALUES (1, 1, 0), (2, 1, 1)
         @1 BEGIN
         @1 UPDATE t SET x = 1
         UPDATE t SET x = 0 => !conflict",
    );
}

#[test]
fn savepoints_and_failed_statements_leave_no_trace() {
    check_groups(
        "BEGIN
         INSERT INTO t VALUES (1, 1, 1)
         SAVEPOINT s
         INSERT INTO t VALUES (2, 2, 2)
         ROLLBACK TO s
         INSERT INTO t VALUES (3, 3, 3), (1, 0, 0) => !constraint 1062
         RELEASE SAVEPOINT s
         ROLLBACK TO s => !no-such-object
         SELECT id FROM mlog$_t => 1
         @1 SELECT id FROM mlog$_t => nothing
         CREATE TABLE commits_first (a INT)
         ROLLBACK
         SELECT id FROM t => 1",
    );
}

#[test]
fn keys_are_checked_on_the_final_state() {
    check(
        "CREATE TABLE t (id INT PRIMARY KEY, u VARCHAR(1) UNIQUE, n INT NOT NULL DEFAULT 7, CHECK (n < 100))
         INSERT INTO t (id, u) VALUES (1, 'a'), (2, 'b'), (3, NULL), (4, NULL)
         UPDATE t SET id = 5 - id, n = id
         SELECT id, n FROM t WHERE u = 'a' => 4 4
         UPDATE t SET u = 'A' WHERE id = 1 => !constraint 1062
         UPDATE t SET n = NULL => !constraint
         UPDATE t SET n = 100 => !constraint
         REPLACE INTO t VALUES (4, 'b', 0)
         INSERT IGNORE INTO t VALUES (4, 'z', 0), (9, 'z', 9)
         INSERT INTO t VALUES (9, 'y', 5) ON DUPLICATE KEY UPDATE n = n + VALUES(n)
         INSERT INTO t SELECT id + 10, NULL, n FROM t WHERE id = 9
         SELECT * FROM t ORDER BY id => 1 NULL 1, 2 NULL 2, 4 'b' 0, 9 'z' 14, 19 NULL 14",
    );
}

#[test]
fn an_error_aborts_a_postgres_transaction() {
    check_in(
        Dialect::Postgres,
        "CREATE TABLE t (id INT PRIMARY KEY)
         BEGIN
         INSERT INTO t VALUES (1)
         INSERT INTO t VALUES (1) => !constraint
         SELECT 1 => !other
         COMMIT
         SELECT * FROM t => nothing",
    );
}

#[test]
fn ddl_waits_for_writers() {
    check_groups(
        "@1 BEGIN
         @1 INSERT INTO t VALUES (1, 1, 1)
         DROP MATERIALIZED VIEW LOG ON t => !conflict
         DROP MATERIALIZED VIEW v
         CALL mvcheck.send('DROP MATERIALIZED VIEW LOG ON t') => waiting
         CALL mvcheck.await() => waiting
         @1 COMMIT
         CALL mvcheck.await()
         SELECT * FROM mlog$_t => !no-such-object",
    );
}

#[test]
fn partitions_and_column_ddl() {
    check(
        "CREATE TABLE t (k INT, a INT) PARTITION BY RANGE (k) (PARTITION lo VALUES LESS THAN (5), PARTITION hi VALUES LESS THAN (9))
         INSERT INTO t VALUES (NULL, 0), (4, 1), (5, 2)
         INSERT INTO t VALUES (9, 3) => !data
         SELECT a FROM t PARTITION (lo) => 0, 1
         ALTER TABLE t DROP PARTITION lo
         ALTER TABLE t ADD COLUMN b INT DEFAULT 8
         ALTER TABLE t DROP COLUMN a
         ALTER TABLE t DROP COLUMN k => !refused
         ALTER TABLE t RENAME TO u
         SELECT * FROM u => 5 8",
    );
}
