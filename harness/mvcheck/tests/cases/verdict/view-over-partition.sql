-- The view reads one partition by its name.
CREATE TABLE m (at date NOT NULL, n int) PARTITION BY RANGE (at);
CREATE TABLE m24 PARTITION OF m FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE MATERIALIZED VIEW this_year AS SELECT n, count(*) FROM m24 GROUP BY n;
