-- An imported snapshot is older than an index, which lists a row under the key of its new version.
UPDATE lots SET lot = 1500 WHERE lot = 5;
CREATE INDEX ON lots (lot);
SET pg_dpp.force = on;
SET enable_seqscan = off;
SET enable_sort = off;
PREPARE first_lots AS SELECT array_agg(lot) AS lots FROM (SELECT lot FROM lots WHERE lot / 10 = 0 AND size < 6 ORDER BY lot) l;
SELECT test.is('a new index is narrowed', test.total(test.plan('EXECUTE first_lots'), 'Index Scans Narrowed'), 1);
BEGIN ISOLATION LEVEL REPEATABLE READ;
SET TRANSACTION SNAPSHOT :'snapshot';
EXECUTE first_lots \gset
SELECT test.is('but not for an imported snapshot', :'lots'::int[], '{1,2,3,4,5}');
COMMIT;
