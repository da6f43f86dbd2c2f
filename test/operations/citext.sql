-- Under a nondeterministic collation, citext sorts two words as equal that its "=" tells apart.
CREATE EXTENSION citext;
DO $$ BEGIN
    CREATE COLLATION letters (provider = icu, locale = 'und-u-ka-shifted-ks-level1', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
    CREATE COLLATION letters FROM "C";
END $$;
CREATE TABLE words (word citext COLLATE letters, plain citext) PARTITION BY HASH (word);
SELECT format('CREATE TABLE words_%s PARTITION OF words FOR VALUES WITH (MODULUS 8, REMAINDER %1$s)', n)
FROM generate_series(0, 7) n \gexec
INSERT INTO words SELECT word, word FROM generate_series(1, 2000) n, unnest(ARRAY['email', 'e-mail', 'word ' || n]) word;
CREATE TABLE spellings AS SELECT * FROM (VALUES (citext 'email'), ('e-mail')) v (plain), LATERAL (SELECT plain COLLATE letters AS word) w;
ANALYZE words, spellings;

SET enable_mergejoin = off;
SELECT test.same('citext: a join', 'SELECT count(*) FROM words JOIN spellings USING (word)');
SELECT test.same('citext: a list', 'SELECT count(*) FROM words WHERE word = ANY (ARRAY(SELECT word FROM spellings))');
SELECT test.ok('citext: under a deterministic collation, rows are removed',
               test.total(test.plan('SELECT count(*) FROM words JOIN spellings USING (plain)'), 'Rows Removed') > 0);
