-- hypopg shows the planner indexes that have no file and no catalog entry, so opening one fails.
CREATE EXTENSION hypopg;
CREATE TABLE plain AS TABLE sales;
ANALYZE plain;

SELECT FROM unnest(ARRAY['ON plain (receipt)', 'ON plain USING brin (ticket)',
                         'ON sales_1 (day)', 'ON sales_2 (day, ticket)',
                         'ON sales_3 USING brin (day)', 'ON calendar (quarter)']) definition,
            hypopg_create_index('CREATE INDEX ' || definition) \g /dev/null

SELECT test.ok('hypopg: its index is in a plan',
               test.plan('SELECT * FROM plain WHERE receipt = 7', 'COSTS OFF')::text ~ '<\d+>btree_plain');

SELECT test.ok('hypopg: EXPLAIN of ' || name, test.plan(query, 'COSTS OFF') ? 'Plan'),
       test.same('hypopg: ' || name, query)
FROM (VALUES ('a join to partitions', :'join'),
             ('a join on a B-tree''s column', 'SELECT * FROM plain JOIN wanted ON receipt = key'),
             ('a join on a BRIN column', 'SELECT * FROM plain JOIN wanted ON ticket = key'),
             ('a wrapped column', 'SELECT * FROM plain WHERE receipt / 10 = 7'),
             ('Top-K', 'SELECT * FROM sales ORDER BY day DESC, ticket LIMIT 3'),
             ('max()', 'SELECT max(ticket) FROM plain')) AS cases (name, query)
\pset fieldsep '\n'
\g

SELECT test.prunes('hypopg', :'join', 3);
