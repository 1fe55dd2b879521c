-- Rows of each type's least value, its greatest, awkward ones, and NULL.
CREATE TABLE kinds (
  id INT PRIMARY KEY,
  flag BOOLEAN, tiny TINYINT, small SMALLINT, medium MEDIUMINT, whole INT, big BIGINT,
  natural_big BIGINT UNSIGNED, padded INT(6) ZEROFILL, bits BIT(11),
  exact DECIMAL(65, 30), single FLOAT, wide DOUBLE,
  day DATE, moment DATETIME(6), stamp TIMESTAMP(3) NULL, span TIME(6), yr YEAR,
  fixed CHAR(4), words VARCHAR(300) COMMENT 'it''s a comment', western VARCHAR(20) CHARSET latin1,
  prose TEXT, octets BINARY(3), raw VARBINARY(20), lump BLOB,
  choice ENUM('a', 'b c'), choices SET('x', 'y'), doc JSON,
  KEY by_day (day, tiny)
);
INSERT INTO kinds VALUES
  (1, FALSE, -128, -32768, -8388608, -2147483648, -9223372036854775808, 0, 0, b'0',
   -99999999999999999999999999999999999.999999999999999999999999999999, -3.4e38,
   -1.7976931348623157e308,
   '1000-01-01', '1000-01-01 00:00:00', '1971-01-01 00:00:00', '-838:59:59', 1901,
   '', '', '', '', '', '', '', 'a', '', '[]'),
  (2, TRUE, 127, 32767, 8388607, 2147483647, 9223372036854775807, 18446744073709551615, 4294967295,
   b'11111111111', 99999999999999999999999999999999999.999999999999999999999999999999, 3.4e38,
   1.7976931348623157e308,
   '9999-12-31', '9999-12-31 23:59:59.999999', '2037-12-31 23:59:59.999', '838:59:59', 2155,
   '🌊🌊🌊🌊', REPEAT('湖', 300), 'café ÿ', REPEAT('long ', 13000), x'ffffff', x'fbfcfdfeff00',
   REPEAT(x'00ff', 200), 'b c', 'x,y', '{"a": [1, null, "é"]}'),
  (3, 2, -1, 251, 65536, 16777216, 9007199254740993, 9223372036854775808, 42, b'101',
   0.000000000000000000000000000001, 1.2345678, 5e-324,
   '2024-02-29', '2024-02-29 01:02:03.000004', '2024-02-29 01:02:03.100', '-00:00:00.000001', 2000,
   'a b', 'it''s "quoted" \\ ; -- /* ? */', 'NULL', 'line\nbreak\ttab\0nul', x'00', x'275c',
   x'fe', 'a', 'y', '"text"');
INSERT INTO kinds (id) VALUES (4);

CREATE TABLE staff (id INT PRIMARY KEY, role VARCHAR(20), card VARCHAR(20), region VARCHAR(20));
INSERT INTO staff VALUES
  (1, 'analyst', '111122223333', 'north'),
  (2, 'engineer', '444455556666', 'south'),
  (3, 'operator', '777788889999', 'north');

CREATE TABLE notice (
  id INT PRIMARY KEY AUTO_INCREMENT, author INT, body VARCHAR(40) NOT NULL DEFAULT 'empty',
  UNIQUE KEY one_each (body), CONSTRAINT written_by FOREIGN KEY (author) REFERENCES staff (id)
);
INSERT INTO notice VALUES (1, 1, 'open'), (2, 2, 'closed');

-- Joined with itself, it gives results of any size.
CREATE TABLE thousand (n INT PRIMARY KEY, pad VARCHAR(1000));
INSERT INTO thousand
  WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 999)
  SELECT n, REPEAT('x', 1000) FROM counter;

CREATE DATABASE annex;
CREATE TABLE annex.notice (body VARCHAR(40));
INSERT INTO annex.notice VALUES ('annexed');
