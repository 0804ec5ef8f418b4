-- One UPDATE changes the group, the measures and the filter column of a row under a view with MIN and MAX.
CREATE TABLE job (id BIGINT PRIMARY KEY, team INT NOT NULL, hours BIGINT NOT NULL, rate DECIMAL(8,2) NOT NULL, live INT NOT NULL);
CREATE MATERIALIZED VIEW LOG ON job WITH PRIMARY KEY (team, hours, rate, live) INCLUDING NEW VALUES;
CREATE MATERIALIZED VIEW by_team REFRESH FAST AS SELECT team, COUNT(*) AS n, SUM(hours) AS h, COUNT(hours) AS nh, MIN(rate) AS lo, MAX(rate) AS hi FROM job WHERE live = 1 GROUP BY team;
INSERT INTO job VALUES (5, 7, 3, 4.50, 1), (6, 8, 4, 6.25, 1);
CALL DBMS_MVIEW.REFRESH('by_team', 'f');
UPDATE job SET team = 8, hours = 30, rate = 20.00, live = 0 WHERE id = 5;
CALL DBMS_MVIEW.REFRESH('by_team', 'f');
UPDATE job SET live = 1 WHERE id = 5;
CALL DBMS_MVIEW.REFRESH('by_team', 'f');
SELECT * FROM by_team;
