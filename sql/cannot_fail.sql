-- Which expressions count as unable to fail, and that those do not fail on extreme values.
-- Partitions are pruned while planning only if no condition of the statement can fail.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET pg_dpp.disabled_techniques = '';
SET timezone = 'Pacific/Kiritimati';

CREATE TABLE extremes (small int2, whole int4, big int8, price numeric(12, 2), free numeric, approximate float8,
                       day date, at timestamp, instant timestamptz, word text,
                       doc jsonb DEFAULT '{"ab": [1]}');
INSERT INTO extremes VALUES
    (-32768, -2147483648, -9223372036854775808, -9999999999.99, -9e131071, -1e308, '4714-11-24 BC', '4714-11-24 BC', '4714-11-24 00:00+00 BC', ''),
    (32767, 2147483647, 9223372036854775807, 9999999999.99, 9e131071, 1e308, '5874897-12-31', '294276-12-31 23:59:59', '294276-12-31 23:59:59+00', 'a\'),
    (0, 0, 0, 'NaN', 'Infinity', 5e-324, 'infinity', '-infinity', 'infinity', 'ab');
ANALYZE extremes;

CREATE FUNCTION pg_temp.verdict(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_safe boolean := EXISTS (SELECT FROM having_key(plan_of(format(
        'SELECT id FROM sales s, calendar c, extremes x WHERE s.day = c.day AND month = 3 AND (%s) IS NOT NULL', expression),
        'COSTS OFF'), 'While Planning') n WHERE n -> 'While Planning' = 'true');
    verdict text := CASE WHEN is_safe THEN 'cannot fail' ELSE 'may fail' END;
BEGIN
    BEGIN
        EXECUTE format('SELECT count(%s) FROM extremes x', expression);
    EXCEPTION WHEN data_exception OR feature_not_supported OR undefined_function THEN
        RETURN verdict || ', and does';
    END;
    RETURN verdict;
END $$;

SELECT expression, pg_temp.verdict(expression) FROM unnest(ARRAY[
    'whole::int8 * small + 1', 'whole + 1', '-small', 'big::int4', 'small::int4 * 1000',
    'whole / 2', 'whole / -1', 'whole / small', 'whole % -1', 'whole % small',
    'round(price * whole / 100.0, 2)', 'free + free', 'price::int8', 'price / price / small', 'approximate / 10',
    'x.day < at', 'at < instant', 'instant::date', 'x.day::timestamp', 'x.day + 1', $$x.day - date '2000-01-01'$$,
    $$at > now() - interval '7 days'$$, $$x.day > date_trunc('month', current_date - 30)$$, $$at + interval '1 day'$$,
    $$date_trunc('day', at)$$, $$date_trunc('month', at)$$, $$interval '0' * date_part('year', at)$$,
    'extract(month FROM instant)::int', 'extract(year FROM at) * 100', 'extract(year FROM at)::int', 'extract(hour FROM x.day)',
    $$word LIKE 'a%'$$, $$word LIKE 'a\'$$, $$'ab' LIKE word$$, 'substr(word, whole, 2)', 'substr(word, 1, whole)',
    $$split_part(lower(word) || whole::text, ',', 2)$$, $$split_part(word, ',', small)$$, 'word::int',
    'floor(extract(epoch FROM instant) / 300) * 300', 'floor(price)::int8', $$word LIKE upper('a%')$$,
    $$doc @> '{"a": 1}'$$, 'doc @> doc', $$doc #>> ARRAY[word, '-2147483648']$$, 'doc ?| ARRAY[word, NULL]',
    $$ARRAY[word] && '{a}'$$, $$ARRAY[whole] <@ '{1, NULL}'$$, $$ARRAY[doc::json] @> ARRAY[doc::json]$$
]) expression;
DROP TABLE extremes;
