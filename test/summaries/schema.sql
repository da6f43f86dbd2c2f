CREATE EXTENSION pg_dpp;

-- Does a query give stock's result three times: while it learns summaries, while it makes vectors,
-- and with both?  And what does it then use?
CREATE FUNCTION test.uses(name text, query text, expected text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stock text := test.stock_result(query);
    plan jsonb;
BEGIN
    FOR run IN 1 .. 3 LOOP
        IF test.result(query) <> stock THEN
            RETURN test.ok(name, false, format('run %s does not give stock''s %s', run, stock));
        END IF;
    END LOOP;
    plan := test.plan(query);
    RETURN test.is(name, concat_ws(' ',
        CASE WHEN test.total(plan, 'Partitions Skipped') > 0 THEN 'partitions' END,
        CASE WHEN plan @? '$.** ? (@."Skipped by Summaries" == true)' THEN 'summaries' END,
        CASE WHEN expected ~ 'vectors|^$' AND test.total(plan, 'Rows Tested in Vectors') > 0 THEN 'vectors' END),
        expected);
END $$;

CREATE FUNCTION test.buffers(query text) RETURNS int
RETURN (test.plan(query, 'ANALYZE, BUFFERS, TIMING OFF') #>> '{Plan, Shared Hit Blocks}')::int;

CREATE FUNCTION test.pages(regclass) RETURNS int RETURN pg_relation_size($1) / current_setting('block_size')::int;

-- Every column but "shuffled" and "sparse" follows the order of the rows.
CREATE TABLE parcels WITH (fillfactor = 50) AS
SELECT i AS id, (i / 1000)::smallint AS batch, timestamptz '2024-01-01 00:00+00' + i * interval '1 min' AS sent,
       (i - 10000) / 7.0 AS price, (i - 10000) / 3::float8 AS weight, (i - 10000)::float4 AS width,
       (lpad(to_hex(i * 100000), 8, '0') || substr(md5(i::text), 9))::uuid AS tag,
       to_char(i, 'FM00000') || 'é' || i AS label, CASE WHEN i < 19000 THEN i END AS paid,
       i * 7919 % 5003 - 2000 AS shuffled, nullif(i * 31 % 101, 7)::bigint AS sparse
FROM generate_series(1, 20000) i;
CREATE TABLE wanted AS SELECT i * 500 AS shuffled, 7000 + i AS id FROM generate_series(-3, 3) i;

-- The ids are shuffled within each partition.  One partition has its columns in another order.
CREATE TABLE entries (day int, id int, note text DEFAULT repeat('.', 100)) PARTITION BY LIST (day);
SELECT format('CREATE TABLE entries_%s PARTITION OF entries FOR VALUES IN (%1$s)', d) FROM generate_series(0, 4) d \gexec
CREATE TABLE entries_5 (spare int, note text, id int, day int);
ALTER TABLE entries_5 DROP spare;
ALTER TABLE entries ATTACH PARTITION entries_5 FOR VALUES IN (5);
INSERT INTO entries SELECT d, d * 3000 + i * 7 % 3000 FROM generate_series(0, 5) d, generate_series(0, 2999) i;
VACUUM ANALYZE;
