-- A view whose table has a foreign key and a CHAR that cannot be NULL.
CREATE TABLE depots (id integer PRIMARY KEY, town text);
CREATE TABLE parcels (id integer PRIMARY KEY, depot integer NOT NULL REFERENCES depots(id), lane char(3) NOT NULL);
CREATE MATERIALIZED VIEW report AS SELECT p.id, p.lane, d.town FROM parcels p JOIN depots d ON d.id = p.depot;
