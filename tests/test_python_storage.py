"""`storage_options`, with nothing about S3 in the environment."""

import json
import os
import pickle

import lakegate
import pandas as pd
import pyarrow as pa
import pytest
from lakegate.spark import LakegateSource
from test_spark_steps import SCHEMA, task

pytestmark = pytest.mark.usefixtures("no_aws_variables")


@pytest.fixture
def no_aws_variables(monkeypatch, lake):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    # Whatever ignores its options fails on loopback.
    unusable = {"ENDPOINT_URL": "ftp://127.0.0.1:1", "ACCESS_KEY_ID": "none", "SECRET_ACCESS_KEY": "none"}
    for name, value in (unusable | {"CONFIG_FILE": lake.path("a"), "SHARED_CREDENTIALS_FILE": lake.path("b")}).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))


def ids(s3):
    return sorted(row["id"] for row in s3.query("t"))


def test_every_call_opens_the_table_with_its_options(s3):
    url, options = s3.url("t"), {"storage_options": s3.settings}
    table = lakegate.Table.create(url, "id BIGINT", **options)
    s3.put("drop/a.jsonl", b'{"id": 1}')
    for data in (s3.url("drop/"), [{"id": 2}], pa.table({"id": [3]}), pd.DataFrame({"id": [4]})):
        assert lakegate.check(url, data, **options).outcome == "checked"
        assert lakegate.write(url, data, threads=2, **options).written == 1
    lakegate.write(table, [{"id": 5}])
    lakegate.sql("INSERT INTO t SELECT id + 5 FROM t WHERE id = 1", warehouse=f"s3://{s3.name}", **options)
    assert table.optimize().files_added == 1
    assert ids(s3) == sorted(lakegate.Table(url, **options).to_arrow()["id"].to_pylist()) == [1, 2, 3, 4, 5, 6]
    assert s3.settings["AWS_SECRET_ACCESS_KEY"] not in repr(table) + repr(vars(table)) + repr(table.history())
    with pytest.raises(lakegate.Error):
        lakegate.Table(url)


def test_inputs_have_options_of_their_own(lake, s3):
    s3.put("a.jsonl", b'{"id": 1}')
    with pytest.raises(lakegate.Error):
        lakegate.write(lake.path("t"), s3.url("a.jsonl"), storage_options=s3.settings, input_storage_options={})
    assert lakegate.write(lake.path("t"), s3.url("a.jsonl"), input_storage_options=s3.settings).written == 1


def test_spark_passes_them_to_its_executors(s3):
    source = LakegateSource({"path": s3.url("t"), "storageoptions": json.dumps(s3.settings)})
    job = pickle.loads(pickle.dumps(source.writer(SCHEMA, False)))
    job.commit([task(job, 1), task(job, 2)])
    reader = pickle.loads(pickle.dumps(source.reader(source.schema())))
    assert sum(len(batch) for part in reader.partitions() for batch in reader.read(part)) == 2
    assert ids(s3) == [1, 2]
