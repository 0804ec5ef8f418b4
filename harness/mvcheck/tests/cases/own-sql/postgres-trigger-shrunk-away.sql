-- The schema for postgres-trigger-shrunk-away.toml.
CREATE TABLE orders (id int PRIMARY KEY, shop int NOT NULL, amount int NOT NULL);
CREATE MATERIALIZED VIEW shop_totals AS SELECT shop, count(*) AS n, sum(amount) AS total FROM orders GROUP BY shop;
