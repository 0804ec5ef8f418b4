-- The user's mistake: a merge folds the items of one shop into one row.
CREATE TABLE sales (id BIGINT NOT NULL, ts TIMESTAMP NOT NULL, shop TEXT NOT NULL, item TEXT NOT NULL, buyer INT NOT NULL, amount BIGINT NOT NULL) ENGINE = MergeTree ORDER BY (shop, ts);
CREATE TABLE by_item (shop TEXT NOT NULL, item TEXT NOT NULL, total BIGINT NOT NULL) ENGINE = SummingMergeTree ORDER BY shop;
CREATE MATERIALIZED VIEW by_item_mv TO by_item AS SELECT shop, item, sum(amount) AS total FROM sales GROUP BY shop, item;
