-- A schema of which Turso refuses one view.
CREATE TABLE depots (id INTEGER);
CREATE TABLE parcels (id INTEGER, depot INTEGER);
CREATE MATERIALIZED VIEW ids AS SELECT id FROM depots;
CREATE MATERIALIZED VIEW report AS SELECT d.id, p.id AS parcel FROM depots d LEFT JOIN parcels p ON p.depot = d.id;
