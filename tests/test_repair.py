"""Commits that another writer overwrote, checkpoints that rewind, and copies without a ledger."""

import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, column, field, metadata, protocol
from deltalake import write_deltalake

QUARANTINE = ["--on-violation", "quarantine"]
FIXTURES = Path(__file__).parent / "fixtures" / "0.1.0"


def overwrite(lake, version, table="t"):
    """As a writer does that commits without put-if-absent."""
    lake.path(f"{table}/_delta_log/{version:020}.json").write_text('{"commitInfo":{"operation":"WRITE"}}\n')


def load_days(lake, count, *flags):
    """Day n has row n, and one bad record."""
    lake.run("create", "t", "--schema", "id BIGINT", *flags)
    days = [lake.write(f"in/{day}.jsonl", [{"id": day}, {"id": f"bad {day}"}]) for day in range(1, count + 1)]
    for day in days:
        lake.run("load", "t", day, *QUARANTINE)


def quarantined(lake, table="t"):
    return sorted(record["record"] for record in lake.lines("quarantine", "list", table))


def repair(lake):
    assert "lakegate repair t" in lake.run("verify", "t", status=1).stdout
    done = lake.json("repair", "t")["ledger"]
    lake.run("verify", "t")
    assert lake.json("repair", "t")["ledger"] == []
    return " ".join(done)


@pytest.mark.parametrize("lost", [[2], [4], [2, 3], [1, 3], [3, 4]], ids=str)
def test_the_input_of_overwritten_commits_loads_again_once(lake, lost):
    load_days(lake, 4)
    before = quarantined(lake)
    for version in lost:
        overwrite(lake, version)
    assert column(lake, "id") == [day for day in range(1, 5) if day not in lost]
    repair(lake)
    for _ in range(2):
        lake.run("load", "t", "in", *QUARANTINE)
        assert (column(lake, "id"), quarantined(lake)) == ([1, 2, 3, 4], before)
    lake.run("verify", "t")


@pytest.mark.parametrize("lost", [[2], [2, 3]], ids=str)
def test_input_is_forgotten_if_its_rows_cannot_be_brought_back(lake, lost):
    load_days(lake, 4)
    before = quarantined(lake)
    for version in lost:
        lake.path("t/" + Log(lake.path("t")).actions("add", version)[0]["path"]).unlink()
        overwrite(lake, version)
    assert "in/2.jsonl" in repair(lake)
    lake.run("load", "t", "in", *QUARANTINE)
    assert (column(lake, "id"), quarantined(lake)) == ([1, 2, 3, 4], before)


def test_each_file_of_a_commit_is_considered_separately(lake):
    lake.load("t", [{"id": 1, "p": "a"}], "--partition-by", "p")
    lake.load("t", [{"id": 2, "p": "a"}, {"id": 3, "p": "b"}])
    lake.run("optimize", "t")
    overwrite(lake, 1)
    repair(lake)
    assert column(lake, "id") == [1, 2, 3]


@pytest.mark.parametrize("again", [True, False])
def test_an_overwritten_compaction_leaves_each_row_once(lake, again):
    load_days(lake, 2)
    lake.run("optimize", "t")
    lake.load("t", [{"id": 3}])
    if again:
        lake.run("optimize", "t")
    overwrite(lake, 3)
    repair(lake)
    assert column(lake, "id") == [1, 2, 3]


@pytest.mark.parametrize("backfill", [["--replace-where", "id = 1"], ["--again"]], ids=str)
def test_rows_that_were_backfilled_are_not_brought_back(lake, backfill):
    lake.run("create", "t", "--schema", "id BIGINT")
    for number in (1, 2):
        lake.run("load", "t", lake.write(f"{number}.jsonl", [{"id": number}]))
    overwrite(lake, 1)
    lake.run("load", "t", "1.jsonl", *backfill)
    assert "version 3" in repair(lake)
    assert column(lake, "id") == [1, 2]


