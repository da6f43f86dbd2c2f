CREATE TABLE calendar AS SELECT day, (day - 1) / 90 + 1 AS quarter FROM generate_series(1, 360) day;

-- Both "ticket" and "receipt" follow the day.
CREATE TABLE sales (day int, ticket int, receipt int) PARTITION BY RANGE (day);
SELECT format('CREATE TABLE sales_%s PARTITION OF sales FOR VALUES FROM (%s) TO (%s)', n, n * 90 - 89, n * 90 + 1)
FROM generate_series(1, 4) n \gexec
INSERT INTO sales SELECT n / 50 + 1, n, n FROM generate_series(0, 17999) n;
CREATE INDEX ON sales USING brin (ticket) WITH (pages_per_range = 1);
CREATE INDEX ON sales (receipt);

CREATE TABLE wanted AS SELECT unnest(ARRAY[4960, 6000, 20000]) AS key;
VACUUM ANALYZE;

CREATE FUNCTION first_day() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN 100; END';
