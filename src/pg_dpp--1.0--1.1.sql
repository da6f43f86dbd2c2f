\echo Use "ALTER EXTENSION pg_dpp UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION dpp.summarize("table" regclass, columns text[] DEFAULT NULL) RETURNS bigint
AS 'MODULE_PATHNAME', 'dpp_summarize'
LANGUAGE C VOLATILE;
COMMENT ON FUNCTION dpp.summarize(regclass, text[]) IS 'learns where the values of columns lie, ahead of any query';

CREATE FUNCTION dpp.forget("table" regclass) RETURNS void
AS 'MODULE_PATHNAME', 'dpp_forget'
LANGUAGE C STRICT VOLATILE;
COMMENT ON FUNCTION dpp.forget(regclass) IS 'drops what was learned about a table';

CREATE FUNCTION dpp.summary_segments(
    OUT relid oid,
    OUT filenode oid,
    OUT attnum smallint,
    OUT blocks bigint,
    OUT summary_bytes bigint,
    OUT vector_bytes bigint,
    OUT uses bigint,
    OUT is_useless boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'dpp_summary_segments'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

-- What was learned about an earlier file of a table is never used again, and is left out.
CREATE VIEW dpp.summaries AS
SELECT s.relid::regclass AS table_name, a.attname AS column_name, sum(s.blocks)::bigint AS blocks,
       sum(s.summary_bytes)::bigint AS summary_bytes, sum(s.vector_bytes)::bigint AS vector_bytes,
       sum(s.uses)::bigint AS uses, bool_and(s.is_useless) AS is_useless
FROM dpp.summary_segments() s
JOIN pg_class c ON c.oid = s.relid AND c.relfilenode = s.filenode
JOIN pg_attribute a ON a.attrelid = s.relid AND a.attnum = s.attnum AND NOT a.attisdropped
GROUP BY s.relid, a.attname;
GRANT SELECT ON dpp.summaries TO PUBLIC;

CREATE FUNCTION dpp.explain(
    query text,
    run boolean,
    VARIADIC parameters text[],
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
COMMENT ON FUNCTION dpp.explain(text, boolean, text[]) IS 'the same, with values for the statement''s parameters';

-- Calling a function of the library loads it, and that would change the connection's plans.
-- So the views first look for its settings.  A mere placeholder has no EXPLAIN flag.
CREATE FUNCTION dpp.is_loaded() RETURNS boolean
LANGUAGE sql VOLATILE PARALLEL RESTRICTED
RETURN coalesce('EXPLAIN' = ANY (pg_settings_get_flags('pg_dpp.enabled')), false);
COMMENT ON FUNCTION dpp.is_loaded() IS 'says whether this connection has loaded the library, without loading it';

CREATE FUNCTION dpp.read_stats(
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

CREATE OR REPLACE FUNCTION dpp.stats(
    OUT filters_reused bigint,
    OUT filters_duplicated bigint,
    OUT filters_dropped bigint,
    OUT partitions_skipped bigint,
    OUT blocks_skipped bigint,
    OUT rows_removed bigint,
    OUT pauses bigint,
    OUT stats_reset timestamp with time zone,
    OUT scope text)
LANGUAGE plpgsql STRICT VOLATILE PARALLEL RESTRICTED AS $$
BEGIN
    IF dpp.is_loaded() THEN
        SELECT * FROM dpp.read_stats()
        INTO filters_reused, filters_duplicated, filters_dropped, partitions_skipped, blocks_skipped,
             rows_removed, pauses, stats_reset, scope;
    ELSE
        SELECT 0, 0, 0, 0, 0, 0, 0, pg_catalog.statement_timestamp(), 'connection'
        INTO filters_reused, filters_duplicated, filters_dropped, partitions_skipped, blocks_skipped,
             rows_removed, pauses, stats_reset, scope;
    END IF;
END
$$;

CREATE FUNCTION dpp.read_statements(
    OUT userid oid,
    OUT dbid oid,
    OUT toplevel boolean,
    OUT queryid bigint,
    OUT filters_reused bigint,
    OUT filters_duplicated bigint,
    OUT filters_dropped bigint,
    OUT partitions_skipped bigint,
    OUT blocks_skipped bigint,
    OUT rows_removed bigint,
    OUT pauses bigint,
    OUT give_ups bigint,
    OUT replans bigint,
    OUT own_plan_time double precision,
    OUT own_exec_time double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'dpp_statements'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE FUNCTION dpp.statements(
    OUT userid oid,
    OUT dbid oid,
    OUT toplevel boolean,
    OUT queryid bigint,
    OUT filters_reused bigint,
    OUT filters_duplicated bigint,
    OUT filters_dropped bigint,
    OUT partitions_skipped bigint,
    OUT blocks_skipped bigint,
    OUT rows_removed bigint,
    OUT pauses bigint,
    OUT give_ups bigint,
    OUT replans bigint,
    OUT own_plan_time double precision,
    OUT own_exec_time double precision)
RETURNS SETOF record
LANGUAGE plpgsql STRICT VOLATILE PARALLEL RESTRICTED AS $$
BEGIN
    IF dpp.is_loaded() THEN
        RETURN QUERY SELECT * FROM dpp.read_statements();
    END IF;
END
$$;

CREATE VIEW dpp.statements AS SELECT * FROM dpp.statements();
GRANT SELECT ON dpp.statements TO PUBLIC;
