"""`lakegate.sql`."""

import signal
import subprocess
import sys

import lakegate
import pyarrow as pa
import pytest
from test_python_errors import fails


@pytest.fixture
def sql(lake):
    lakegate.write(lake.path("ods/t"), [{"id": 1, "name": "张三"}])
    return lambda text, **options: lakegate.sql(text, warehouse=lake.folder, **options)


def test_the_result_is_the_last_statements(sql):
    assert sql("SELECT 7 AS a; USE ods; SELECT id + 1 AS n, name FROM t").to_pylist() == [{"n": 2, "name": "张三"}]
    assert sql("SELECT 7 AS a; SET mergeSchema = true").shape == (0, 0)
    assert sql("SHOW TABLES")["tableName"].to_pylist() == ["t"]


def test_no_rows_still_have_their_types(sql):
    query = "SELECT id, name, array(id) AS ids, TIMESTAMP '2026-01-01 00:00:00Z' AS at FROM ods.t"
    empty = sql(f"{query} WHERE id > 1")
    assert (len(empty), empty.schema, empty["id"].type) == (0, sql(query).schema, pa.int64())


def test_a_write_gives_one_row_of_counts(lake, sql):
    (counts,) = sql("INSERT INTO ods.t VALUES (2, 'a'), ('x', 'b')", on_violation="quarantine", by="ann").to_pylist()
    assert counts.items() >= {"outcome": "committed", "version": 1, "read": 2, "written": 1, "quarantined": 1}.items()
    assert lakegate.Table(lake.path("ods/t")).history()[0].by == "ann"
    assert sql("ALTER TABLE ods.t ADD COLUMN n INT")["version"].to_pylist() == [2]


def test_a_refusal_stops_the_script(sql):
    with fails("schema_violation") as caught:
        sql("INSERT INTO ods.t VALUES (2, 'a'); INSERT INTO ods.t VALUES ('x', 'b'); INSERT INTO ods.t VALUES (3, 'c')")
    assert caught.value.report.violations[0].path == "id"
    assert sql("SELECT max(id) AS id FROM ods.t")["id"].to_pylist() == [2]
    with fails("approval_required"):
        sql("CREATE TABLE d (id INT) TBLPROPERTIES ('lakegate.layer' = 'dwd'); ALTER TABLE d ADD COLUMN n INT")
    with fails("invalid_statement", lakegate.InvalidRequest):
        sql("SELECT FROM WHERE (")


def test_an_insert_from_kafka_ends_at_the_end_of_the_topic(lake, sql, mock_kafka):
    mock_kafka.send({"id": 2}, {"id": 3})
    source = (
        f"CREATE TABLE k (id BIGINT) WITH ('connector' = 'kafka', 'topic' = '{mock_kafka.topic}', 'format' = 'json',"
        f"'properties.bootstrap.servers' = '{mock_kafka.address}', 'scan.startup.mode' = 'earliest-offset')"
    )
    assert sql(f"{source}; INSERT INTO ods.t (id) SELECT id FROM k", until_end=True)["written"].to_pylist() == [2]


# The timer's thread prints only if the query has released the GIL.
ENDLESS = """
import signal, sys, threading, lakegate
signal.signal(signal.SIGINT, signal.default_int_handler)
lakegate.write("big", [{"id": n} for n in range(100_000)])
threading.Timer(0.5, print, ["running"], {"flush": True}).start()
lakegate.sql(sys.argv[1] + " SELECT max(a.id * b.id + c.id) AS id FROM big a, big b, big c")
"""


@pytest.mark.parametrize("insert", ["", "INSERT INTO big"])
def test_ctrl_c_stops_a_statement_that_gives_no_batch_for_long(lake, insert):
    command, pipes = [sys.executable, "-c", ENDLESS, insert], {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=lake.folder, text=True, **pipes) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert lakegate.Table(lake.path("big")).version() == 0
