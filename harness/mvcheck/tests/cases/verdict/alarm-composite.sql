-- No plain text is a value of this type.
CREATE TYPE address AS (number int, street text);
CREATE TABLE t (id int PRIMARY KEY, x address NOT NULL);
CREATE MATERIALIZED VIEW v AS SELECT id, x FROM t;
