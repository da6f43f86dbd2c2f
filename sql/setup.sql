-- The extension, the shared tables and the helpers.  Every other test needs this one, and no other.
SET client_min_messages = error;
CREATE EXTENSION pg_dpp;
RESET client_min_messages;

DO $$ BEGIN
    EXECUTE format('ALTER DATABASE %I SET jit = off', current_database());
    -- It would leave the run-time filters nothing to prune, so only its own tests switch it on.
    EXECUTE format('ALTER DATABASE %I SET pg_dpp.disabled_techniques = lookahead', current_database());
    EXECUTE format('ALTER DATABASE %I SET max_parallel_workers_per_gather = 0', current_database());
END $$;

-- One partition between each two neighbouring bounds.
CREATE PROCEDURE range_partitions(parent text, bounds anyarray) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1 .. cardinality(bounds) - 1 LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%L) TO (%L)',
                       parent || '_' || i, parent, bounds[i], bounds[i + 1]);
    END LOOP;
END $$;

CREATE PROCEDURE list_partitions(parent text, members anyarray) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1 .. cardinality(members) LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES IN (%L)', parent || '_' || i, parent, members[i]);
    END LOOP;
END $$;

CREATE PROCEDURE hash_partitions(parent text, modulus int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1 .. modulus LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS %s, REMAINDER %s)',
                       parent || '_' || i, parent, modulus, i - 1);
    END LOOP;
END $$;

-- The bounds of twelve partitions for the year 2024.
CREATE FUNCTION months() RETURNS date[] LANGUAGE sql
RETURN ARRAY(SELECT generate_series(timestamp '2024-01-01', '2025-01-01', '1 month')::date);

-- A small star.  ANALYZE reads all of its rows, so the statistics are the same in every run.
CREATE TABLE calendar (day date PRIMARY KEY, month int NOT NULL, holiday boolean NOT NULL);
INSERT INTO calendar
SELECT d, extract(month FROM d), d IN ('2024-01-01', '2024-07-04', '2024-12-25')
FROM generate_series(timestamp '2024-01-01', '2024-12-31', '1 day') d;

CREATE TABLE shops (shop int PRIMARY KEY, region int NOT NULL);
INSERT INTO shops SELECT i, i / 4 FROM generate_series(0, 39) i;

-- Eighty rows a day, and a partition for each month.
CREATE TABLE sales (id int NOT NULL, day date NOT NULL, shop int NOT NULL, amount int NOT NULL)
PARTITION BY RANGE (day);
CALL range_partitions('sales', months());
INSERT INTO sales SELECT i, date '2024-01-01' + i / 80, i % 40, i * 37 % 1000 FROM generate_series(0, 29279) i;

VACUUM ANALYZE calendar, shops, sales;
GRANT SELECT ON calendar, shops, sales TO PUBLIC;

-- The rows of a query, or those of "inspection" after a statement, which is undone.
-- They are sorted unless the query ends in an ORDER BY.
CREATE FUNCTION rows_of(statement text, inspection text DEFAULT NULL) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    query text := coalesce(inspection, statement);
    result text[];
BEGIN
    IF inspection IS NOT NULL THEN
        EXECUTE statement;
    END IF;

    -- Unlike a subquery or a loop, this leaves the plan as it is, parallel or not.
    EXECUTE 'CREATE TEMP TABLE captured AS ' || query;
    EXECUTE format('SELECT ARRAY(SELECT captured::text FROM captured ORDER BY %s)',
                   CASE WHEN query ~ 'ORDER BY[^)]*$' THEN 'ctid' ELSE '1' END) INTO result;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN result;
END $$;

-- The plan of a statement, which is undone.
CREATE FUNCTION plan_of(statement text, options text DEFAULT 'ANALYZE, TIMING OFF') RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE format('EXPLAIN (%s, FORMAT JSON) %s', options, statement) INTO plan;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    -- For a MERGE into a partitioned table, the server puts these where JSON allows no key.
    RETURN regexp_replace(plan, ',\s*"Tuples \w+": [\d.]+', '', 'g');
END $$;

-- The nodes and conjuncts of a plan that have the given key.
CREATE FUNCTION having_key(plan jsonb, key text) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT jsonb_path_query(plan, format('strict $.** ? (exists (@.%s))', to_json(key))::jsonpath)
$$;

-- The scans of a plan, without those in second runs: pg_dpp.force adds one even of the largest table.
CREATE FUNCTION scans(plan jsonb) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT having_key(plan, 'Relation Name')
    EXCEPT ALL
    SELECT having_key(n, 'Relation Name') FROM having_key(plan, 'Filters') n WHERE n ->> 'Mode' = 'second run'
$$;

CREATE FUNCTION share(part numeric, whole numeric) RETURNS text LANGUAGE sql
RETURN CASE WHEN coalesce(part, 0) = 0 THEN 'no' WHEN part < 0.75 * whole THEN 'some' ELSE 'most' END;

