-- The UPDATE must not be sent without --allow-global.
CREATE TABLE t (a INT);
CREATE MATERIALIZED VIEW v AS SELECT a FROM t;
UPDATE pg_database SET datallowconn = false WHERE datname = 'shop';
