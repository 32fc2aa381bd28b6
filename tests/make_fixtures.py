"""Writes this release's tables to tests/fixtures/VERSION: `pytest tests/make_fixtures.py`, once for each release.

The ledger keeps each input's full path, so input comes from a bucket, whose name is the same on every machine.
"""

import io
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from test_fixtures import FIXTURES, MESSAGES, daily_files, raw  # noqa: F401

QUARANTINE = ["--on-violation", "quarantine"]


def evolved(run, raw):  # noqa: F811
    run("create", "evolved", "--schema", "id INT NOT NULL, city STRING", "--partition-by", "city", "--layer", "ods")
    run("policy", "evolved", "--set", "delta.checkpointInterval=4")
    run("load", "evolved", daily_files(raw))
    drift = '{"id":5000000000,"city":"a/b","geo":{"lat":1.5},"tags":["x"]}'
    run("load", "evolved", "-", "--format", "jsonl", "--id", "drift", stdin=drift)
    run("load", "evolved", "-", "--format", "jsonl", stdin='{"id":-1,"city":"上海","geo":{"lat":"north"}}')
    run("alter", "evolved", "--add", "note STRING", "--ticket", "T-1")


def reviewed(run, raw):  # noqa: F811
    def quarantine(name, content):
        raw.put(name, content)
        run("load", "reviewed", raw.url(name), *QUARANTINE)

    run("create", "reviewed", "--schema", "id BIGINT", "--layer", "dwd", "--set", "lakegate.maxRecordSize=1KiB")
    quarantine("approved.jsonl", b'{"id":1,"approved":true}\n')
    run("approve", "reviewed", 1, "--ticket", "T-2")
    quarantine("rejected.jsonl", b'{"id":2,"rejected":true}\n')
    run("reject", "reviewed", 2, "--reason", "not wanted")
    run("alter", "reviewed", "--add", "twice INT", by="author", status=1)
    run("alter", "reviewed", "--add", "twice BOOLEAN", by="author", status=1)
    run("approve", "reviewed", 4)
    run("approve", "reviewed", 3, status=1)
    quarantine("open.jsonl", b'{"id":3,"os":"ios"}\n{"id":4,"os":"' + b"x" * 6000 + b'"}')
    quarantine("open.csv", "id;day\n5;25.01.2026\n".encode("utf-16"))
    pq.write_table(pa.table({"id": [6], "score": pa.array([1.5], pa.float32())}), parquet := io.BytesIO())
    quarantine("open.parquet", parquet.getvalue())


def test_make(lake, raw, mock_kafka):  # noqa: F811
    def run(*args, by="lead", **options):
        lake.run(*args, "--by", by, **options)

    evolved(run, raw)
    reviewed(run, raw)
    mock_kafka.topic = mock_kafka.create_topic("events")
    mock_kafka.send(*MESSAGES)
    run(*mock_kafka.stream("--until-end", table="streamed", latency="1m"))

    folder = FIXTURES / lake.run("--version").stdout.split()[-1]
    for table in ("evolved", "reviewed", "streamed"):
        for file in filter(Path.is_file, lake.path(table).rglob("*")):
            assert str(lake.folder).encode() not in file.read_bytes(), file
        shutil.copytree(lake.path(table), folder / table)
