-- The view reads the clock, so it cannot be compared.
CREATE TABLE t (a INT);
INSERT INTO t VALUES (1);
CREATE MATERIALIZED VIEW v AS SELECT a, now() AS at FROM t;
INSERT INTO t VALUES (2);
REFRESH MATERIALIZED VIEW v;
