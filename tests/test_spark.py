"""The data source on a real Spark, whose executors are separate processes. One session serves every test."""

import os
import re
import shutil
import sys
import uuid
from pathlib import Path

import lakegate
import pytest
from pyspark import TaskContext
from pyspark.sql import SparkSession

PAGE = Path(__file__).resolve().parent.parent / "docs" / "spark.md"
EVERY_TYPE = [
    "id",
    "id % 2 = 0 AS flag",
    "CAST(id % 100 AS TINYINT) AS tiny",
    "CAST(id AS SMALLINT) AS small",
    "CAST(id * 7 AS INT) AS whole",
    "IF(id % 2 = 0, -9223372036854775807L + id, 9223372036854775807L - id) AS extreme",
    "CAST(id / 3 AS FLOAT) AS single",
    "id / 7 AS ratio",
    "CAST(id / 4 AS DECIMAL(9, 2)) AS cents",
    "CAST(id / 4 AS DECIMAL(18, 2)) AS money",
    "CAST(id / 4 AS DECIMAL(38, 6)) AS huge",
    "IF(id % 5 = 0, NULL, concat('名', id)) AS text",
    "concat('kind', id % 3) AS kind",
    "CAST(string(id) AS BINARY) AS raw",
    "date_add(DATE'1500-01-01', int(id) * 100) AS day",
    "timestamp_micros(id * 1000000007) AS at",
    "CAST(timestamp_micros(id * 1000000007) AS TIMESTAMP_NTZ) AS local",
    "IF(id % 3 = 0, NULL, named_struct('n', id, 'tags', array(string(id), NULL))) AS nested",
    "map(string(id), named_struct('n', id)) AS pairs",
]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        # The session takes relative paths from here.
        patch.chdir(tmp_path_factory.mktemp("spark"))
        settings = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "Asia/Shanghai",
            "spark.task.maxFailures": "2",
        }
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        lakegate.spark.register(session)
        yield session
        session.stop()


def save(frame, lake, mode="append", **options):
    frame.write.mode(mode).options(**options).format("lakegate").save(str(lake.path("t")))


def ids(lake):
    return sorted(row["id"] for row in lake.query("t"))


def stray_files(lake):
    """The data files that no version names, and what a job keeps while it runs."""
    versions = range(lake.delta("t").version() + 1)
    named = {Path(uri).name for version in versions for uri in lake.delta("t", version).file_uris()}
    return [path for path in lake.path("t").rglob("part-*") if path.name not in named] + [
        *lake.path("t").glob("_lakegate/jobs/*")
    ]


def test_the_examples_of_the_manual(spark):
    blocks = re.findall(r"^```python\n(.*?)^```$", PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    exec("\n".join(blocks), {"spark": spark})
    assert lakegate.Table("lake/orders").verify().problems == []


def test_a_job_upserts_and_deletes_by_key(lake, spark):
    save(spark.range(8, numPartitions=2).selectExpr("id % 4 AS id", "8 - id AS v"), lake, key="id", sequence="v")
    save(spark.range(2, 6, numPartitions=2).selectExpr("id", "9L AS v"), lake, deleteWhere="id = 3")
    assert sorted((row["id"], row["v"]) for row in lake.query("t")) == [(0, 8), (1, 7), (2, 9), (4, 9), (5, 9)]
    assert stray_files(lake) == []


def test_every_type_comes_back_and_sparks_own_reader_reads_the_files(lake, spark):
    frame = spark.range(3000, numPartitions=2).selectExpr(*EVERY_TYPE)
    save(frame, lake, hint="local TIMESTAMP_NTZ")
    assert spark.conf.get("spark.sql.parquet.enableVectorizedReader") == "true"
    as_text = "to_json(struct(*, unix_micros(at), unix_micros(CAST(local AS TIMESTAMP))))"
    expected = sorted(frame.selectExpr(as_text).collect())
    for read in (spark.read.format("lakegate").load(str(lake.path("t"))), spark.read.parquet(str(lake.path("t")))):
        assert read.dtypes == frame.dtypes
        assert sorted(read.selectExpr(as_text).collect()) == expected


def test_a_schema_that_needs_approval_is_refused_before_any_task_and_proposed(lake, spark):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT", layer="dwd")
    frame = spark.range(4).selectExpr("id", "CAST(raise_error('a task ran') AS INT) AS n")
    with pytest.raises(Exception, match=r'(?s)n: is not a column.*proposal 1.*option\("onViolation", "quarantine"\)'):
        save(frame, lake, mergeSchema=True)
    assert [change.path for change in table.proposals()[0].changes] == ["n"]
    with pytest.raises(Exception, match="did you mean mergeSchema"):
        save(frame, lake, mergeSchemas=True)


def test_quarantined_rows_are_counted_for_the_whole_job_and_replay(lake, spark):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT", layer="dwd")
    frame = spark.range(10, numPartitions=2).selectExpr("id", "IF(id IN (1, 2, 7), id, NULL) AS n")
    with pytest.raises(Exception, match="3 of 10 records"):
        save(frame, lake, onViolation="quarantine", maxBad=2)
    assert stray_files(lake) == [] and not list(lake.path("t").glob("_lakegate/held/*"))
    save(frame, lake, onViolation="quarantine", maxBad="30%")
    assert [(entry.source[-1], entry.line) for entry in table.quarantine()] == [("0", 2), ("0", 3), ("1", 3)]
    table.approve(table.proposals()[0].id)
    assert lake.query("t", "SELECT count(*) AS ids, sum(n) AS n FROM t") == [{"ids": 10, "n": 10}]


def test_a_retried_task_adds_no_duplicate_and_a_failed_job_leaves_nothing(lake, spark):
    def failing(attempts):
        def rows(batches):
            yield from batches
            if TaskContext.get().partitionId() == 2 and TaskContext.get().attemptNumber() < attempts:
                raise RuntimeError("lost executor")

        return spark.range(30, numPartitions=3).mapInArrow(rows, "id BIGINT")

    save(failing(1), lake)
    with pytest.raises(Exception, match="lost executor"):
        save(failing(9), lake, mode="overwrite")
    assert (ids(lake), lake.delta("t").version(), stray_files(lake)) == (list(range(30)), 0, [])


def test_a_stream_commits_each_batch_once_across_restarts(lake, spark):
    checkpoint = lake.path("checkpoint")

    def run(*new_ids):
        lake.write(f"in/{uuid.uuid4()}.json", [{"id": id} for id in new_ids])
        source = spark.readStream.schema("id BIGINT").json(str(lake.path("in")))
        writer = source.writeStream.format("lakegate").queryName("q").option("checkpointLocation", str(checkpoint))
        writer.trigger(availableNow=True).start(str(lake.path("t"))).awaitTermination()

    run(1, 2)
    # As after a crash between the table's commit and Spark's own.
    shutil.rmtree(checkpoint / "commits")
    os.mkdir(checkpoint / "commits")
    run(3)
    assert (ids(lake), lake.delta("t").version(), stray_files(lake)) == ([1, 2, 3], 1, [])
