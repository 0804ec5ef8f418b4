-- The user's schema has the name of mvcheck's scratch schema.
CREATE SCHEMA test;
CREATE TABLE public.orders (id int PRIMARY KEY, d date);
CREATE TABLE test.orders (id int PRIMARY KEY, f int);
CREATE MATERIALIZED VIEW public.totals AS SELECT d, count(*) FROM public.orders GROUP BY d;
CREATE MATERIALIZED VIEW test.totals AS SELECT f, count(*) FROM test.orders GROUP BY f;
