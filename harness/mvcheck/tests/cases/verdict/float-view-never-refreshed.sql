-- The model cannot compute the view, and its float sum may drift. Under never-refreshes.toml it is far off.
CREATE TABLE readings (id int PRIMARY KEY, kwh double precision NOT NULL);
INSERT INTO readings VALUES (1000, 2.5);
CREATE MATERIALIZED VIEW v AS
    SELECT sum(kwh) AS total, percentile_cont(0.5) WITHIN GROUP (ORDER BY kwh) AS median FROM readings;
