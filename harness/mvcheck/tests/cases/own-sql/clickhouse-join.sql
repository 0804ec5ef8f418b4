-- Right as ClickHouse documents it: inserts into shops do not reach the view.
CREATE TABLE sales (id BIGINT NOT NULL, ts TIMESTAMP NOT NULL, shop TEXT NOT NULL, item TEXT NOT NULL, buyer INT NOT NULL, amount BIGINT NOT NULL) ENGINE = MergeTree ORDER BY (shop, ts);
CREATE TABLE shops (shop TEXT NOT NULL, region TEXT NOT NULL) ENGINE = MergeTree ORDER BY shop;
CREATE TABLE enriched (id BIGINT NOT NULL, region TEXT NOT NULL, amount BIGINT NOT NULL) ENGINE = MergeTree ORDER BY id;
CREATE MATERIALIZED VIEW enriched_mv TO enriched AS SELECT s.id AS id, h.region AS region, s.amount AS amount FROM sales AS s JOIN shops AS h ON s.shop = h.shop;
