"""The Python package: options, errors, tables, and living in a Python process."""

import inspect
import json
import pickle
import re
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import duckdb
import lakegate
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from test_python_errors import fails


def arrow_stream(rows):
    return pa.Table.from_pylist(rows).to_reader(max_chunksize=1)


def duckdb_relation(rows):
    return duckdb.from_arrow(pa.Table.from_pylist(rows))


KINDS = [list, iter, pa.Table.from_pylist, arrow_stream, pl.DataFrame, pl.LazyFrame, pd.DataFrame, duckdb_relation]


def ids(lake):
    return sorted(row["id"] for row in lake.query("t"))


def files(lake):
    return sorted(path for path in lake.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_meets_the_policy(lake, kind):
    table, wider = lake.path("t"), [{"id": 2, "kg": 1.5}, {"id": 3, "kg": 2.5}]
    assert lakegate.write(table, kind([{"id": 1, "name": "张三"}])).written == 1
    with fails("schema_violation") as refusal:
        lakegate.write(table, kind(wider))
    assert [(it.kind, it.path) for it in refusal.value.report.violations] == [("unknown_field", "kg")]
    assert (refusal.value.report.read, refusal.value.report.written) == (2, 0)
    assert lakegate.check(table, kind(wider), merge_schema=True).outcome == "checked"
    assert ids(lake) == [1]
    report = lakegate.write(table, kind(wider), merge_schema=True)
    assert [(change.kind, change.path, change["type"]) for change in report.changes] == [("add", "kg", "double")]
    assert lake.query("t", "SELECT sum(kg) AS kg, count(name) AS named FROM t") == [{"kg": 4.0, "named": 1}]


@pytest.mark.parametrize("kind", [list, pa.Table.from_pylist])
def test_options_are_the_flags_of_load(lake, kind):
    table, rows = lake.path("t"), [{"id": 1, "day": "a"}, {"id": 2, "day": "b"}]
    creation = {"schema": "id BIGINT NOT NULL, day STRING", "partition_by": ["day"], "set": {"owner": "a=b"}}
    lakegate.write(table, kind(rows), id="first", by="--me", lineage=True, **creation)
    assert lake.delta("t").metadata().partition_columns == ["day"]
    assert lake.delta("t").metadata().configuration["owner"] == "a=b"
    assert not lakegate.Table(table).schema().field("id").nullable
    assert lakegate.Table(table).history()[0].by == "--me"
    assert lakegate.write(table, kind(rows), id="first").outcome == "skipped"
    lakegate.write(table, kind([{"id": 3, "day": "b"}]), replace_where="day = 'b'")
    assert ids(lake) == [1, 3]
    lakegate.write(table, kind(rows), id="first", again=True)
    assert ids(lake) == [1, 1, 2, 3]


def test_write_has_an_option_for_every_flag(lake):
    flags = set(re.findall(r"^ +--([a-z-]+)", lake.run("load", "--help").stdout, re.MULTILINE)) - {"json"}
    assert {flag.replace("-", "_") for flag in flags} == set(lakegate.WriteOptions.__annotations__)


def test_files_load_once(lake):
    source = lake.path(lake.write("in.csv", "id;day\n1;03/02/2026\n"))
    lakegate.Table.create(lake.path("t"), "id BIGINT, day DATE")
    with fails("schema_violation") as refusal:
        lakegate.write(lake.path("t"), source)
    assert 'date_order="dmy"' in str(refusal.value)
    assert lakegate.write(lake.path("t"), source, date_order="dmy").written == 1
    assert lakegate.write(lake.path("t"), [str(source)]).outcome == "skipped"


@pytest.mark.parametrize(
    ("data", "options", "error", "code"),
    [
        ([{"id": 1}], {"mergeSchema": True}, TypeError, None),
        ([{"id": 1}], {"inputs": ["a.csv"]}, TypeError, None),
        ([{"id": 1}], {"merge_schema": "false"}, TypeError, None),
        ([{"id": 1}], {"storage_options": "key=secret"}, TypeError, None),
        ([{"id": 1}], {"delimiter": ";"}, ValueError, "invalid_option"),
        ({"id": [1]}, {}, TypeError, None),
        (7, {}, TypeError, None),
        (pl.Series([1]), {}, ValueError, "invalid_input"),
        ("missing.jsonl", {}, lakegate.InvalidRequest, "no_such_file"),
        ([], {}, lakegate.Refused, "empty_input"),
        (pa.table([[1], [2]], names=["id", "ID"]), {}, lakegate.Refused, "unreadable_input"),
    ],
)
def test_a_wrong_request_says_why_and_writes_nothing(lake, data, options, error, code):
    with pytest.raises(error) as caught:
        lakegate.write(lake.path("t"), data, **options)
    assert getattr(caught.value, "code", None) == code
    assert not lake.path("t/_delta_log").exists()


def test_a_refusal_crosses_processes_and_its_report_is_json(lake):
    lakegate.Table.create(lake.path("t"), "id BIGINT")
    with pytest.raises(lakegate.Refused) as refusal:
        lakegate.check(lake.path("t"), [{"id": 1}, {"id": 8.25}])
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert "id: expected long, found 8.25 (records, record 2)" in str(copy)
    assert json.loads(json.dumps(copy.report))["violations"][0]["kind"] == copy.report.violations[0].kind


def test_a_table_goes_through_review_and_back(lake):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT", layer="dwd")
    rows = [{"id": 1}, {"id": 2, "blob": b"\x00\xff"}, {"id": "x"}]
    report = lakegate.write(table, rows, on_violation="quarantine")
    assert (report.written, [entry.kind for entry in table.quarantine()]) == (1, ["unknown_field", "type_mismatch"])
    growth, retype = table.proposals()
    table.approve(growth.id, by="ann")
    table.reject(retype.id, reason="ids are numbers")
    assert table.to_arrow().sort_by("id").to_pylist() == [{"id": 1, "blob": None}, {"id": 2, "blob": b"\x00\xff"}]
    assert table.replay().written == 0
    with fails("invalid_option", ValueError):
        table.discard(id=[])
    assert table.discard(kind="type_mismatch").discarded == 1
    with fails("approval_required"):
        table.alter(add="n INT")
    assert (table.status().open_proposals, table.policy().evolution, table.verify().problems) == (1, "review", [])


def test_a_table_changes_by_hand_and_reads_its_past(lake):
    lakegate.write(lake.path("t"), [{"id": 1}])
    table = lakegate.Table(lake.path("t"))
    table.alter(add=["a INT", "b STRING"])
    with fails("rewrite_required"):
        table.alter(rename={"b": "c"})
    table.apply("id BIGINT, a BIGINT, b STRING")
    lakegate.write(table, [{"id": 2, "a": 5}])
    assert [change.path for change in table.diff(0).changes] == ["a", "b"]
    assert table.to_arrow(0).to_pylist() == [{"id": 1}]
    assert table.schema(timestamp=datetime.now(timezone.utc)).names == ["id", "a", "b"]
    with pytest.raises(lakegate.InvalidRequest):
        table.to_arrow(timestamp=datetime.now(timezone.utc) - timedelta(days=1))
    assert sorted(pl.DataFrame(table)["id"]) == [1, 2]
    assert table.to_arrow(columns="A").column("a").drop_null().to_pylist() == [5]
    with fails("would_lose_data"):
        table.rollback(0)
    table.rollback(0, yes=True)
    assert (table.ddl().strip(), ids(lake)) == ("id BIGINT", [1, 2])
    table.optimize()
    table.restore(0)
    table.vacuum(dry_run=True)
    assert ids(lake) == [1]
    assert lakegate.write(lake.path("copy"), table).written == 1
    assert table.policy(set={"lakegate.maxColumns": 5}).max_columns == 5
    with fails("no_such_table", lakegate.InvalidRequest):
        lakegate.Table(lake.path("none"))


@pytest.mark.parametrize("as_arrow", [False, True])
def test_what_the_input_raises_reaches_the_caller(lake, as_arrow):
    lakegate.write(lake.path("t"), [{"id": 0}])
    before, batch = files(lake), pa.record_batch({"id": range(1000)})

    def failing():
        yield batch if as_arrow else {"id": 1}
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        data = pa.RecordBatchReader.from_batches(batch.schema, failing()) if as_arrow else failing()
        lakegate.write(lake.path("t"), data)
    assert files(lake) == before


def test_a_stream_is_read_on_the_thread_that_owns_it(lake):
    cursor = sqlite3.connect(":memory:").execute("VALUES (1), (2), (3)")
    batches = (pa.record_batch({"id": list(row)}) for row in iter(cursor.fetchone, None))
    lakegate.write(lake.path("t"), pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches), threads=4)
    assert ids(lake) == [1, 2, 3]


