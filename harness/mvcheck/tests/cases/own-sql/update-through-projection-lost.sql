-- On ClickHouse 26.11.1, a lightweight UPDATE whose WHERE is served by a sorted projection is acknowledged and lost.
-- Both queries should give 1, 40, 1. The first gives 1, 40, 0. The second UPDATE is the control.
CREATE TABLE t (id Int32, k Int32, x Int32, PROJECTION p (SELECT * ORDER BY k)) ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 1, enable_block_number_column = 1, enable_block_offset_column = 1;
INSERT INTO t VALUES (1, 40, 0), (2, 30, 0), (3, 20, 0), (4, 10, 0);
UPDATE t SET x = 1 WHERE k = 40;
OPTIMIZE TABLE t FINAL;
SELECT * FROM t WHERE id = 1 SETTINGS optimize_use_projections = 0;
UPDATE t SET x = 1 WHERE k = 40 SETTINGS optimize_use_projections = 0;
SELECT * FROM t WHERE id = 1 SETTINGS optimize_use_projections = 0;
