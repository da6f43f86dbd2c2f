-- One shard of the "shards" workload: every third quarter of three years' sales, from number
-- :shard on.  The index is on a column that the coordinator's partition key says nothing about.
SELECT format('CREATE TABLE sales_%s AS '
              'SELECT %1$s * 90 + n %% 90 AS day, hashint4(n + %1$s) & 32767 AS product, '
              '       hashint4(-n) & 255 AS store, n %% 1009 AS amount '
              'FROM generate_series(1, %s) n', quarter, (250000 * :scale)::int),
       format('CREATE INDEX ON sales_%s (product)', quarter)
FROM generate_series(:shard, 11, 3) quarter \gexec
