-- A projection that is part of its table's definition.
CREATE TABLE sales (id UInt64, ts DateTime, shop String, amount Int64, PROJECTION by_shop (SELECT shop, sum(amount) GROUP BY shop)) ENGINE = MergeTree ORDER BY id;
