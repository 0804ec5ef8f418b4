-- The view's value changes by itself, so it cannot be compared.
CREATE MATERIALIZED VIEW w AS SELECT txid_current() AS x;
