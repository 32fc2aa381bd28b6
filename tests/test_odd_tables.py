"""Tables that bend Delta's protocol as Spark and Databricks do: `void` columns, no first schema, empty checkpoints."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, column, field, metadata, protocol


def stored_fields(log):
    newest = [found for version in log.versions() for found in log.actions("metaData", version)][-1]
    return json.loads(newest["schemaString"])["fields"]


def types(fields):
    return {it["name"]: it["type"] if isinstance(it["type"], str) else types(it["type"]["fields"]) for it in fields}


@pytest.fixture
def with_void(lake):
    log = Log(lake.path("t"))
    nested = {"type": "struct", "fields": [field("gap", "void"), field("n", "long")]}
    fields = [field("id", "long"), field("nothing", "void"), field("s", nested)]
    rows = log.add({"id": [1], "s": [{"n": 10}]})
    log.commit(protocol(), metadata(fields, {"lakegate.layer": "ods", "delta.checkpointInterval": "2"}), rows)
    return log


def test_a_void_column_stays_in_the_schema_and_out_of_the_files(lake, with_void):
    lake.load("t", [{"id": 2, "nothing": None, "s": {"gap": None, "n": 20}, "new": "x"}])
    lake.run("optimize", "t")
    lake.run("verify", "t")
    rows = sorted(lake.lines("read", "t"), key=lambda row: row["id"])
    assert [(row["id"], row["s"], row["new"]) for row in rows] == [(1, {"n": 10}, None), (2, {"n": 20}, "x")]
    expected = {"id": "long", "nothing": "void", "s": {"gap": "void", "n": "long"}, "new": "string"}
    checkpointed = json.loads(with_void.checkpoint(2, "metaData")[0]["schemaString"])["fields"]
    for fields in (stored_fields(with_void), checkpointed):
        assert list(types(fields).items())[:4] == list(expected.items())
    assert not any("nothing" in pq.read_schema(file).names for file in lake.path("t").glob("*.parquet"))


def test_a_value_gives_a_void_column_its_type_if_the_policy_allows(lake, with_void):
    lake.run("policy", "t", "--layer", "dwd")
    lake.load("t", [{"id": 2, "nothing": 5}], "--on-violation", "quarantine")
    assert types(stored_fields(with_void))["nothing"] == "void"
    lake.run("approve", "t", 1)
    assert types(stored_fields(with_void))["nothing"] == "long"
    assert {row["id"]: row["nothing"] for row in lake.lines("read", "t")} == {1: None, 2: 5}


def test_a_void_column_that_a_file_contains_can_be_read_and_given_a_type(lake, with_void):
    with_void.commit(with_void.add({"id": [2], "nothing": pa.nulls(1)}))
    assert lake.json("verify", "t")["rows"] == 2
    lake.load("t", [{"id": 3, "nothing": "x"}])
    lake.run("optimize", "t")
    assert {row["id"]: row["nothing"] for row in lake.lines("read", "t")} == {1: None, 2: None, 3: "x"}


def test_column_mapping_numbers_void_columns_too(lake, with_void):
    lake.run("policy", "t", "--set", "delta.columnMapping.mode=name")
    lake.load("t", [{"id": 2, "new": 1}])
    fields = stored_fields(with_void)
    ids = [it["metadata"]["delta.columnMapping.id"] for it in fields + fields[2]["type"]["fields"]]
    assert sorted(ids) == list(range(1, len(ids) + 1))
    assert with_void.actions("metaData")[0]["configuration"]["delta.columnMapping.maxColumnId"] == str(len(ids))


@pytest.mark.parametrize("absent", [{}, {"schemaString": None}])
def test_the_first_metadata_may_have_no_schema(lake, absent):
    log, first = Log(lake.path("t")), metadata([])["metaData"]
    del first["schemaString"]
    log.commit(protocol(), {"metaData": first | absent})
    assert lake.lines("read", "t") == []
    log.commit(metadata([field("id", "long")]), log.add({"id": [1]}))
    lake.load("t", [{"id": 2}])
    assert sorted(row["id"] for row in lake.lines("read", "t")) == [1, 2]
    assert [entry["version"] for entry in lake.lines("history", "t")] == [2, 1, 0]
    assert lake.lines("read", "t", "--version", 0) == []
    lake.run("verify", "t")


def no_bytes(path):
    path.write_bytes(b"")


def no_rows(path):
    pq.write_table(pq.read_table(path).slice(0, 0), path)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def table_of(lake, versions, interval):
    for number in range(versions):
        lake.load("t", [{"id": number}], "--set", f"delta.checkpointInterval={interval}")
    return Log(lake.path("t"))


@pytest.mark.parametrize("spoil", [no_bytes, no_rows, cut_short])
def test_an_empty_checkpoint_is_skipped(lake, spoil):
    # So many commits after the checkpoint in use make a reader look for a later one.
    log = table_of(lake, 25, interval=12)
    for checkpoint in log.log.glob("*.checkpoint.parquet"):
        spoil(checkpoint)
    assert sorted(row["id"] for row in lake.lines("read", "t")) == list(range(25))
    assert len(lake.lines("read", "t", "--version", 12)) == 13
    lake.run("policy", "t", "--set", "delta.checkpointInterval=1")
    lake.run("vacuum", "t")
    lake.run("verify", "t")
    assert column(lake, "id") == list(range(25))


def test_an_empty_checkpoint_with_no_commits_behind_it_is_an_error(lake):
    log = table_of(lake, 4, interval=2)
    log.forget_commits_before(2)
    no_rows(log.log / f"{2:020}.checkpoint.parquet")
    lake.fails("damaged", "read", "t", status=2).names("checkpoint")


def test_the_log_is_not_cleaned_up_to_an_empty_checkpoint(lake):
    log = table_of(lake, 4, interval=2)
    no_bytes(log.log / f"{2:020}.checkpoint.parquet")
    for file in log.log.iterdir():
        os.utime(file, (0, 0))
    lake.load("t", [{"id": 4}])
    assert len(lake.lines("read", "t", "--version", 3)) == 4
