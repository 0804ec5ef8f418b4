-- Right. by_shop is read through sumMerge and uniqExactMerge.
CREATE TABLE sales (id UInt64, ts DateTime, shop String, item String, buyer UInt32, amount Int64) ENGINE = MergeTree ORDER BY (shop, ts);
CREATE TABLE by_shop (shop String, total AggregateFunction(sum, Int64), buyers AggregateFunction(uniqExact, UInt32)) ENGINE = AggregatingMergeTree ORDER BY shop;
CREATE MATERIALIZED VIEW by_shop_mv TO by_shop AS SELECT shop, sumState(amount) AS total, uniqExactState(buyer) AS buyers FROM sales GROUP BY shop;
CREATE VIEW shop_report AS SELECT shop, sumMerge(total) AS total, uniqExactMerge(buyers) AS buyers FROM by_shop GROUP BY shop;
