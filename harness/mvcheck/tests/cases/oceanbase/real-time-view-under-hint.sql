-- rule: none
-- By design, no_mv_rewrite keeps a real-time view from applying its log. So a read that works only with it shows nothing.
CREATE TABLE t (id INT PRIMARY KEY);
CREATE MATERIALIZED VIEW LOG ON t;
INSERT INTO t VALUES (1), (2);
SET query_rewrite_enabled = 'force';
CREATE MATERIALIZED VIEW v REFRESH FAST ENABLE QUERY REWRITE ENABLE ON QUERY COMPUTATION AS SELECT id FROM t;
DELETE FROM t WHERE id = 1;
SELECT /*+ no_mv_rewrite */ * FROM v;
