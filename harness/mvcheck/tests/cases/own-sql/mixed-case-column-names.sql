-- A table under a view has columns whose names need quotes. pg_ivm 1.16 is right.
CREATE TABLE shelf (id INT PRIMARY KEY, room TEXT);
CREATE TABLE book (id INT PRIMARY KEY, "shelfId" INT, "pageCount" INT);
INSERT INTO shelf VALUES (1, 'hall'), (2, 'attic');
INSERT INTO book VALUES (1, 1, 90);
SELECT pgivm.create_immv('placed', 'SELECT b.id, s.room, b."pageCount" FROM book b JOIN shelf s ON s.id = b."shelfId"');
INSERT INTO book VALUES (2, 2, 300);
SELECT id, room, "pageCount" FROM placed;