def test_a_killed_attempt_is_not_taken_for_the_commit(lake):
    lake.run("create", "t", "--schema", "id BIGINT")
    for _ in range(3):
        lake.load("t", [{"id": 0}])
        lake.path(f"t/_delta_log/{1:020}.json").unlink()
    for number in (1, 2):
        lake.load("t", [{"id": number}])
    overwrite(lake, 1)
    repair(lake)
    assert column(lake, "id") == [1, 2]


def test_an_overwritten_load_of_format_1_is_forgotten(lake):
    shutil.copytree(FIXTURES / "evolved", lake.path("t"))
    log = Log(lake.path("t"))
    (log.log / f"{4:020}.checkpoint.parquet").unlink()
    (log.log / "_last_checkpoint").unlink()
    for version in log.versions():
        written = log.actions("commitInfo", version)[0]["timestamp"] / 1000
        os.utime(log.log / f"{version:020}.json", (written, written))
    for head in lake.path("t/_lakegate/heads").iterdir():
        os.utime(head)
    overwrite(lake, 3)
    assert "--id drift" in " ".join(lake.json("repair", "t")["ledger"])
    assert lake.load("t", [{"id": 7}], "--id", "drift")["outcome"] == "committed"


def test_a_dry_run_repairs_nothing(lake):
    load_days(lake, 2)
    overwrite(lake, 1)
    assert "1 row" in lake.run("repair", "t", "--dry-run").stdout
    assert lake.json("verify", "t", status=1)["version"] == 2


def test_input_that_was_loaded_again_before_the_repair_is_not_forgotten(lake):
    load_days(lake, 2)
    overwrite(lake, 2)
    lake.run("load", "t", "in", *QUARANTINE)
    repair(lake)
    lake.run("load", "t", "in", *QUARANTINE)
    assert column(lake, "id") == [1, 2]


def test_an_overwritten_batch_of_a_stream_is_brought_back(lake, mock_kafka):
    for number in range(3):
        mock_kafka.send({"id": number}, partition=0)
        version = lake.json(*mock_kafka.stream("--until-end"))["version"]
    overwrite(lake, version - 1)
    assert column(lake, "id") == [0, 2]
    assert "brought back its 1 row" in repair(lake)
    lake.run(*mock_kafka.stream("--until-end"))
    assert column(lake, "id") == [0, 1, 2]


def test_the_middle_of_a_growing_file_is_brought_back(lake):
    for count in (1, 2, 3):
        lake.run("load", "t", lake.write("app.jsonl", [{"id": number} for number in range(count)]))
    overwrite(lake, 1)
    repair(lake)
    lake.run("load", "t", "app.jsonl")
    assert column(lake, "id") == [0, 1, 2]


def test_rows_that_a_checkpoint_kept_are_not_loaded_twice(lake):
    load_days(lake, 3, "--set", "delta.checkpointInterval=3")
    overwrite(lake, 1)
    overwrite(lake, 2)
    assert "no row is missing" in repair(lake)
    lake.run("load", "t", "in", *QUARANTINE)
    assert column(lake, "id") == [1, 2, 3]


def test_a_commit_that_a_restore_undid_is_not_missed(lake):
    load_days(lake, 3)
    overwrite(lake, 2)
    lake.run("restore", "t", "--to", 1)
    lake.run("load", "t", "in", *QUARANTINE)
    lake.run("verify", "t")
    assert column(lake, "id") == [1, 2, 3]

    lake.run("restore", "t", "--to", 3)
    repair(lake)
    assert column(lake, "id") == [1, 2, 3]


def test_another_writers_own_commits_are_no_problem(lake):
    for number in range(0, 4, 2):
        lake.load("t", [{"id": number}])
        write_deltalake(lake.path("t"), pa.table({"id": [number + 1]}), mode="append")
    lake.run("verify", "t")
    assert "needs no repair" in lake.run("repair", "t").stdout


