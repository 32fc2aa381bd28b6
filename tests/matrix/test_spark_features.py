"""Tables that Spark made, with the features that only it writes. lakegate changes them, and Spark reads them again."""

import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, field, metadata, protocol
from engines import SparkEngine, by_id
from spark import delta

FEATURES = {
    "deletion vectors": "'delta.enableDeletionVectors' = true",
    "column mapping": "'delta.columnMapping.mode' = 'id'",
    "change feed": "'delta.enableChangeDataFeed' = true",
    "row tracking": "'delta.enableRowTracking' = true, 'delta.enableDeletionVectors' = true",
    "in-commit timestamps": "'delta.enableInCommitTimestamps' = true",
    "V2 checkpoints": "'delta.checkpointPolicy' = 'v2'",
    "type widening": "'delta.enableTypeWidening' = true",
}


@pytest.mark.parametrize("feature", FEATURES)
def test_lakegate_and_spark_take_turns(spark, lake, feature):
    path, properties = lake.path("t"), f"{FEATURES[feature]}, 'delta.checkpointInterval' = 1"
    rows = "SELECT /*+ COALESCE(1) */ id, smallint(id) AS n FROM range(4)"
    spark.sql(f"CREATE TABLE {delta(path)} USING delta TBLPROPERTIES ({properties}) AS {rows}")
    spark.sql(f"DELETE FROM {delta(path)} WHERE id = 1")
    lake.load("t", [{"id": 4, "n": 4, "city": "杭州"}], "--merge-schema")
    lake.run("alter", "t", "--type", "n INT")
    lake.run("optimize", "t")
    spark.sql(f"UPDATE {delta(path)} SET n = {2**30} WHERE id = 2")
    lake.load("t", [{"id": 0, "n": -1}], "--replace-where", "id = 0")
    lake.run("verify", "t")
    expected = [(0, -1, None), (2, 2**30, None), (3, 3, None), (4, 4, "杭州")]
    SparkEngine(spark).assert_reads(path, [{"id": id, "n": n, "city": city} for id, n, city in expected])


def test_a_restore_past_a_dropped_feature_brings_the_feature_back(spark_4, lake):
    table = delta(lake.path("t"))
    spark_4.sql(
        f"CREATE TABLE {table} USING delta TBLPROPERTIES ({FEATURES['deletion vectors']}) AS "
        "SELECT /*+ COALESCE(1) */ id FROM range(4)",
        f"DELETE FROM {table} WHERE id = 1",
        f"ALTER TABLE {table} DROP FEATURE deletionVectors",
        f"INSERT INTO {table} VALUES (9)",
    )
    assert "deletionVectors" not in (lake.delta("t").protocol().reader_features or [])
    lake.run("restore", "t", "--to", 1)
    assert "deletionVectors" in lake.delta("t").protocol().reader_features
    assert sorted(row["id"] for row in lake.query("t")) == [0, 2, 3]
    SparkEngine(spark_4).assert_reads(lake.path("t"), [{"id": 0}, {"id": 2}, {"id": 3}])


def test_a_void_column_survives_lakegate(spark, lake):
    table = delta(lake.path("t"))
    spark.sql(f"CREATE TABLE {table} USING delta AS SELECT 1L AS id, NULL AS gap")
    lake.load("t", [{"id": 2, "gap": None, "new": 1}], "--merge-schema")
    lake.run("policy", "t", "--set", "delta.columnMapping.mode=name")
    lake.run("optimize", "t")
    assert spark.sql(f"SELECT id, new FROM {table} ORDER BY id") == [{"id": 1, "new": None}, {"id": 2, "new": 1}]
    lake.load("t", [{"id": 3, "gap": "x"}], "--merge-schema")
    assert [row["gap"] for row in spark.sql(f"SELECT gap FROM {table} ORDER BY id")] == [None, None, "x"]


def test_a_timestamp_partition_is_right_in_a_session_outside_utc(spark, lake):
    flags = ["--partition-by", "at", "--set", "lakegate.timeZone=Asia/Shanghai"]
    lake.load("t", [{"id": 1, "at": "2026-01-05T10:00:00.5+08:00"}], *flags)
    try:
        rows = spark.sql("SET TIME ZONE 'Asia/Shanghai'", f"SELECT string(at) AS at FROM {delta(lake.path('t'))}")
    finally:
        spark.sql("SET TIME ZONE 'UTC'")
    assert rows == [{"at": "2026-01-05 10:00:00.5"}]


def test_repair_fixes_the_strings_that_spark_misreads(spark, lake):
    rows = [{"id": number, "mail": f"user{number}@x.test" if number % 97 else None} for number in range(6000)]
    log, engine = Log(lake.path("t")), SparkEngine(spark)
    # Named and encoded as the first release did it.
    file = log.folder / f"part-{uuid.uuid4()}.zstd.parquet"
    encoding = {"use_dictionary": False, "column_encoding": {"mail": "DELTA_LENGTH_BYTE_ARRAY"}}
    pq.write_table(pa.Table.from_pylist(rows), file, **encoding)
    added = log.add(pa.Table.from_pylist(rows), path=file.name, size=file.stat().st_size)
    log.commit(protocol(), metadata([field("id", "long"), field("mail", "string")]), added)
    assert by_id(engine.rows(log.folder)) != rows
    lake.run("repair", "t")
    engine.assert_reads(log.folder, rows)
