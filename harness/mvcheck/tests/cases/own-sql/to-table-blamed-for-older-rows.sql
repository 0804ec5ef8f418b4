-- A view with a TO table sees only later inserts, by design, so it rightly gives home, 1.
CREATE TABLE visit (id Int32, page String) ENGINE = MergeTree ORDER BY id;
INSERT INTO visit VALUES (1, 'home');
CREATE TABLE visit_total (page String, n UInt64) ENGINE = SummingMergeTree ORDER BY page;
CREATE MATERIALIZED VIEW counter TO visit_total AS SELECT page, count() AS n FROM visit GROUP BY page;
INSERT INTO visit VALUES (2, 'home');
SELECT * FROM counter;