-- One fact about a plan, in words that hold for every server version and outlast tuning.
CREATE FUNCTION fact(plan jsonb, name text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CASE name
    WHEN 'partitions' THEN
        RETURN 'pruned ' || coalesce(string_agg(pruned, ' and ' ORDER BY pruned), 'nothing')
        FROM having_key(plan, 'Partitions Pruned') n,
             format('%s of %s', n -> 'Partitions Pruned', n -> 'Partitions Total') pruned
        WHERE n -> 'Partitions Pruned' > '0';
    WHEN 'scanned' THEN -- whoever pruned the others
        RETURN 'partitions scanned: ' || count(DISTINCT n -> 'Relation Name') FROM scans(plan) n
        WHERE n -> 'Actual Loops' > '0' AND n ->> 'Relation Name' ~ '_(\d+|default)$';
    WHEN 'blocks' THEN
        RETURN share(sum((c -> 'Blocks Skipped')::numeric),
                     (SELECT sum(pg_relation_size(n ->> 'Relation Name')) / current_setting('block_size')::int
                      FROM scans(plan) n WHERE n ->> 'Custom Plan Provider' = 'DppScan' AND n -> 'Actual Loops' > '0'))
               || ' blocks skipped'
        FROM having_key(plan, 'Blocks Skipped') c;
    WHEN 'index' THEN
        RETURN 'by ' || coalesce(string_agg(DISTINCT nullif(c ->> 'Index Name', ''), ' and '), 'no index')
        FROM having_key(plan, 'Optional') c;
    WHEN 'rows' THEN
        RETURN share(sum((c -> 'Rows Removed')::numeric), max((c -> 'Rows Tested')::numeric)) || ' rows removed'
        FROM having_key(plan, 'Optional') c WHERE c -> 'Optional' = 'true';
    WHEN 'kind' THEN -- of the filter that removed most
        RETURN c ->> 'Filter Kind' FROM having_key(plan, 'Filter Kind') c WHERE c -> 'Optional' = 'true'
        ORDER BY c -> 'Rows Removed' DESC LIMIT 1;
    WHEN 'size' THEN
        RETURN CASE WHEN max((c -> 'Filter Size')::numeric) * 1024 <=
                         pg_size_bytes(current_setting('pg_dpp.filter_memory_limit'))
                    THEN 'within the limit' ELSE 'NOT WITHIN THE LIMIT' END
        FROM having_key(plan, 'Filter Size') c;
    WHEN 'pauses' THEN
        RETURN CASE WHEN sum((c -> 'Pauses')::numeric) > 0 THEN 'paused' ELSE 'never paused' END
        FROM having_key(plan, 'Pauses') c;
    WHEN 'producers' THEN
        RETURN coalesce('keys: ' || string_agg(mode, ' and ' ORDER BY mode), 'no producer')
        FROM having_key(plan, 'Filters') n,
             concat(n ->> 'Mode', CASE WHEN n -> 'Gave Up' = 'true' THEN ' that gave up' END) mode;
    WHEN 'workers' THEN
        RETURN format('%s of %s Gathers spared their workers',
                      (SELECT count(*) FROM having_key(plan, 'Workers Spared') n
                       WHERE n -> 'Workers Spared' = 'true' AND n #> '{Plans, 0, Workers Launched}' = '0'),
                      (SELECT count(*) FROM having_key(plan, 'Workers Planned')));
    ELSE -- a type of plan node, with underscores for spaces
        RETURN CASE WHEN count(*) > 0 THEN 'with ' ELSE 'WITHOUT ' END || replace(name, '_', ' ')
        FROM having_key(plan, 'Node Type') n
        WHERE replace(name, '_', ' ') IN (
            n ->> 'Node Type', n ->> 'Replaces', 'Private ' || (n ->> 'Replaces'), n ->> 'Parent Relationship',
            (n ->> 'Join Type') || ' Join',
            CASE WHEN n -> 'Parallel Aware' = 'true' THEN 'Parallel ' ELSE 'Private ' END || (n ->> 'Node Type'));
    END CASE;
END $$;

-- Runs a statement with pg_dpp off and on, compares the rows, and adds the named facts about its plan.
CREATE FUNCTION compare(statement text, facts text DEFAULT 'partitions', inspection text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stock text[];
    ours text[];
    plan jsonb;
BEGIN
    SET LOCAL pg_dpp.enabled = off;
    stock := rows_of(statement, inspection);
    SET LOCAL pg_dpp.enabled = on;
    ours := rows_of(statement, inspection);
    IF ours <> stock THEN
        RETURN format('WRONG RESULT: %s rows, where stock has %s', cardinality(ours), cardinality(stock));
    END IF;

    plan := plan_of(statement);
    RETURN array_to_string(format('same rows (%s)', cardinality(ours)) ||
                           ARRAY(SELECT fact(plan, name) FROM string_to_table(facts, ' ') name), ', ');
END $$;
