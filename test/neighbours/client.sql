-- For pgbench.  Each statement may get another session.  A wrong total divides by zero.
\set day random(1, 360)
UPDATE calendar SET quarter = CASE quarter WHEN 2 THEN 1 ELSE 2 END WHERE day = :day;
INSERT INTO sales VALUES (:day, :day, :day);
SELECT 1 / (cached_total() = stock_total())::int;
