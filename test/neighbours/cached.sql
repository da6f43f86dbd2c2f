-- A function keeps its plan in the session, whichever client of a pooler calls it.
CREATE FUNCTION cached_total() RETURNS bigint STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT sum(ticket) FROM sales JOIN calendar USING (day) WHERE quarter = 2);
END $$;

-- The same total, from a query that gives pg_dpp nothing to work with.
CREATE FUNCTION stock_total() RETURNS bigint STABLE LANGUAGE plpgsql AS $$
DECLARE
    days int[] := ARRAY(SELECT day FROM calendar WHERE quarter = 2);
BEGIN
    RETURN (SELECT sum(ticket * (array_position(days, day) IS NOT NULL)::int) FROM sales);
END $$;
