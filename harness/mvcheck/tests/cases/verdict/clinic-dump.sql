-- PostgreSQL database dump
\restrict key

SET client_encoding = 'UTF8';
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;

CREATE SCHEMA reports;
ALTER SCHEMA reports OWNER TO clinic_owner;
CREATE EXTENSION IF NOT EXISTS citext WITH SCHEMA public;
CREATE TYPE public.urgency AS ENUM ('routine', 'urgent');
CREATE DOMAIN public.fee AS numeric(8,2) CONSTRAINT fee_check CHECK ((VALUE >= (40)::numeric));

CREATE FUNCTION public.month_of(timestamp with time zone) RETURNS text LANGUAGE sql IMMUTABLE
    AS $_$ SELECT to_char($1, 'YYYY-MM'); $_$;
CREATE FUNCTION public.touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.seen_at = now(); RETURN NEW; END $$;

CREATE TABLE public.visits (
    id bigint NOT NULL,
    clinic_id uuid NOT NULL,
    urgency public.urgency DEFAULT 'routine'::public.urgency NOT NULL,
    fee public.fee,
    seen_at timestamp(6) with time zone DEFAULT now() NOT NULL,
    notes jsonb
) PARTITION BY RANGE (seen_at);
CREATE TABLE public.visits_2023 (LIKE public.visits);
ALTER TABLE ONLY public.visits ATTACH PARTITION public.visits_2023 FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
CREATE SEQUENCE public.visits_id_seq START WITH 1;
ALTER TABLE ONLY public.visits ALTER COLUMN id SET DEFAULT nextval('public.visits_id_seq'::regclass);

CREATE TABLE public.clinics (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name public.citext NOT NULL,
    city character varying(20),
    is_open boolean DEFAULT true NOT NULL
);

CREATE MATERIALIZED VIEW public.urgent_fees AS
 SELECT c.city, sum((v.fee)::numeric) AS fees
   FROM (public.visits v JOIN public.clinics c ON ((c.id = v.clinic_id)))
  WHERE ((v.urgency = 'urgent'::public.urgency) AND c.is_open AND ((c.city)::text ~~ 'North%'::text))
  GROUP BY c.city
  WITH NO DATA;

CREATE MATERIALIZED VIEW reports.by_month AS
 SELECT public.month_of(seen_at) AS month, count(*) AS visits FROM public.visits GROUP BY 1
  WITH NO DATA;

CREATE MATERIALIZED VIEW public.busiest AS
 SELECT max(visits) AS visits FROM reports.by_month
  WITH NO DATA;

COPY public.visits (id, clinic_id, urgency, fee, seen_at, notes) FROM stdin;
1	7f000000-0000-4000-8000-000000000001	urgent	52.50	2023-06-01 10:00:00+02	{"said": "it's\\tsore"}
\.

COPY public.clinics (id, name, city, is_open) FROM stdin;
7f000000-0000-4000-8000-000000000001	Harbour	\N	t
\.

SELECT pg_catalog.setval('public.visits_id_seq', 1, true);
ALTER TABLE ONLY public.clinics ADD CONSTRAINT clinics_pkey PRIMARY KEY (id);
CREATE TRIGGER touch BEFORE UPDATE ON public.visits FOR EACH ROW EXECUTE FUNCTION public.touch();
ALTER TABLE public.visits ADD CONSTRAINT visits_clinic FOREIGN KEY (clinic_id) REFERENCES public.clinics(id) ON DELETE CASCADE;
GRANT SELECT ON public.visits TO clinic_owner;
REFRESH MATERIALIZED VIEW public.urgent_fees;
\unrestrict key
