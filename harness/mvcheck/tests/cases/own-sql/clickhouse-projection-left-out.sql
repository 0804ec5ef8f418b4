-- A projection beside a view.
CREATE TABLE sales (shop TEXT NOT NULL, amount BIGINT NOT NULL) ENGINE = MergeTree ORDER BY shop;
ALTER TABLE sales ADD PROJECTION by_shop (SELECT shop, sum(amount) GROUP BY shop);
CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(amount) AS total FROM sales GROUP BY shop;
