-- Rows of each type's least value, its greatest, awkward ones, and NULL.
CREATE TABLE kinds (
  id INTEGER, flag BOOLEAN, big BIGINT, wide DOUBLE, day DATE, moment DATETIME, words TEXT, raw BLOB
);
INSERT INTO kinds VALUES
  (1, FALSE, -9223372036854775808, -1.7976931348623157e308, '1000-01-01', '1000-01-01 00:00:00',
   '', x''),
  (2, TRUE, 9223372036854775807, 1.7976931348623157e308, '9999-12-31', '9999-12-31 23:59:59.999999',
   '湖🌊', x'fbfcfdfeff00'),
  (3, TRUE, 9007199254740993, 9e999, '2024-02-29', '2024-02-29 01:02:03.000004',
   'it''s "quoted" \ ; -- /* ? */', x'275c');
INSERT INTO kinds (id) VALUES (4);

CREATE TABLE staff (id INTEGER, role VARCHAR(20), card VARCHAR(20), region VARCHAR(20));
INSERT INTO staff VALUES
  (1, 'analyst', '111122223333', 'north'),
  (2, 'engineer', '444455556666', 'south'),
  (3, 'operator', '777788889999', 'north');

CREATE TABLE thousand AS
  WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 999)
  SELECT n, printf('%.1000c', 'x') AS pad FROM counter;
