-- dpp.summarize, dpp.forget and dpp.summaries, and who may learn what.
CREATE FUNCTION test.fails(name text, statement text, state text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN test.ok(name, false, 'no error');
EXCEPTION WHEN OTHERS THEN
    RETURN test.is(name, SQLSTATE, state);
END $$;

SELECT dpp.forget('parcels');
SELECT test.is('dpp.forget leaves nothing', count(*), 0) FROM dpp.summaries WHERE table_name = 'parcels'::regclass;
SELECT test.ok('but other tables', count(*) > 0) FROM dpp.summaries;
SELECT test.is('dpp.summarize covers the table', dpp.summarize('parcels', '{id}'), test.pages('parcels'));
SELECT test.ok('so the first query gains', test.buffers('SELECT FROM parcels WHERE id = 9000') < 40);
SELECT test.ok('the view shows it', blocks = test.pages('parcels') AND uses > 0 AND NOT is_useless AND summary_bytes > 0)
FROM dpp.summaries WHERE table_name = 'parcels'::regclass AND column_name = 'id';

-- Of the 19 ranges eight decide it, one more is under way by then, and one may be sampled.
SET pg_dpp.disabled_techniques = vectors;
SELECT count(*) AS n FROM parcels WHERE shuffled = 5 \gset
SELECT test.ok('a column whose ranges overlap is given up', is_useless AND blocks <= 10 * 32)
FROM dpp.summaries WHERE table_name = 'parcels'::regclass AND column_name = 'shuffled';
RESET pg_dpp.disabled_techniques;

-- The error comes in the middle of a range.
SELECT test.fails('a scan that fails', 'SELECT count(*) FROM parcels WHERE paid > 0 AND 1 / (id - 1500) < 9', '22012');
SELECT test.uses('leaves no half of a summary', 'SELECT id FROM parcels WHERE paid = 1510', 'summaries');

SELECT test.fails('an unknown column', $$SELECT dpp.summarize('parcels', '{nothing}')$$, '42703');
SELECT test.fails('a NULL for a column', $$SELECT dpp.summarize('parcels', '{NULL}')$$, '22004');
SELECT test.fails('an unknown table', $$SELECT dpp.summarize(1)$$, '42P01');
CREATE TABLE shapes (p point);
SELECT test.fails('a type without an order', $$SELECT dpp.summarize('shapes', '{p}')$$, '0A000');
SELECT test.is('a view', dpp.summarize('pg_tables'), 0);

CREATE ROLE clerk;
GRANT USAGE ON SCHEMA test TO clerk;
GRANT SELECT ON parcels TO clerk;
SET ROLE clerk;
SELECT test.fails('only the owner may summarize', $$SELECT dpp.summarize('parcels')$$, '42501');
SELECT test.fails('or forget', $$SELECT dpp.forget('parcels')$$, '42501');
SELECT test.is('or see the view''s rows', count(*), 0) FROM dpp.summaries;
SELECT test.uses('any reader profits', 'SELECT id FROM parcels WHERE id = 5', 'summaries');
RESET ROLE;

CREATE POLICY even ON parcels USING (id % 2 = 0);
ALTER TABLE parcels ENABLE ROW LEVEL SECURITY;
SET ROLE clerk;
SELECT test.uses('unless a policy hides rows', 'SELECT id FROM parcels WHERE id = 6', '');
RESET ROLE;
CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM parcels WHERE id % 2 = 0;
SELECT test.uses('or a view does', 'SELECT id FROM guarded WHERE id = 6', '');
