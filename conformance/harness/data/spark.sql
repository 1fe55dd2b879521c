CREATE SCHEMA IF NOT EXISTS store;
USE store;

-- Rows of each type's least value, its greatest, awkward ones, and NULL.
CREATE TABLE IF NOT EXISTS kinds USING parquet AS SELECT * FROM VALUES
  (1, FALSE, -128Y, -32768S, -2147483648, -9223372036854775808L,
   -9999999999999999999999999999.9999999999, -3.4e38F, -1.7976931348623157e308,
   DATE '1600-01-01', TIMESTAMP '1900-01-01 00:00:00', '', X'',
   array(), map(), named_struct('n', 0, 'word', '')),
  (2, TRUE, 127Y, 32767S, 2147483647, 9223372036854775807L,
   9999999999999999999999999999.9999999999, 3.4e38F, 1.7976931348623157e308,
   DATE '9999-12-31', TIMESTAMP '9999-12-31 23:59:59.999999', repeat('湖🌊', 300), X'fbfcfdfeff00',
   array(1, NULL), map('é', 1), named_struct('n', 1, 'word', 'a "b"')),
  (3, TRUE, -1Y, 251S, 16777216, 9007199254740993L,
   0.0000000001, 1.1F, double('NaN'),
   DATE '2024-02-29', TIMESTAMP '2024-02-29 01:02:03.1', 'it\'s "quoted" \\ ; -- /* ? */', X'275c',
   array(3), map('a', NULL), named_struct('n', NULL, 'word', NULL)),
  (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (5, FALSE, 0Y, 0S, 0, 0L, 0, float('Infinity'), double('-Infinity'),
   DATE '1970-01-01', TIMESTAMP '1970-01-01 00:00:00.000001', 'NULL', X'00', NULL, NULL, NULL)
  AS kinds (id, flag, tiny, small, whole, big, exact, single, wide, day, moment, words, raw,
            list, pairs, record);

CREATE TABLE IF NOT EXISTS staff USING parquet AS SELECT * FROM VALUES
  (1, 'analyst', '111122223333', 'north'),
  (2, 'engineer', '444455556666', 'south'),
  (3, 'operator', '777788889999', 'north')
  AS staff (id, role, card, region);

CREATE OR REPLACE VIEW thousand AS SELECT int(id) AS n, repeat('x', 1000) AS pad FROM range(1000);

-- Unlike a join, a range lets Spark stop a cancelled task at once.
CREATE OR REPLACE VIEW endless AS SELECT id AS n FROM range(0, 100000000000000, 1, 1);
