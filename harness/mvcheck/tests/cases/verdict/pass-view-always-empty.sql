-- A schema whose view never has rows.
CREATE TABLE parcels (id integer PRIMARY KEY, grams integer CHECK (grams > 0));
CREATE MATERIALIZED VIEW report AS SELECT id FROM parcels WHERE grams < 0;
