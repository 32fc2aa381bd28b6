"""Writes this release's tables to tests/fixtures/VERSION: `pytest tests/make_fixtures.py`, once for each release.
`FIXTURE` names another folder.

The ledger keeps each input's full path, so input comes from a bucket, whose name is the same on every machine.
"""

import io
import os
import shutil
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from test_fixtures import FIXTURES, JOB, MASK_KEY, MESSAGES, daily_files, raw  # noqa: F401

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


def masked(run):
    columns = ["--schema", "id BIGINT, v BIGINT, phone STRING", "--key", "id", "--sequence", "v", "--layer", "dwd"]
    run("create", "masked", *columns, "--set", "lakegate.mask=phone=hash")
    records = '{"id":1,"v":5,"phone":"138"}\n{"id":2,"v":5}\n{"id":3,"v":5,"phone":"138","os":"ios"}\n{"phone":"13\n'
    run("load", "masked", "-", "--format", "jsonl", *QUARANTINE, stdin=records)
    run("sql", "-e", "DELETE FROM masked WHERE id = 2")
    run("sql", "--until-end", "-e", f"CREATE TABLE copied (id BIGINT, phone STRING); {JOB}")
    run("consumers", "masked", "--add", "mailing", "--reads", "phone")


def binary_records(run, raw):  # noqa: F811
    schema = {"type": "record", "name": "A", "fields": [{"name": "id", "type": "long"}, {"name": "b", "type": "bytes"}]}
    fastavro.writer(avro := io.BytesIO(), schema, [{"id": 1, "b": b"\xff"}])
    raw.put("a.avro", avro.getvalue())
    run("create", "binary", "--schema", "id BIGINT", "--layer", "dwd")
    run("load", "binary", raw.url("a.avro"), *QUARANTINE)


def test_make(lake, raw, mock_kafka):  # noqa: F811
    def run(*args, by="lead", **options):
        lake.run(*args, "--by", by, **options)

    evolved(run, raw)
    reviewed(run, raw)
    lake.env["LAKEGATE_MASK_KEY"] = MASK_KEY
    masked(run)
    binary_records(run, raw)
    mock_kafka.topic = mock_kafka.create_topic("events")
    mock_kafka.send(*MESSAGES)
    run(*mock_kafka.stream("--until-end", table="streamed", latency="1m"))

    folder = FIXTURES / os.environ.get("FIXTURE", lake.run("--version").stdout.split()[-1])
    for table in ("evolved", "reviewed", "streamed", "masked", "copied", "binary"):
        for file in filter(Path.is_file, lake.path(table).rglob("*")):
            assert str(lake.folder).encode() not in file.read_bytes(), file
        shutil.copytree(lake.path(table), folder / table)
