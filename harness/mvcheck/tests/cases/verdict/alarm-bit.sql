-- Only texts of eight bits fit this column.
CREATE TABLE t (id int PRIMARY KEY, x bit(8));
CREATE MATERIALIZED VIEW v AS SELECT id, x FROM t;
