-- orafce's conditional functions prune like COALESCE and CASE.
CREATE EXTENSION orafce;
SET search_path = public, oracle;

SELECT test.prunes('orafce: ' || condition, 'SELECT * FROM sales WHERE ' || condition, 3)
FROM unnest(ARRAY['nvl(day, 0) = 100',
                  'nvl2(day, day, 0) = 100',
                  'decode(day, 100, 1, 101, 2, 0) > 0']) condition;
