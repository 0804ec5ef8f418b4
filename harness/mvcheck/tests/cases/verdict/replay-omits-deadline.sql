-- It hangs only under a deadline of less than two seconds.
CREATE TABLE t (a INT);
CREATE MATERIALIZED VIEW v AS SELECT pg_sleep(2) IS NULL AS a;
