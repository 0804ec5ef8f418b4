-- A FAST view sums a TIME and a DATETIME column, as the numbers that their digits spell.
CREATE TABLE shift (id INT PRIMARY KEY, crew INT NOT NULL, starts TIME NOT NULL, booked DATETIME NOT NULL);
CREATE MATERIALIZED VIEW LOG ON shift WITH PRIMARY KEY (crew, starts, booked) INCLUDING NEW VALUES;
CREATE MATERIALIZED VIEW by_crew REFRESH FAST AS SELECT crew, COUNT(*) AS n, SUM(starts) AS s1, COUNT(starts) AS n1, SUM(booked) AS s2, COUNT(booked) AS n2 FROM shift GROUP BY crew;
INSERT INTO shift VALUES (1, 4, '06:45:00', '2023-03-01 08:00:00'), (2, 4, '13:20:00', '2023-03-02 09:30:00'), (3, 5, '21:10:05', '2023-04-01 00:00:10');
CALL DBMS_MVIEW.REFRESH('by_crew', 'f');
DELETE FROM shift WHERE id = 1;
CALL DBMS_MVIEW.REFRESH('by_crew', 'f');
SELECT * FROM by_crew;
