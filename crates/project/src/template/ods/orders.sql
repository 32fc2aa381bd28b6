-- As upstream sends them. New fields become columns by themselves.
CREATE TABLE ods.orders (
  id BIGINT,
  city STRING,
  amount DECIMAL(10, 2)
);