def test_a_write_sends_alerts_and_a_check_does_not(lake, webhook, monkeypatch):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT")
    options = {"on_violation": "quarantine", "alert_url": webhook.url}
    lakegate.check(table, [{"id": "x"}], **options)
    assert webhook.alerts() == []
    lakegate.write(table, [{"id": "x"}], **options)
    monkeypatch.setenv("LAKEGATE_ALERT_URL", webhook.url)
    lakegate.sql("INSERT INTO t VALUES ('y')", lake.folder, on_violation="quarantine")
    assert len(webhook.alerts("quarantined")) == 2


def test_threads_write_at_once(lake):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: lakegate.write(lake.path("t"), pa.table({"id": [n]})), range(8)))
    assert ids(lake) == list(range(8))


def endless_write():
    import sys

    import lakegate
    import pyarrow as pa

    batch = pa.record_batch({"id": range(1 << 16)})
    lakegate.write(sys.argv[1], pa.Table.from_batches([batch] * 100_000))


def test_ctrl_c_stops_a_write_and_leaves_the_table_as_it_was(lake):
    lakegate.write(lake.path("t"), [{"id": 0}])
    before = files(lake)
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = f"{handler}\n{inspect.getsource(endless_write)}\nendless_write()"
    with subprocess.Popen([sys.executable, "-c", script, lake.path("t")], stderr=subprocess.PIPE, text=True) as child:
        try:
            while files(lake) == before and child.poll() is None:
                time.sleep(0.05)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert files(lake) == before


def test_the_package_has_the_command(lake):
    lake.load("t", [{"id": 1}])
    command = [sys.executable, "-m", "lakegate"]
    done = subprocess.run([*command, "sql", "-e", "SELECT id FROM t", "--json"], cwd=lake.folder, capture_output=True)
    assert json.loads(done.stdout) == {"id": 1}
    assert subprocess.run([*command, "read", lake.path("none")], capture_output=True).returncode == 2
