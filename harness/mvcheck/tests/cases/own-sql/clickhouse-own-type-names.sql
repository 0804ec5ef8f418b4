-- Right, and in ClickHouse's own names for types.
CREATE TABLE sales (id UInt64, ts DateTime, shop String, item String, buyer UInt32, amount Int64) ENGINE = MergeTree ORDER BY (shop, ts);
CREATE TABLE daily (day Date, shop String, total Int64, n UInt64) ENGINE = SummingMergeTree ORDER BY (day, shop);
CREATE MATERIALIZED VIEW daily_mv TO daily AS SELECT toDate(ts) AS day, shop, sum(amount) AS total, count() AS n FROM sales GROUP BY day, shop;
