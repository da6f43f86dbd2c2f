\echo Use "CREATE EXTENSION pg_dpp" to load this file. \quit

CREATE SCHEMA dpp;
GRANT USAGE ON SCHEMA dpp TO PUBLIC;

CREATE FUNCTION dpp.explain(
    query text,
    run boolean DEFAULT false,
    OUT conjunct integer,
    OUT table_name text,
    OUT column_name text,
    OUT source text,
    OUT decision text,
    OUT reason text,
    OUT condition text,
    OUT derived_from text,
    OUT estimated_saving double precision,
    OUT estimated_cost double precision,
    OUT partitions_skipped bigint,
    OUT blocks_skipped bigint,
    OUT rows_removed bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'dpp_explain'
LANGUAGE C STRICT VOLATILE ROWS 10;
COMMENT ON FUNCTION dpp.explain(text, boolean) IS 'says which scans of a statement are filtered, and why';

CREATE FUNCTION dpp.optional_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'dpp_optional_support'
LANGUAGE C STRICT;

CREATE FUNCTION dpp.optional(boolean) RETURNS boolean
AS 'MODULE_PATHNAME', 'dpp_optional'
LANGUAGE C IMMUTABLE LEAKPROOF PARALLEL SAFE SUPPORT dpp.optional_support;
COMMENT ON FUNCTION dpp.optional(boolean) IS 'marks a condition that the rest of the query implies';

CREATE FUNCTION dpp.optional_conjunct_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'dpp_optional_conjunct_support'
LANGUAGE C STRICT;

-- Not strict, so that the planner draws no conclusion from it.
CREATE FUNCTION dpp.optional_conjunct(boolean) RETURNS boolean
AS 'MODULE_PATHNAME', 'dpp_optional'
LANGUAGE C IMMUTABLE LEAKPROOF PARALLEL SAFE COST 0.001 SUPPORT dpp.optional_conjunct_support;
COMMENT ON FUNCTION dpp.optional_conjunct(boolean) IS 'stands for dpp.optional during planning';

CREATE FUNCTION dpp.stats(
    OUT filters_reused bigint,
    OUT filters_duplicated bigint,
    OUT filters_dropped bigint,
    OUT partitions_skipped bigint,
    OUT blocks_skipped bigint,
    OUT rows_removed bigint,
    OUT pauses bigint,
    OUT stats_reset timestamp with time zone,
    OUT scope text)
AS 'MODULE_PATHNAME', 'dpp_stats'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE VIEW dpp.stats AS SELECT * FROM dpp.stats();
GRANT SELECT ON dpp.stats TO PUBLIC;

CREATE FUNCTION dpp.stats_reset() RETURNS void
AS 'MODULE_PATHNAME', 'dpp_stats_reset'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
REVOKE ALL ON FUNCTION dpp.stats_reset() FROM PUBLIC;

-- Creating the functions has loaded the library, but only in this connection.
DO $$
DECLARE
    libraries text := current_setting('session_preload_libraries');
    message_level text := current_setting('client_min_messages');
BEGIN
    IF concat_ws(',', libraries, current_setting('shared_preload_libraries'),
                 current_setting('local_preload_libraries')) ~ '\mpg_dpp\M' THEN
        RETURN;
    END IF;

    -- CREATE EXTENSION hides notices.
    IF message_level = 'warning' THEN
        SET LOCAL client_min_messages = notice;
    END IF;
    RAISE NOTICE 'pg_dpp is active in this connection only'
        USING HINT = format(
            'To turn it on for this database, run: ALTER DATABASE %I SET session_preload_libraries = %s;',
            current_database(), concat_ws(', ', nullif(libraries, ''), '''pg_dpp'''));
    PERFORM set_config('client_min_messages', message_level, true);
END
$$;
