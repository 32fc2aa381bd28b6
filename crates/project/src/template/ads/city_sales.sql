CREATE TABLE ads.city_sales (
  city STRING,
  orders BIGINT,
  amount DECIMAL(20, 2)
);

INSERT OVERWRITE ads.city_sales
SELECT city, count(*), sum(amount)
FROM dwd.orders
GROUP BY city;
