CREATE TABLE orders (id INT PRIMARY KEY, shop INT, amount INT);
INSERT INTO orders VALUES (1, 1, 10), (2, 1, 20), (3, 2, 5);
CREATE MATERIALIZED VIEW takings AS SELECT shop, COUNT(*) AS n FROM orders GROUP BY shop;