def checkpoint_as_trino_does(lake, table):
    """Commits nothing, and writes a checkpoint that has the highest version of each `txn`."""
    log, highest = Log(lake.path(table)), {}
    for txn in (txn for version in log.versions() for txn in log.actions("txn", version)):
        highest[txn["appId"]] = max(txn["version"], highest.get(txn["appId"], -1))
    log.commit({"commitInfo": {"operation": "WRITE"}})
    lake.delta(table).create_checkpoint()
    path = log.log / f"{log.versions()[-1]:020}.checkpoint.parquet"
    stored = pq.read_table(path)
    txns = [txn and txn | {"version": highest[txn["appId"]]} for txn in stored["txn"].to_pylist()]
    place = stored.schema.get_field_index("txn")
    pq.write_table(stored.set_column(place, "txn", pa.array(txns, stored["txn"].type)), path)
    (log.log / "_last_checkpoint").unlink()


def test_a_checkpoint_that_keeps_the_highest_versions_rewinds_nothing(lake, mock_kafka):
    for number in range(3):
        mock_kafka.send({"id": number}, b"broken", partition=0)
        version = lake.json(*mock_kafka.stream("--until-end"))["version"]
    lake.run("restore", "t", "--to", version - 2)
    checkpoint_as_trino_does(lake, "t")
    Log(lake.path("t")).forget_commits_before(version + 2)
    lake.run(*mock_kafka.stream("--until-end"))
    assert (column(lake, "id"), len(quarantined(lake))) == ([0, 1, 2], 3)


def test_a_ledger_of_format_1_is_not_rewound_and_then_shuts_its_writers_out(lake):
    shutil.copytree(FIXTURES / "reviewed", lake.path("t"))
    log, before = Log(lake.path("t")), quarantined(lake)
    heads = [log.actions("txn", version)[0]["version"] for version in log.versions()]
    assert heads[-1] != max(heads)
    checkpoint_as_trino_does(lake, "t")
    assert quarantined(lake) == before

    assert lake.json("repair", "t")["ledger"] == ["moved the ledger to format 2"]
    lake.run("vacuum", "t", "--retain", "0 hours", "--force")
    checkpoint_as_trino_does(lake, "t")
    old_head = lake.delta("t").transaction_version("lakegate.ledger")
    assert json.loads(lake.path(f"t/_lakegate/heads/{old_head}.json").read_text())["format"] == 2
    assert quarantined(lake) == before


def test_a_new_ledger_takes_the_place_of_a_lost_one_only(lake):
    for table in ("lake/copy", "lake/whole"):
        lake.load(table, [{"id": 1}, {"id": "bad"}], "--hint", "id BIGINT", "--id", "first", *QUARANTINE)
    shutil.rmtree(lake.path("lake/copy/_lakegate"))
    assert "repair lake/copy --new-ledger" in lake.run("repair", "lake", status=2).stderr
    lake.fails("ledger_lost", "repair", "lake/copy", status=2).advises("new_ledger")

    copy, whole = lake.json("repair", "lake", "--new-ledger")["tables"]
    assert "quarantined records" in copy["ledger"][0] and whole["ledger"] == []
    outcomes = [lake.load(f"lake/{name}", [{"id": 2}], "--id", "first")["outcome"] for name in ("copy", "whole")]
    assert outcomes == ["committed", "skipped"]
    assert [lake.json("verify", f"lake/{name}")["quarantined"] for name in ("copy", "whole")] == [0, 1]


def test_restore_brings_back_the_features_that_its_files_need(lake):
    log, features = Log(lake.path("t")), ["deletionVectors", "typeWidening"]
    widened = field("id", "long", **{"delta.typeChanges": [{"fromType": "integer", "toType": "long"}]})
    old = log.add({"id": pa.array([0, 1, 2], pa.int32())}, deletionVector=log.deletion_vector([1]))
    log.commit(protocol(features), metadata([widened]), old)
    removal = {"remove": {key: old["add"][key] for key in ("path", "deletionVector", "dataChange")}}
    plain = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    log.commit(plain, metadata([field("id", "long")]), removal, log.add({"id": [0, 2]}))
    lake.run("restore", "t", "--to", 0)
    assert sorted(log.actions("protocol")[0]["readerFeatures"]) == features
    assert lake.lines("read", "t") == [{"id": 0}, {"id": 2}]
