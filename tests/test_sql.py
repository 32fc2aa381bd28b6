"""SQL beside the real thing: a Kafka broker, S3, and delta-rs reading and writing the same tables."""

import signal
import subprocess

import pyarrow as pa
import pytest
from deltalake import WriterProperties, write_deltalake
from deltalake.exceptions import DeltaError
from services import eventually


def sql(lake, script, *flags, status=0):
    return lake.run("sql", "-e", script, *flags, status=status)


def pipeline(kafka, target="t", options=""):
    return f"""
        CREATE TABLE k (id BIGINT, amount DECIMAL(8, 2), geo ROW<city STRING>) WITH (
          'connector' = 'kafka', 'topic' = '{kafka.topic}', 'format' = 'json',
          'properties.bootstrap.servers' = '{kafka.address}' {options});
        CREATE TABLE out (id BIGINT, cents BIGINT, city STRING, seen TIMESTAMP(3))
          WITH ('connector' = 'delta', 'table-path' = '{target}');
        INSERT INTO out SELECT id, amount * 100, geo.city, CURRENT_TIMESTAMP FROM k WHERE id > 0;"""


def rows(lake):
    return [tuple(row.values()) for row in lake.query("t", "SELECT id, cents, city FROM t ORDER BY id")]


def test_a_stream_quarantines_bad_records_and_replays_them_through_its_query(lake, kafka):
    good, bad = {"id": 1, "amount": 1.25, "geo": {"city": "北京", "zip": 1}}, {"id": 2, "amount": "much"}
    kafka.send(good, bad, {"id": 0}, b"oops", None, partition=1)
    done = sql(lake, pipeline(kafka), "--until-end")
    assert "drift: the input has geo.zip" in done.stderr
    sql(lake, pipeline(kafka), "--until-end")
    assert rows(lake) == [(1, 125, "北京")]
    quarantined = lake.lines("quarantine", "list", "t")
    assert [(it["partition"], it["offset"], it["path"]) for it in quarantined] == [(1, 1, "amount"), (1, 3, None)]

    fixed = lake.write("fixed.jsonl", [{"id": quarantined[0]["id"], "record": '{"id": 2, "amount": 3}'}])
    lake.run("quarantine", "replay", "t", "--from", fixed)
    assert rows(lake) == [(1, 125, "北京"), (2, 300, None)]


def test_a_running_stream_obeys_a_constraint_added_elsewhere_and_drains(lake, kafka, background):
    kafka.send({"id": 1, "amount": 1})
    stream = background("sql", "-e", "SET 'execution.checkpointing.interval' = '200 ms';" + pipeline(kafka))
    eventually(lambda: list(lake.path("t").glob("*.parquet")) and rows(lake))
    sql(lake, "ALTER TABLE t ADD CONSTRAINT paid CHECK (cents > 0)")
    kafka.send({"id": 2, "amount": -1}, {"id": 3, "amount": 2}, partition=0)
    eventually(lambda: len(rows(lake)) == 2)
    stream.terminate()
    assert stream.wait(60) == 0
    assert [it["record"] for it in lake.lines("quarantine", "list", "t")] == ['{"id": 2, "amount": -1}']
    assert lake.query("t", "SELECT count(DISTINCT seen) AS n FROM t") == [{"n": 2}]


def test_a_signal_ends_the_statements_that_follow_a_stream(lake, kafka):
    kafka.send({"id": 1, "amount": 1})
    # The query prints more than a pipe holds, so it cannot finish while nobody reads.
    script = f"{pipeline(kafka)} SELECT repeat('x', 4000000) AS flood"
    command = [lake.binary, "sql", "-e", script, "--until-end", "--json"]
    with subprocess.Popen(command, cwd=lake.folder, env=lake.env, stdout=subprocess.PIPE) as process:
        while b"xxxx" not in (printed := process.stdout.read1()):
            assert printed
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM


def test_a_password_reaches_neither_the_log_nor_the_table(lake, kafka):
    kafka.send({"id": 1}, b"broken")
    jaas = ", 'properties.sasl.jaas.config' = 'PlainLoginModule required username=\"u\" password=\"hush-hush\";'"
    done = sql(lake, pipeline(kafka, options=jaas), "--until-end")
    script = pipeline(kafka, options=", 'properties.ssl.truststore.password' = 'hush-hush'")
    failed = lake.fails("invalid_kafka_settings", "sql", "-e", script, status=2).names("ssl.truststore.password")
    assert "hush" not in f"{done.stdout}{done.stderr}{failed}{failed.stderr}"
    assert not any(b"hush" in path.read_bytes() for path in lake.path("t").rglob("*") if path.is_file())


