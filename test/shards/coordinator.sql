CREATE EXTENSION postgres_fdw;
CREATE TABLE sales (store int, customer int, product int, note text) PARTITION BY RANGE (store);

CREATE TABLE stores AS
SELECT n AS store, (ARRAY['north', 'south', 'west'])[n / 10 + 1] AS region FROM generate_series(0, 29) n;

-- Segment N has N customers, who are scattered over all the shards.
CREATE TABLE segments AS
SELECT size AS segment, n * (60000 / size - 1) AS customer
FROM unnest(ARRAY[10, 1000, 10000]) size, generate_series(1, size) n;

CREATE TABLE shards (shard int, log_file text);

-- Runs a query, and returns what each shard has logged meanwhile.
CREATE FUNCTION logs(query text) RETURNS TABLE (shard int, log text) LANGUAGE plpgsql AS $$
DECLARE
    sizes bigint[] := array_agg((pg_stat_file(log_file)).size ORDER BY s.shard) FROM shards s;
BEGIN
    PERFORM test.result(query);
    RETURN QUERY SELECT s.shard, pg_read_file(log_file, sizes[s.shard], 100000000) FROM shards s;
END $$;

-- For each shard, how often its log matches a pattern while a query runs.
CREATE FUNCTION logged(query text, pattern text) RETURNS int[]
RETURN (SELECT array_agg(regexp_count(log, pattern, 1, 'n') ORDER BY shard) FROM logs(query));

CREATE FUNCTION scans(query text) RETURNS int[] RETURN logged(query, 'FROM public.sales');

CREATE PROCEDURE set_fetch_size(size int) LANGUAGE plpgsql AS $$
BEGIN
    FOR shard IN 1..3 LOOP
        EXECUTE format('ALTER SERVER shard%s OPTIONS (SET fetch_size %L)', shard, size);
    END LOOP;
END $$;

-- With a fetch size of one, each FETCH but a cursor's last brings one row.
CREATE FUNCTION rows_fetched(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    result bigint;
BEGIN
    CALL set_fetch_size(1);
    SELECT sum(regexp_count(log, 'FETCH 1 FROM') - regexp_count(log, 'DECLARE c')) INTO result FROM logs(query);
    CALL set_fetch_size(10000);
    RETURN result;
END $$;

-- The shards send the rows of the result, and at most a tenth more.
CREATE FUNCTION fetches_little(name text, query text, joined int) RETURNS SETOF text
BEGIN ATOMIC
    SELECT unnest(ARRAY[
        test.ok(name || ': little more is fetched than joins', fetched BETWEEN joined AND joined * 1.1,
                format('%s rows join, %s were fetched', joined, fetched)),
        test.same(name, query)])
    FROM rows_fetched(query) fetched;
END;
