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
