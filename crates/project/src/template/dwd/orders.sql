-- One cleaned row for each order.
CREATE TABLE dwd.orders (
  id BIGINT NOT NULL,
  city STRING,
  amount DECIMAL(10, 2),
  PRIMARY KEY (id)
);

INSERT INTO dwd.orders
SELECT id, upper(city), amount
FROM STREAM ods.orders
WHERE id IS NOT NULL;
