-- A schema for wrong-profiles.toml whose view the model cannot compute.
CREATE TABLE readings (id int PRIMARY KEY, meter int NOT NULL, kwh double precision);
CREATE MATERIALIZED VIEW usual AS
    SELECT meter, percentile_cont(0.5) WITHIN GROUP (ORDER BY id) AS median, sum(kwh) AS kwh FROM readings GROUP BY meter;
