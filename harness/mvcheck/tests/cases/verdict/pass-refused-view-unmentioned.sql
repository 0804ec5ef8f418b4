-- A schema with a name that must keep its quotes.
CREATE TABLE parcels (id integer PRIMARY KEY, depot integer);
CREATE MATERIALIZED VIEW per_depot AS SELECT depot, count(*) AS n FROM parcels GROUP BY depot;
CREATE TABLE "Crates" (id integer PRIMARY KEY);
CREATE MATERIALIZED VIEW report AS SELECT id FROM "Crates";
