-- The view overflows, and so is never made.
CREATE TABLE t (a INT);
INSERT INTO t VALUES (2000000000);
CREATE MATERIALIZED VIEW v AS SELECT a + a AS r FROM t;