def test_a_warehouse_on_s3(lake, s3):
    script = """CREATE TABLE ods.Orders (day INT, n INT); INSERT INTO ODS.orders VALUES (1, 1), (2, 2);
                INSERT INTO ods.orders REPLACE WHERE day = 2 SELECT 2, sum(n) FROM ods.orders; SHOW TABLES"""
    listed = lake.lines("sql", "-e", script, "--warehouse", s3.url("lake"))[-1]
    assert (listed["namespace"], listed["tableName"]) == ("ods", "Orders")
    assert s3.query("lake/ods/Orders", "SELECT n FROM t ORDER BY n") == [{"n": 1}, {"n": 3}]


def test_delta_rs_enforces_the_expressions_that_sql_stores(lake):
    sql(lake, "CREATE TABLE t (n BIGINT, twice BIGINT GENERATED ALWAYS AS (n * 2), CONSTRAINT c CHECK (n > 0))")
    for broken in ({"n": [-1], "twice": [-2]}, {"n": [1], "twice": [5]}):
        with pytest.raises(DeltaError):
            write_deltalake(lake.path("t"), pa.table(broken), mode="append")
    write_deltalake(lake.path("t"), pa.table({"n": [1], "twice": [2]}), mode="append")
    sql(lake, "INSERT INTO t VALUES (2)")
    assert lake.query("t", "SELECT twice FROM t ORDER BY n") == [{"twice": 2}, {"twice": 4}]


def test_a_file_that_threads_share_gives_each_row_once(lake):
    count = 600_000
    ids = pa.array(range(count))
    scattered = pa.array([n * 2_654_435_761 % 2**40 for n in range(count)])
    groups = WriterProperties(max_row_group_size=50_000)
    write_deltalake(lake.path("t"), pa.table({"id": ids, "x": scattered}), writer_properties=groups)
    query = "SELECT count(id) AS n, sum(id) AS total, max(x) AS x FROM t WHERE id % 3 > 0"
    assert lake.lines("sql", "-e", query) == lake.query("t", query)


def test_a_cast_in_a_constraint_of_delta_rs_is_enforced(lake):
    write_deltalake(lake.path("t"), pa.table({"id": [1]}))
    lake.delta("t").alter.add_constraint({"small": "CAST(id AS INT) < 10"})
    report = lake.load("t", [{"id": 2}, {"id": 20}], "--on-violation", "quarantine")
    assert [violation["kind"] for violation in report["violations"]] == ["constraint"]
    assert sorted(row["id"] for row in lake.query("t")) == [1, 2]


def test_a_query_counts_the_rescued_values_that_it_could_not_see(lake):
    columns = "day INT, id INT, n INT, geo STRUCT<x: INT>"
    lake.run("create", "t", "--schema", columns, "--partition-by", "day", "--set", "lakegate.validation=lenient")
    lake.load("t", [{"day": 1, "id": at, "n": "many", "geo": {"x": 1, "new": 2}} for at in range(70)])
    lake.load("t", [{"day": 2, "id": 1, "n": 5, "geo": {"x": "east"}}, {"day": 3, "id": 2, "n": "few"}])
    assert "could not see 71 values of n;" in sql(lake, "SELECT sum(n) FROM t").stderr
    assert "71 values of n" in sql(lake, "SELECT id FROM t WHERE n > 100").stderr
    assert "1 value of n, 1 value of geo" in sql(lake, "SELECT n, geo.x FROM t WHERE day > 1").stderr
    assert "71 values of n" in sql(lake, "CREATE TABLE u AS SELECT n FROM t").stderr
    assert sql(lake, "SELECT count(*), max(id) FROM t; SELECT n FROM t WHERE day = 2").stderr == ""


def test_text_in_values_is_not_base64(lake):
    sql(lake, "CREATE TABLE t (b BINARY); INSERT INTO t VALUES ('aGk='), ('西')")
    sql(lake, "INSERT INTO t VALUES (X'FF'), (NULL); INSERT INTO t SELECT lower('ABCD')")
    rows = lake.query("t", "SELECT * FROM t ORDER BY b")
    assert [row["b"] for row in rows] == [b"aGk=", b"abcd", "西".encode(), b"\xff", None]


def test_bytes_in_values_do_not_become_base64(lake):
    sql(lake, "CREATE TABLE t (s STRING, r STRUCT<s: STRING>); INSERT INTO t VALUES (X'6869', ROW(X'6869'))")
    assert lake.query("t") == [{"s": "hi", "r": {"s": "hi"}}]
