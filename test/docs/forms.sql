-- Does a condition prune partitions that the stock plan reads, and keep the same rows?
CREATE FUNCTION test.form_prunes(parent text, condition text) RETURNS text
SET plan_cache_mode = force_generic_plan LANGUAGE plpgsql AS $$
DECLARE
    query CONSTANT text := 'EXECUTE form (''2025-03-05'')';
    pruned numeric;
    rows bigint;
    stock_rows bigint;
BEGIN
    EXECUTE format('PREPARE form (date) AS SELECT count(*) FROM %s WHERE %s', parent, condition);
    pruned := test.total(test.plan(query), 'Partitions Pruned');
    EXECUTE query INTO rows;
    SET pg_dpp.enabled = off;
    EXECUTE query INTO stock_rows;
    RESET pg_dpp.enabled;
    DEALLOCATE form;

    RETURN test.ok(format('%s prunes %s', condition, parent), pruned > 0 AND rows > 0 AND rows = stock_rows,
                   format('%s partitions pruned; %s rows, and %s in stock', pruned, rows, stock_rows));
END $$;
