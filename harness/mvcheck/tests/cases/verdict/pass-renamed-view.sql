-- The renamed view must hold one row: 8, 21.
CREATE TABLE crate (id BIGINT, kg BIGINT);
CREATE MATERIALIZED VIEW first_name AS SELECT id, kg FROM crate;
ALTER MATERIALIZED VIEW first_name RENAME TO second_name;
INSERT INTO crate VALUES (8, 21);
REFRESH MATERIALIZED VIEW second_name;
SELECT * FROM second_name;
