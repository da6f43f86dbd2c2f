-- A customer looks at a recent day, pays for it and orders again.  pg_dpp can gain nothing here.
\set account random(1, 100000)
\set total random(1, 997)
\set day random(15, 28)
BEGIN;
SELECT o.id, o.total, a.spent FROM orders o JOIN accounts a ON a.id = o.account
WHERE a.id = :account AND o.placed >= make_date(2025, 2, :day) AND o.placed < make_date(2025, 2, :day) + 1;
UPDATE accounts SET spent = spent + :total WHERE id = :account;
UPDATE orders SET is_paid = NOT is_paid
WHERE account = :account AND placed >= make_date(2025, 2, :day) AND placed < make_date(2025, 2, :day) + 1;
INSERT INTO orders (placed, account, total) VALUES ('2025-03-01 23:59', :account, :total);
COMMIT;
