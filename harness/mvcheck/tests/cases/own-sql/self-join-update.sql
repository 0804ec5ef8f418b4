-- A two-row UPDATE under a self-join leaves an old value on pg_ivm 1.16. The view should hold 1, 1, 1, 1.
CREATE TABLE p (n int); INSERT INTO p VALUES (1), (2);
SELECT pgivm.create_immv('pv', 'SELECT a.n FROM p a, p b');
UPDATE p SET n = 1;
SELECT n FROM pv ORDER BY 1;
