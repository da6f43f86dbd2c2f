CREATE TABLE codes (part int, code text) PARTITION BY LIST (part);
SELECT format('CREATE TABLE codes_%s PARTITION OF codes FOR VALUES IN (%1$s)', n) FROM generate_series(0, 59) n \gexec
INSERT INTO codes SELECT n % 60, n / 60 FROM generate_series(0, 59999) n;
CREATE TABLE chosen AS SELECT 5 AS part, 'a' AS note;
CREATE TABLE totals (total bigint);
ANALYZE;
