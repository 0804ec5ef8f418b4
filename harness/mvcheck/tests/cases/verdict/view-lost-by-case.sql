-- Two views whose names differ only in case.
CREATE TABLE orders (id int PRIMARY KEY, n int);
CREATE MATERIALIZED VIEW "Totals" AS SELECT id FROM orders;
CREATE MATERIALIZED VIEW totals AS SELECT n, count(*) FROM orders GROUP BY n;
