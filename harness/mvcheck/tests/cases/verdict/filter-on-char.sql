-- A view that filters on a padded CHAR.
CREATE TABLE depots (id integer PRIMARY KEY, town char(9) NOT NULL);
CREATE TABLE parcels (id integer PRIMARY KEY, depot integer NOT NULL REFERENCES depots(id));
CREATE MATERIALIZED VIEW report AS SELECT p.id FROM parcels p JOIN depots d ON d.id = p.depot WHERE d.town = 'north';
