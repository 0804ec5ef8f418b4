-- The schema for wrong-profiles.toml.
CREATE TABLE shops (id int PRIMARY KEY, region text);
CREATE TABLE sales (id int PRIMARY KEY, shop int, units int, price numeric(8, 2));
INSERT INTO shops VALUES (1, 'north');
INSERT INTO sales VALUES (1, 1, 2, 9.99);
CREATE MATERIALIZED VIEW by_shop AS
    SELECT shop, count(units) AS n, sum(units) AS units, avg(price) AS price FROM sales GROUP BY shop;
CREATE MATERIALIZED VIEW regions AS SELECT region, units FROM sales JOIN shops ON shops.id = shop;
