CREATE EXTENSION pg_dpp;

-- "seq" follows the order of the rows, and "shuffled" does not.  Writers put strays into both.
CREATE TABLE items (part int, id int, seq int, shuffled int, price numeric) PARTITION BY LIST (part);
CREATE PROCEDURE fill(p int) LANGUAGE sql AS $$
    INSERT INTO items SELECT p, i, p * 3000 + i, (random() * 5000)::int, p * 3000 + i FROM generate_series(0, 2999) i
$$;
SELECT format('CREATE TABLE items_%s PARTITION OF items FOR VALUES IN (%1$s) WITH (fillfactor = 20)', p),
       format('CREATE INDEX items_%s_id ON items_%1$s ((id + 0))', p), format('CALL fill(%s)', p)
FROM generate_series(0, 5) p \gexec
CREATE TABLE keys AS SELECT i * 250 AS k FROM generate_series(-4, 20) i;
VACUUM ANALYZE;

CREATE FUNCTION pick(n int) RETURNS int RETURN floor(random() * n);

-- The statements of one random change.  Most are followed by a VACUUM, which sets the bits again.
CREATE FUNCTION change() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format(statement, p, pick(3000), -250 * pick(5))
    FROM pick(6) p, pick(12) kind, pick(3) vacuums, LATERAL (
        SELECT (ARRAY[
            'UPDATE items_%1$s SET seq = %3$s, shuffled = %3$s, price = %3$s WHERE id %% 1000 = %2$s %% 1000',
            'UPDATE items_%1$s SET seq = part * 3000 + id, price = part * 3000 + id WHERE seq <= 0',
            'UPDATE items_%1$s SET seq = 20000 + %2$s, shuffled = %2$s WHERE id = %2$s',
            'UPDATE items_%1$s SET seq = %3$s WHERE id %% 100 = %2$s %% 100; ROLLBACK',
            'INSERT INTO items VALUES (%1$s, %2$s, %3$s, NULL, %3$s)',
            'DELETE FROM items_%1$s WHERE id BETWEEN %2$s AND %2$s + 300',
            'SELECT FROM items_%1$s WHERE id = %2$s FOR UPDATE',
            'TRUNCATE items_%1$s; CALL fill(%1$s)',
            'CLUSTER items_%1$s USING items_%1$s_id',
            'ALTER TABLE items_%1$s SET UNLOGGED; UPDATE items_%1$s SET seq = %3$s WHERE id = %2$s; ALTER TABLE items_%1$s SET LOGGED',
            'ALTER TABLE items ADD extra int DEFAULT %3$s; ALTER TABLE items DROP extra',
            'SELECT dpp.forget(''items_%1$s''), dpp.summarize(''items_%1$s'')'])[kind + 1]
        UNION ALL
        SELECT 'VACUUM items_%1$s' WHERE vacuums > 0) s (statement)
$$;

-- Compares random queries with stock in one snapshot each, and reports how many used what was learned.
CREATE PROCEDURE compare(seconds int) LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + seconds * interval '1 s';
    query text;
    plan jsonb;
BEGIN
    WHILE clock_timestamp() < deadline LOOP
        query := format((ARRAY[
            'SELECT * FROM items WHERE seq <= %2$s',
            'SELECT * FROM items WHERE seq BETWEEN %1$s AND %1$s + 200',
            'SELECT * FROM items WHERE price < 0',
            'SELECT * FROM items WHERE shuffled = %2$s OR shuffled IS NULL',
            'SELECT * FROM items WHERE shuffled < 100 AND id > 500',
            'SELECT * FROM items JOIN keys ON shuffled = k',
            'SELECT * FROM items JOIN keys ON seq = k',
            'SELECT seq FROM items ORDER BY seq DESC LIMIT 10',
            'SELECT min(seq), max(seq) FROM items'])[pick(9) + 1], pick(18000), -250 * pick(5));
        PERFORM set_config('max_parallel_workers_per_gather', (pick(8) / 7 * 2)::text, true);
        IF test.result(query) <> test.stock_result(query) THEN
            RAISE 'wrong result of %', query;
        END IF;
        plan := test.plan(query);
        RAISE INFO 'compared%', concat(CASE WHEN plan @? '$.** ? (@."Skipped by Summaries" == true)' THEN ' summaries' END,
                                       CASE WHEN test.total(plan, 'Rows Tested in Vectors') > 0 THEN ' vectors' END);
        COMMIT;
    END LOOP;
END $$;
