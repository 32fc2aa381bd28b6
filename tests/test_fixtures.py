"""Tables that earlier releases wrote with make_fixtures.py, which this one must read and go on with."""

import json
import re
import shutil
from pathlib import Path

import pytest
from services import Bucket

FIXTURES = Path(__file__).parent / "fixtures"
MESSAGES = [{"id": 0}, {"id": 1}, b"broken", {"id": 3}]
JOB = "INSERT INTO copied SELECT id, phone FROM STREAM masked"
MASK_KEY = "the key of the fixtures"


@pytest.fixture
def raw(s3):
    bucket = Bucket(s3.port, "raw")
    yield bucket
    for key in bucket.paths():
        bucket.client.delete_object(Bucket=bucket.name, Key=key)
    bucket.client.delete_bucket(Bucket=bucket.name)


def daily_files(bucket):
    """Enough of them for the ledger to need a segment."""
    for number in range(70):
        bucket.put(f"daily/{number}.jsonl", json.dumps({"id": number, "city": "Oslo"}) + "\n")
    return bucket.url("daily")


@pytest.fixture(autouse=True, params=sorted(FIXTURES.glob("[0-9]*")), ids=lambda folder: folder.name)
def release(lake, request):
    shutil.copytree(request.param, lake.folder, dirs_exist_ok=True)


def counts(lake, table):
    lake.run("repair", table)
    verified = lake.json("verify", table)
    return verified["rows"], verified["quarantined"]


def test_an_evolved_table_reads_as_it_was_written(lake):
    assert counts(lake, "evolved") == (72, 0)
    rows = {row.pop("id"): row for row in lake.lines("read", "evolved")}
    assert rows[5000000000] == {"city": "a/b", "geo": {"lat": 1.5}, "tags": ["x"], "_rescued_data": None, "note": None}
    assert (rows[-1]["city"], rows[-1]["_rescued_data"]) == ("上海", '{"geo.lat":"north"}')
    assert lake.lines("read", "evolved", "--version", 2, "--limit", 1)[0].keys() == {"id", "city"}


def test_loaded_files_and_ids_are_remembered(lake, raw):
    assert lake.load("evolved", [{"id": 0}], "--id", "drift")["outcome"] == "skipped"
    folder = daily_files(raw)
    raw.put("daily/7.jsonl", '{"id": 7, "city": "Oslo"}\n{"id": 70}\n')
    report = lake.json("load", "evolved", folder)
    assert (report["skipped_files"], report["written"]) == (69, 1)


def test_proposals_are_decided_and_quarantined_records_of_every_kind_are_written(lake):
    assert counts(lake, "reviewed") == (1, 5)
    states = [proposal["state"] for proposal in lake.lines("proposals", "reviewed")]
    assert states == ["approved", "rejected", "outdated", "approved", "open", "open", "open"]
    for number in (5, 6, 7):
        lake.run("approve", "reviewed", number)
    lake.run("policy", "reviewed", "--set", "lakegate.maxRecordSize=1MiB", "--by", "author", status=1)
    lake.run("approve", "reviewed", 8)
    lake.run("vacuum", "reviewed", "--retain", "0 hours", "--force")
    assert counts(lake, "reviewed") == (5, 1)
    rows = {row["id"]: row for row in lake.lines("read", "reviewed")}
    assert [rows[3]["os"], rows[4]["os"], rows[5]["day"], rows[6]["score"]] == ["ios", "x" * 6000, "2026-01-25", 1.5]
    assert [record["record"] for record in lake.lines("quarantine", "list", "reviewed")] == ['{"id":2,"rejected":true}']


def test_decisions_outlast_the_log(lake):
    for version in range(4):
        lake.path(f"evolved/_delta_log/{version:020}.json").unlink()
    history = {entry["version"]: entry for entry in lake.lines("history", "evolved")}
    assert (history[5]["by"], history[5]["ticket"]) == ("lead", "T-1")
    assert "geo" in [change["path"] for change in history[3]["changes"]]


def test_a_streams_positions_are_remembered(lake, mock_kafka):
    """This topic is not the one that was read, which only the stored positions can tell."""
    assert counts(lake, "streamed") == (3, 1)
    mock_kafka.topic = mock_kafka.create_topic("events")
    mock_kafka.send({"id": 4})
    stream = mock_kafka.stream("--until-end", table="streamed")
    assert re.search(r"events/3 [^;]*(offset|position) 1\b", lake.fails("stream_gap", *stream).stderr)
    lake.run(*stream, "--pipeline", "new")
    assert counts(lake, "streamed") == (4, 1)


def test_keys_masks_jobs_and_binary_records_go_on(lake):
    if not lake.path("masked").exists():
        pytest.skip("this release had none")
    lake.env["LAKEGATE_MASK_KEY"] = MASK_KEY
    lake.run("approve", "masked", 1)
    lake.load("masked", [{"id": 2, "v": 4}, {"id": 4, "v": 1, "phone": "138"}])
    lake.run("sql", "--until-end", "-e", JOB)
    rows = lake.lines("read", "copied")
    assert (sorted(row["id"] for row in rows), len({row["phone"] for row in rows})) == ([1, 3, 4], 1)
    assert [it["record"] for it in lake.lines("quarantine", "list", "masked", "--reveal")] == ['{"phone":"13']
    assert [it["name"] for it in lake.lines("consumers", "masked")] == ["mailing"]
    lake.run("approve", "binary", 1)
    assert lake.query("binary") == [{"id": 1, "b": b"\xff"}]
