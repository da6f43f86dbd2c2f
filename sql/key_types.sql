-- Join keys of many types, across types, and with collations.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

-- Partitions the values of "expression" for i = 10..49 four ways, and joins them with those for 12 and 13.
-- Of the hash partitions, all others than those with the two rows should be pruned.
CREATE FUNCTION pg_temp.try(expression text, key_expression text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT t.* FROM %s t JOIN keys USING (k)';
    bounds text[];
    needed int;
    result text;
BEGIN
    EXECUTE format('CREATE TABLE source AS SELECT i, %s AS k FROM generate_series(10, 50) i', expression);
    EXECUTE format('CREATE TABLE keys AS SELECT %s AS k FROM generate_series(12, 13) i',
                   coalesce(key_expression, expression));
    CREATE TABLE ranged (LIKE source) PARTITION BY RANGE (k);
    CREATE TABLE hashed (LIKE source) PARTITION BY HASH (k);
    bounds := ARRAY(SELECT k::text FROM source WHERE i % 10 = 0 ORDER BY i);
    CALL range_partitions('ranged', bounds);
    CALL hash_partitions('hashed', 4);
    INSERT INTO ranged SELECT * FROM source WHERE i < 50;
    INSERT INTO hashed SELECT * FROM source WHERE i < 50;
    ANALYZE keys, ranged, hashed;

    needed := (SELECT count(DISTINCT tableoid) FROM hashed WHERE i IN (12, 13));
    result := format('range: %s; hash: %s', compare(format(query, 'ranged')),
                     replace(compare(format(query, 'hashed')), format('%s of 4', 4 - needed), 'all others'));
    DROP TABLE source, keys, ranged, hashed;
    RETURN result;
END $$;

CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE pair AS (a int, b text);
SELECT format('CREATE TYPE grade AS ENUM (%s)', string_agg(quote_literal('g' || 100 - i), ', ')) AS create_enum
FROM generate_series(10, 50) i \gset
:create_enum;

SELECT pg_temp.try($$(i - 30)::smallint$$);
SELECT pg_temp.try($$i * 100000000000000000$$);
SELECT pg_temp.try($$(i * 80000000::bigint)::oid$$);
SELECT pg_temp.try($$i::positive$$);
SELECT pg_temp.try($$i / 4.0$$);
SELECT pg_temp.try($$(i - 12.5)::float8$$);
SELECT pg_temp.try($$date '1999-12-10' + i$$);
SELECT pg_temp.try($$timestamp '2024-01-01' + i * interval '1 hour'$$);
SELECT pg_temp.try($$timestamptz '2024-01-01 00:00+00' + i * interval '1 hour'$$);
SELECT pg_temp.try($$time '00:00' + i * interval '1 minute'$$);
SELECT pg_temp.try($$i * interval '1 day'$$);
SELECT pg_temp.try($$'key ' || i$$);
SELECT pg_temp.try($$i::char(5)$$);
SELECT pg_temp.try($$int4send(i)$$);
SELECT pg_temp.try($$lpad(i::text, 32, '0')::uuid$$);
SELECT pg_temp.try($$('10.0.0.' || i)::inet$$);
SELECT pg_temp.try($$('g' || 100 - i)::grade$$);
SELECT pg_temp.try($$ARRAY[i, 1]$$);
SELECT pg_temp.try($$int4range(i, i + 5)$$);
SELECT pg_temp.try($$to_jsonb(i)$$);
SELECT pg_temp.try($$(i, 'x')::pair$$);

-- The two sides have different types.
SELECT pg_temp.try($$i$$, $$i::bigint$$);
SELECT pg_temp.try($$(i - 30)::bigint$$, $$(i - 30)::smallint$$);
SELECT pg_temp.try($$i::float8$$, $$i::float4$$);
SELECT pg_temp.try($$i::numeric$$, $$i$$);
SELECT pg_temp.try($$i::varchar$$, $$i::text$$);
SELECT pg_temp.try($$i::text COLLATE "C"$$, $$i::text::name$$);

-- Equal values that look different.
SELECT pg_temp.try($$i::numeric(6, 3)$$, $$i::numeric(6, 0)$$);
SELECT pg_temp.try($$i * interval '1 day'$$, $$i * interval '24 hours'$$);
SELECT pg_temp.try($$i::char(5)$$, $$i::char(9)$$);
SELECT pg_temp.try($$(i - 12)::float8$$, $$-((12 - i)::float8)$$);

-- NaN equals itself, and sorts after infinity.
CREATE TABLE floats (k float8) PARTITION BY RANGE (k);
CALL range_partitions('floats', '{-Infinity, 0, 100, Infinity}'::float8[]);
CREATE TABLE floats_top PARTITION OF floats FOR VALUES FROM ('Infinity') TO (MAXVALUE);
INSERT INTO floats SELECT generate_series(-200, 200) UNION ALL SELECT unnest('{-Infinity, Infinity, NaN}'::float8[]);
ANALYZE floats;
SELECT compare($$SELECT k FROM floats JOIN unnest('{NaN, -Infinity}'::float8[]) k USING (k)$$);

-- A key that the column's type cannot hold matches nothing.
CREATE TABLE smalls (k smallint) PARTITION BY LIST (k);
CALL list_partitions('smalls', ARRAY[1, 2, 3]);
INSERT INTO smalls SELECT i % 3 + 1 FROM generate_series(1, 300) i;
ANALYZE smalls;
SELECT compare($$SELECT k FROM smalls JOIN (VALUES (2), (65537), (4294967299)) v (k) USING (k)$$);

-- A type that can be hashed but not sorted.
CREATE TABLE commits (k xid) PARTITION BY HASH (k);
CALL hash_partitions('commits', 4);
INSERT INTO commits SELECT i::text::xid FROM generate_series(1, 400) i;
ANALYZE commits;
SELECT compare($$SELECT k FROM commits JOIN (VALUES (xid '7'), ('7')) v (k) USING (k)$$);

-- Collations, and an operator class that is not the default one.
SELECT pg_temp.try($$i::text COLLATE "POSIX"$$, $$i::text$$);
CREATE TABLE words (k text) PARTITION BY RANGE (k text_pattern_ops);
CALL range_partitions('words', ARRAY['A', 'a', 'n', '{']);
INSERT INTO words SELECT chr(i) || j FROM generate_series(65, 122) i, generate_series(1, 9) j;
ANALYZE words;
SELECT compare($$SELECT k FROM words JOIN unnest('{B1, z2}'::text[]) k USING (k)$$);

-- The bounds of one collation are not searched in the order of another.
CREATE TABLE names (k text COLLATE "C") PARTITION BY RANGE (k);
CALL range_partitions('names', ARRAY['A', 'a', 'n', '{']);
INSERT INTO names TABLE words;
ANALYZE names;
SELECT compare($$SELECT k FROM names JOIN unnest('{B1, z2}'::text[]) u ON k COLLATE "POSIX" = u$$, '');

-- Two collations that meet leave none, in a pair of keys or in a comparison that is never made.
CREATE TABLE mixed (a text COLLATE "C", b text COLLATE "POSIX", n int) PARTITION BY RANGE (a, n);
CREATE TABLE mixed_1 PARTITION OF mixed FOR VALUES FROM ('a', 0) TO ('b', 0);
CREATE TABLE mixed_2 PARTITION OF mixed FOR VALUES FROM ('b', 0) TO ('c', 0);
CREATE TABLE parts (LIKE mixed);
INSERT INTO parts VALUES ('a', 'b', 1);
ANALYZE mixed, parts;
SET pg_dpp.force = on;
SELECT compare($$SELECT m.n FROM mixed m JOIN parts p ON m.a = p.b$$, '');
INSERT INTO mixed SELECT k, '', 1 FROM unnest('{ab, ba}'::text[]) k, generate_series(1, 100);
ANALYZE mixed;
SELECT compare($$SELECT m.n FROM parts p LEFT JOIN mixed m ON m.a COLLATE "C" = p.a || p.b AND m.n = p.n$$);
SELECT compare($$SELECT m.n FROM parts p LEFT JOIN mixed m ON m.a || m.b = p.a COLLATE "C" AND m.n = p.n$$, '');

-- A B-tree on a name stores another type than the column has.
CREATE TABLE owners (k name) PARTITION BY LIST (k);
CALL list_partitions('owners', '{ann, bob, eve}'::name[]);
INSERT INTO owners SELECT k FROM unnest('{ann, bob, eve}'::name[]) k, generate_series(1, 100);
CREATE INDEX ON owners (k);
ANALYZE owners;
SELECT compare($$SELECT min(k) FROM owners$$, '');
SELECT compare($$SELECT k FROM owners WHERE k > 'b'$$, '');
SELECT compare($$SELECT k FROM owners JOIN unnest('{bob, zoe}'::name[]) k USING (k)$$);

-- The server may call these keys hashable, and yet only a merge join or a loop gets them right.
-- A range of money has no hash, and a name is hashed by its bytes under any collation.
DO $$ BEGIN
    CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
    CREATE COLLATION any_case FROM "C";
END $$;
CREATE TYPE prices AS RANGE (subtype = money);
CREATE TYPE login AS (id int, who name COLLATE any_case);
CREATE TABLE accounts (i int, price prices, who name COLLATE any_case, aliases name[] COLLATE any_case, login login)
    PARTITION BY HASH (who);
CALL hash_partitions('accounts', 4);
INSERT INTO accounts SELECT i, prices(i::money, NULL), 'Key' || i, ARRAY['Key' || i], (1, 'Key' || i)::login
FROM generate_series(1, 400) i;
CREATE TABLE wanted (LIKE accounts);
INSERT INTO wanted SELECT i, prices(i::money, NULL), 'KEY' || i, ARRAY['KEY' || i], (1, 'KEY' || i)::login
FROM generate_series(1, 9) i;
ANALYZE accounts, wanted;
SET enable_hashjoin = off;
SET enable_mergejoin = on;
SELECT compare($$SELECT a.i FROM accounts a JOIN wanted USING (price)$$, 'kind');
SELECT key, compare(format('SELECT a.i FROM accounts a JOIN wanted USING (%s)', key), '') LIKE 'same rows%'
FROM unnest('{who, aliases, login}'::text[]) key;

-- Which rows such a join has can depend on its plan, so there is no guess.
SET pg_dpp.disabled_techniques = '';
SELECT count(n) = 0 OR (SELECT collisdeterministic FROM pg_collation WHERE collname = 'any_case') AS is_left_alone
FROM having_key(plan_of($$SELECT FROM sales s JOIN wanted w ON s.id::text COLLATE "C" = w.who::text WHERE s.day::timestamp = '2024-02-02'$$,
                        'COSTS OFF'), 'While Planning') n;
RESET pg_dpp.disabled_techniques;

-- A pattern family sorts by bytes, though its equality takes 'KEY' for 'key'.
CREATE TEMP TABLE codes (code char(3) COLLATE any_case) PARTITION BY RANGE (code bpchar_pattern_ops);
CREATE TEMP TABLE codes_1 PARTITION OF codes FOR VALUES FROM ('A') TO ('a');
CREATE TEMP TABLE codes_2 PARTITION OF codes FOR VALUES FROM ('a') TO ('{');
INSERT INTO codes VALUES ('KEY'), ('key');
CREATE TEMP TABLE one_code AS SELECT code FROM codes_1;
ANALYZE codes, one_code;
SELECT compare('SELECT 1 AS one FROM codes JOIN one_code USING (code)') LIKE 'same rows%';
CREATE TEMP TABLE labels (label text COLLATE any_case) PARTITION BY LIST (label);
CREATE TEMP TABLE labels_1 PARTITION OF labels FOR VALUES IN ('key');
CREATE TEMP TABLE labels_2 PARTITION OF labels FOR VALUES IN ('zzz');
INSERT INTO labels VALUES ('key'), ('zzz');
SELECT compare($$SELECT label FROM labels WHERE (label, text 'a') ~>~ ('KEY', 'b')$$);
DROP TABLE codes, one_code, labels;

-- A range is hashed by its subtype's default class, to which trailing blanks matter.
CREATE TYPE padded AS RANGE (subtype = text, subtype_opclass = bpchar_ops, collation = "C");
CREATE TEMP TABLE stretches AS SELECT padded('a' || n || ' ', 'z') AS stretch FROM generate_series(1, 5000) n;
CREATE TEMP TABLE two_stretches AS SELECT padded('a' || n, 'z') AS stretch FROM generate_series(1, 2) n;
ANALYZE stretches, two_stretches;
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = on;
SELECT compare('SELECT 1 AS one FROM stretches JOIN two_stretches USING (stretch)', 'producers');
COMMIT;
DROP TABLE stretches, two_stretches;
DROP TYPE padded;

-- A user may give a built-in type an order that fails, and an oidvector's own can.
BEGIN;
CREATE FUNCTION json_order(json, json) RETURNS int IMMUTABLE STRICT LANGUAGE plpgsql AS 'BEGIN RETURN jsonb_cmp($1::jsonb, $2::jsonb); END';
CREATE FUNCTION json_less(json, json) RETURNS boolean IMMUTABLE STRICT LANGUAGE sql AS 'SELECT json_order($1, $2) < 0';
CREATE FUNCTION json_equal(json, json) RETURNS boolean IMMUTABLE STRICT LANGUAGE sql AS 'SELECT json_order($1, $2) = 0';
CREATE OPERATOR < (LEFTARG = json, RIGHTARG = json, FUNCTION = json_less);
CREATE OPERATOR = (LEFTARG = json, RIGHTARG = json, FUNCTION = json_equal);
CREATE OPERATOR CLASS json_ops DEFAULT FOR TYPE json USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 json_order(json, json);
CREATE TABLE notes (notes json[], n int) PARTITION BY LIST (notes);
CREATE TABLE notes_1 PARTITION OF notes FOR VALUES IN ('{1}');
CREATE TABLE notes_2 PARTITION OF notes FOR VALUES IN ('{2}');
INSERT INTO notes VALUES ('{1}', 1), ('{2}', 1);
SELECT compare($$SELECT n FROM notes WHERE CASE n WHEN 1 THEN notes = '{1}' ELSE notes = ARRAY[json '"\u0000"'] END$$, '');
CREATE TABLE vectors (vector oidvector, n int) PARTITION BY LIST (vector);
CREATE TABLE vectors_1 PARTITION OF vectors FOR VALUES IN ('1');
CREATE TABLE vectors_2 PARTITION OF vectors FOR VALUES IN ('2');
INSERT INTO vectors VALUES ('1', 1), ('2', 1);
SELECT n FROM vectors WHERE CASE n WHEN 1 THEN vector = '1' ELSE vector = ARRAY[]::oidvector END;

-- A tsquery prunes nothing, as comparing a long one with itself exhausts the stack.
CREATE TABLE searches (words tsquery) PARTITION BY LIST (words);
CREATE TABLE searches_1 PARTITION OF searches FOR VALUES IN ('a');
CREATE TABLE searches_2 PARTITION OF searches FOR VALUES IN ('b');
INSERT INTO searches VALUES ('a'), ('b');
SELECT compare($$SELECT * FROM searches WHERE CASE WHEN numnode(words) = 1 THEN words = 'a' END$$);
ROLLBACK;

-- The class may have built-in operators, or be for an array.  Such a side does not go before an empty one.
BEGIN;
CREATE FUNCTION box_order(box, box) RETURNS int IMMUTABLE STRICT LANGUAGE sql AS 'SELECT (area($1) - area($2))::int';
CREATE OPERATOR CLASS box_order DEFAULT FOR TYPE box USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 box_order(box, box);
CREATE FUNCTION head_order(int[], int[]) RETURNS int IMMUTABLE STRICT LANGUAGE sql AS 'SELECT $1[1] - $2[1]';
CREATE FUNCTION head_less(int[], int[]) RETURNS boolean IMMUTABLE STRICT LANGUAGE sql AS 'SELECT head_order($1, $2) < 0';
CREATE FUNCTION head_equal(int[], int[]) RETURNS boolean IMMUTABLE STRICT LANGUAGE sql AS 'SELECT head_order($1, $2) = 0';
CREATE OPERATOR #< (LEFTARG = int[], RIGHTARG = int[], FUNCTION = head_less);
CREATE OPERATOR #= (LEFTARG = int[], RIGHTARG = int[], FUNCTION = head_equal);
CREATE OPERATOR CLASS head_order DEFAULT FOR TYPE int[] USING btree AS OPERATOR 1 #<, OPERATOR 3 #=, FUNCTION 1 head_order(int[], int[]);
CREATE TABLE plots (id int, plot box, heads int[]);
INSERT INTO plots VALUES (1, '(0,0),(Infinity,1)', '{2000000000}'), (1, '(0,0),(Infinity,2)', '{-2000000000}');
CREATE TABLE deeds (id int, kind int) PARTITION BY RANGE (id);
CALL range_partitions('deeds', '{0, 10, 20}'::int[]);
INSERT INTO deeds SELECT n % 20, 1 FROM generate_series(1, 20000) n;
ANALYZE plots (id), deeds;
SET LOCAL enable_hashjoin = on;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SELECT compare('SELECT id FROM deeds JOIN (SELECT id FROM plots ORDER BY plot LIMIT 2) p USING (id) WHERE kind + 0 = 2', '');
SELECT compare('SELECT id FROM deeds JOIN (SELECT count(DISTINCT heads) AS id FROM plots) p USING (id) WHERE kind + 0 = 2', '');

-- The overlap of two arrays calls the class's operator, though its functions may be built in.
SAVEPOINT overlap;
CREATE FUNCTION picky_equal(varchar, varchar) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT 1 / (length($1) - length($2)) = 0';
CREATE OPERATOR #= (LEFTARG = varchar, RIGHTARG = varchar, FUNCTION = picky_equal);
CREATE OPERATOR CLASS picky_text DEFAULT FOR TYPE varchar USING btree FAMILY text_ops AS
    OPERATOR 3 #= (varchar, varchar), FUNCTION 1 (varchar, varchar) bttextcmp(text, text);
CREATE TABLE tagged AS SELECT 1 AS id, '{a}'::varchar[] AS tags;
ANALYZE tagged (id);
SELECT compare('SELECT id FROM deeds JOIN (SELECT id FROM tagged WHERE tags && tags LIMIT 2) t USING (id) WHERE kind + 0 = 2', '');
ROLLBACK TO overlap;

-- So do the server's pruning, and an index in a second run.
CREATE FUNCTION picky_order(int, int) RETURNS int IMMUTABLE STRICT LANGUAGE sql AS 'SELECT btint4cmp($1, $2) + 0 / (least($1, $2) + 7)';
CREATE OPERATOR CLASS picky FOR TYPE int USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 picky_order(int, int);
CREATE TABLE lots (id int, size int) PARTITION BY RANGE (size picky);
CALL range_partitions('lots', '{0, 10, 20}'::int[]);
INSERT INTO lots VALUES (1, 1), (2, 11);
CREATE TABLE sized AS SELECT n % 20 AS id, n AS size FROM generate_series(1, 5000) n;
CREATE INDEX ON sized (size picky);
ANALYZE lots, sized;
SELECT compare('SELECT id FROM deeds JOIN lots USING (id) WHERE size = (SELECT -7) AND kind & 2 = 2', '');
SAVEPOINT merging;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = on;
SET LOCAL enable_bitmapscan = off;
SELECT compare('SELECT id FROM (SELECT id, count(*) FROM deeds WHERE kind & 2 = 2 GROUP BY id) d JOIN sized USING (id) WHERE size = -7', '');
ROLLBACK TO merging;

-- A long list and an index hash by such a class.
CREATE FUNCTION cents(money) RETURNS int IMMUTABLE STRICT LANGUAGE sql AS 'SELECT ($1::numeric * 100)::int';
CREATE OPERATOR CLASS cents DEFAULT FOR TYPE money USING hash AS OPERATOR 1 =, FUNCTION 1 cents(money);
CREATE TABLE offers AS SELECT n AS id, n::money AS price FROM generate_series(1, 5000) n;
CREATE INDEX ON offers USING hash (price);
CREATE TABLE high_offers AS SELECT 1 AS id, 90000000::money AS price;
ANALYZE offers, high_offers (id);
SELECT compare($$SELECT id FROM deeds JOIN offers USING (id) WHERE kind % 2 + kind % 3 > 7 AND price = '90000000'$$, '');
SELECT compare($$SELECT id FROM deeds JOIN high_offers USING (id) WHERE kind % 2 + kind % 3 > 7 AND price = ANY ('{1,2,3,4,5,6,7,8,9}')$$, '');
ROLLBACK;

-- A key's type loses its order under a cached plan.  A sort of rows can fail, so it has no threshold.
CREATE TYPE spot AS (x int, y int);
CREATE TABLE spots (id int, spot spot) PARTITION BY RANGE (id);
CALL range_partitions('spots', '{0, 1000, 2000}'::int[]);
INSERT INTO spots SELECT n, (n, n)::spot FROM generate_series(0, 1999) n;
ANALYZE spots;
PREPARE first_spots AS SELECT id FROM spots ORDER BY spot LIMIT 2;
SELECT fact(plan_of('EXECUTE first_spots'), 'producers');
ALTER TYPE spot ADD ATTRIBUTE remark json;
EXECUTE first_spots;
DROP TABLE spots;
DROP TYPE spot;

DROP TABLE floats, smalls, commits, words, names, mixed, parts, owners, accounts, wanted;
DROP TYPE positive, pair, grade, prices, login;
DROP COLLATION any_case;
