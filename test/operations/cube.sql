-- The comparison of cubes is no order: each of these three is less than the next, and the last than the first.
CREATE EXTENSION cube;
CREATE TABLE boxes (id int, box cube) PARTITION BY RANGE (id);
CREATE TABLE boxes_1 PARTITION OF boxes FOR VALUES FROM (0) TO (10000);
CREATE TABLE boxes_2 PARTITION OF boxes DEFAULT;
INSERT INTO boxes SELECT n, '(1),(5)' FROM generate_series(1, 30000) n;
ANALYZE boxes;
SELECT test.same('cube: a range that seems empty',
                 $$SELECT count(*) FROM boxes WHERE (box > '(1,1),(2,1)' AND box < (SELECT '(1,0),(9,0)'::cube)) OR id = (SELECT 5)$$);
