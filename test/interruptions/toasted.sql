-- A view that tries a TOASTed value for each row of a table, though no row of "fares" needs it.
CREATE TABLE fares (day int, fare int) PARTITION BY LIST (day);
CREATE TABLE fares_1 PARTITION OF fares FOR VALUES IN (1);
CREATE TABLE fares_2 PARTITION OF fares FOR VALUES IN (2);
INSERT INTO fares VALUES (1, 1), (2, 2);
CREATE TABLE long_numbers (digits text);
ALTER TABLE long_numbers ALTER digits SET STORAGE external;
INSERT INTO long_numbers VALUES (repeat(' ', 5000) || '2');
CREATE VIEW by_long_number AS
SELECT (SELECT count(*) FROM fares WHERE CASE WHEN fare >= 0 THEN day = 1 ELSE day = digits::int END) FROM long_numbers;
