-- A sorted projection is added in the usual way. The first query should give 2, 100. ClickHouse 26.11.1 gives 2, 40.
CREATE TABLE item (id Int32, net Int32, gross Int32 MATERIALIZED net * 2) ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 1, min_bytes_for_wide_part = 0;
ALTER TABLE item ADD PROJECTION by_net (SELECT id, net, gross ORDER BY net);
INSERT INTO item (id, net) VALUES (1, 30), (2, 20), (3, 10);
ALTER TABLE item MODIFY COLUMN gross Int32 MATERIALIZED net * 5;
ALTER TABLE item MATERIALIZE COLUMN gross SETTINGS mutations_sync = 2;
ALTER TABLE item MATERIALIZE PROJECTION by_net SETTINGS mutations_sync = 2;
SELECT id, gross FROM item WHERE net = 20;
SELECT id, gross FROM item WHERE net = 20 SETTINGS optimize_use_projections = 0;
