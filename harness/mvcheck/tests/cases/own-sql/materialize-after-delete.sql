-- A projection that is built after a lightweight DELETE counts the deleted rows.
-- Both queries should give 2, 1. On ClickHouse 26.11.1 the first gives 3, 2.
CREATE TABLE t (id Int32, x Int32) ENGINE = MergeTree ORDER BY id SETTINGS min_bytes_for_wide_part = 0;
INSERT INTO t VALUES (1, 1), (2, 2);
DELETE FROM t WHERE id = 1;
ALTER TABLE t ADD PROJECTION p (SELECT sum(x), count());
ALTER TABLE t MATERIALIZE PROJECTION p SETTINGS mutations_sync = 2;
SELECT sum(x), count() FROM t;
SELECT sum(x), count() FROM t SETTINGS optimize_use_projections = 0;
