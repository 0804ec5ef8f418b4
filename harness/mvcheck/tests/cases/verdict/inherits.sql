-- The view reads the child's rows too.
CREATE TABLE events (id int NOT NULL, n int);
CREATE TABLE events_2024 (CHECK (id > 0)) INHERITS (events);
INSERT INTO events_2024 VALUES (1, 1);
CREATE MATERIALIZED VIEW all_events AS SELECT n, count(*) FROM events GROUP BY n;
