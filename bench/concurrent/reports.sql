-- Queries that pg_dpp prunes, on the days that the short transactions write to.
\set week random(6, 7)
\set day random(15, 28)
\set town random(0, 199)
SELECT count(*), sum(total) FROM orders JOIN calendar ON day = placed::date WHERE week = :week;
SELECT count(*) FILTER (WHERE is_paid) FROM orders WHERE placed::date = make_date(2025, 2, :day);
SELECT sum(total) FROM orders o JOIN disputes d ON d.order_id = o.id;
SELECT id, total FROM orders ORDER BY id DESC LIMIT 20;
SELECT sum(total) FROM orders o JOIN accounts a ON a.id = o.account WHERE town = :town;
