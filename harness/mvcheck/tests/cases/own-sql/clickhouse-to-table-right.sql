-- Right. The view writes to a table of its own.
CREATE TABLE sales (id BIGINT NOT NULL, ts TIMESTAMP NOT NULL, shop TEXT NOT NULL, item TEXT NOT NULL, buyer INT NOT NULL, amount BIGINT NOT NULL) ENGINE = MergeTree ORDER BY (shop, ts);
CREATE TABLE daily (day DATE NOT NULL, shop TEXT NOT NULL, total BIGINT NOT NULL, n BIGINT NOT NULL) ENGINE = SummingMergeTree ORDER BY (day, shop);
CREATE MATERIALIZED VIEW daily_mv TO daily AS SELECT toDate(ts) AS day, shop, sum(amount) AS total, count() AS n FROM sales GROUP BY day, shop;
