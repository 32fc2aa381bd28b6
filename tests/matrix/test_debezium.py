"""A real database, through Debezium and Apache Kafka, ends equal to its table."""

import contextlib
import random
from datetime import date, datetime
from decimal import Decimal
from unittest.mock import ANY

import pytest
from databases import Debezium, MySql, Postgres
from engines import DeltaRs, SparkEngine
from services import Kafka, eventually

COLUMNS = {
    "id": int,
    "price": Decimal,
    "day": date.fromisoformat,
    "placed": datetime.fromisoformat,
    "body": str,
    "coupon": str,
}
DIALECTS = {Postgres: ("TIMESTAMP", "TEXT", "json_build_object"), MySql: ("DATETIME(6)", "CHAR", "JSON_OBJECT")}


class Shop:
    def __init__(self, database):
        self.database, self.random, self.ids, self.last_id = database, random.Random(7), [], 0
        self.wall_clock, self.text, self.json_object = DIALECTS[type(database)]
        self.columns = ["price", "day", "placed", "body"]
        columns = f"id INT PRIMARY KEY, price DECIMAL(10,2), day DATE, placed {self.wall_clock}, body TEXT"
        database.sql(f"CREATE TABLE orders ({columns})")

    def value(self, column):
        number = self.random.randrange(10_000)
        return {
            "price": f"{number - 5000}.{number % 100:02}",
            "day": f"'19{number % 100:02}-02-28'",
            "placed": f"'2026-01-05 08:00:00.{number:06}'",
            # PostgreSQL stores this out of line, and leaves it out of an update that does not change it.
            "body": f"'西湖 {self.random.randbytes(6000 if number % 3 == 0 else 4).hex()}'",
            "coupon": f"'c{number}'" if number % 2 else "NULL",
        }[column]

    def statement(self):
        kind, self.last_id = self.random.random(), self.last_id + 1
        if kind < 0.35 or len(self.ids) < 10:
            self.ids.append(self.last_id)
            values = ", ".join(map(self.value, self.columns))
            return f"INSERT INTO orders (id, {', '.join(self.columns)}) VALUES ({self.last_id}, {values})"
        chosen, column = self.random.choice(self.ids), self.random.choice(self.columns)
        if kind < 0.8:
            return f"UPDATE orders SET {column} = {self.value(column)} WHERE id = {chosen}"
        self.ids.remove(chosen)
        if kind < 0.9:
            return f"DELETE FROM orders WHERE id = {chosen}"
        self.ids.append(self.last_id)
        return f"UPDATE orders SET id = {self.last_id}, body = {self.value('body')} WHERE id = {chosen}"

    def trade(self, statements=150):
        self.database.sql("".join(f"{self.statement()};\n" for _ in range(statements)))

    def rows(self):
        pairs = ", ".join(f"'{name}', CAST({name} AS {self.text})" for name in ["id", *self.columns])
        found = self.database.objects(f"SELECT {self.json_object}({pairs}) FROM orders")
        return [{name: text and COLUMNS[name](text) for name, text in row.items()} for row in found]


@pytest.mark.parametrize("kind", [Postgres, MySql])
def test_the_table_ends_equal_to_the_database(lake, apache_kafka, background, spark_4, s3_port, kind):
    def has_caught_up():
        found = lake.query("t", "SELECT id FROM t") if lake.path("t/_delta_log").exists() else []
        return sorted(row["id"] for row in found) == sorted(shop.ids)

    with kind() as database, contextlib.closing(Kafka(apache_kafka.address)) as kafka:
        shop = Shop(database)
        shop.trade()
        arguments = kafka.stream("--format", "debezium-json", "--layer", "dwd")
        with Debezium(database, kafka) as debezium:
            stream = background(*arguments)
            eventually(has_caught_up, 180)
            # With no stored offset, a restart takes a new snapshot and never tells of the deletes before it.
            eventually(debezium.offsets.exists)
            shop.trade()
            database.sql("ALTER TABLE orders ADD COLUMN coupon VARCHAR(20)")
            shop.columns.append("coupon")
            shop.trade()
            eventually(lambda: lake.lines("proposals", "t"))
            shop.trade()
            stream.kill()
            debezium.kill()
            shop.trade()
            debezium.start()
            stream = background(*arguments)
            shop.trade()
            database.sql("INSERT INTO orders (id) VALUES (0)")
            eventually(lambda: lake.query("t", "SELECT id FROM t WHERE id = 0"), 180)
        stream.stop()
        lake.run(*arguments, "--until-end")
        assert lake.json("status", "t")["quarantined"] > 50
        lake.run("approve", "t", 1)
        expected = shop.rows()
    assert lake.json("verify", "t")["quarantined"] == 0
    for engine in [DeltaRs(s3_port), SparkEngine(spark_4)]:
        engine.assert_reads(lake.path("t"), [row | {"_change_order": ANY} for row in expected])
