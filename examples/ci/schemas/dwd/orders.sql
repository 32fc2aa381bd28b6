order_id BIGINT NOT NULL,
amount DECIMAL(10,2),
city STRING,
coupon STRING,
paid_at TIMESTAMP
