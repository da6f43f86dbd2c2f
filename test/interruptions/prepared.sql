-- No fare is negative, so only pg_dpp calls the function that reads a temporary table.
CREATE TEMP TABLE chosen AS SELECT 1 AS day;
CREATE FUNCTION chosen_day() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN day FROM chosen; END';
CREATE FUNCTION plan_with_trial(OUT plan jsonb) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM fares WHERE CASE WHEN fare >= 0 THEN day = 1 ELSE day = chosen_day() END' INTO plan;
END $$;
BEGIN;
SELECT plan_with_trial() AS plan \gset
PREPARE TRANSACTION 'tried';
COMMIT PREPARED 'tried';
SELECT format('%s - a value that read a temporary table prunes, and its transaction is prepared',
              CASE WHEN :'plan'::jsonb @? '$.** ? (@."Partitions Pruned" == 1)' THEN 'ok' ELSE 'not ok' END);
