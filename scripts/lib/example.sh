# shellcheck shell=bash
#
# A small star schema, and a query on it that pg_dpp prunes.  Both functions
# take a server's name, so source server.sh first.
#
#   example_load NAME ROWS
#   example_explain NAME [STATEMENT]   runs STATEMENT, then EXPLAIN ANALYZE

EXAMPLE_QUERY="SELECT count(*), sum(amount)
FROM sales JOIN calendar USING (day) JOIN stores USING (store)
WHERE calendar.month = '2025-03' AND stores.region = 'north'"

example_load() {
	server_psql "$1" -v rows="$2" <<-'SQL'
		CREATE TABLE calendar AS
		SELECT d::date AS day, to_char(d, 'YYYY-MM') AS month
		FROM generate_series(timestamp '2025-01-01', '2025-12-31', '1 day') d;

		CREATE TABLE stores AS
		SELECT n AS store, (ARRAY['north', 'east', 'south', 'west'])[n % 4 + 1] AS region
		FROM generate_series(0, 199) n;

		CREATE TABLE sales (day date, store int, amount int) PARTITION BY RANGE (day);
		SELECT format('CREATE TABLE sales_%s PARTITION OF sales FOR VALUES FROM (%L) TO (%L)',
		              to_char(m, 'YYYY_MM'), m::date, (m + '1 month')::date)
		FROM generate_series(timestamp '2025-01-01', '2025-12-01', '1 month') m \gexec
		INSERT INTO sales
		SELECT date '2025-01-01' + n % 365, n / 365 % 200, n % 97
		FROM generate_series(1, :rows) n;

		VACUUM ANALYZE;
	SQL
}

# The first run warms the caches.  Serial plans are the easier to read.
example_explain() {
	server_psql "$1" --no-align --tuples-only <<-SQL
		SET client_min_messages = warning;
		SET max_parallel_workers_per_gather = 0;
		SET jit = off;
		${2:-};
		$EXAMPLE_QUERY \\g /dev/null
		EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, BUFFERS OFF) $EXAMPLE_QUERY;
	SQL
}
