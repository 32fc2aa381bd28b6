"""optimize, auto-compaction, vacuum and the log's clean-up."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, both_read, column, field, metadata, protocol
from deltalake import write_deltalake

NOW = ("--retain", "0 hours", "--force")
QUARANTINE = ("--on-violation", "quarantine")


def files(lake):
    return len(lake.delta("t").file_uris())


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)
    return path


def stray(lake, name, days):
    return age(lake.path(lake.write(name, "x")), days)


def test_optimize_merges_across_schemas_within_partitions(lake):
    for n in range(6):
        record = {"day": ["mon", None, "a/b"][n % 3], "id": n, f"c{n}": {"x": n}}
        lake.load("t", [record], "--layer", "ods", "--partition-by", "day", "--set", "delta.appendOnly=true")
    before, log = both_read(lake), Log(lake.path("t"))
    assert (lake.json("optimize", "t", "--dry-run")["files_removed"], files(lake)) == (6, 6)
    report = lake.json("optimize", "t", "--by", "ops")
    assert (report["files_removed"], report["files_added"], files(lake)) == (6, 3, 3)
    assert {action["dataChange"] for action in log.actions("add") + log.actions("remove")} == {False}
    assert both_read(lake) == before
    assert lake.json("optimize", "t")["version"] == report["version"]


def test_optimize_aims_at_the_target_size(lake):
    for n in range(8):
        lake.load("t", [{"id": n, "pad": os.urandom(10_000).hex()}], "--set", "delta.targetFileSize=50KB")
    lake.run("optimize", "t")
    assert (files(lake), column(lake, "id")) == (2, list(range(8)))


def test_optimize_races_with_writers_and_itself(lake):
    lake.load("t", [{"id": 0}], "--layer", "ods", "--schema", "id INT")

    def work(n):
        lake.load("t", [{"id": n, f"c{n % 3}": n}])
        lake.run("optimize", "t")
        if n == 7:
            lake.run("alter", "t", "--type", "id BIGINT")

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(work, range(1, 16)))
    assert column(lake, "id") == list(range(16))
    lake.run("vacuum", "t", *NOW)
    assert len(list(lake.path("t").glob("*.parquet"))) == files(lake)


def with_small_files(lake, count):
    log = Log(lake.path("t"))
    adds = [log.add({"id": [n]}) for n in range(count)]
    log.commit(protocol(), metadata([field("id", "long")], {"delta.autoOptimize.autoCompact": "true"}), *adds)
    return [lake.path("t") / add["add"]["path"] for add in adds]


def test_auto_compaction_starts_at_fifty_small_files(lake):
    with_small_files(lake, 48)
    lake.load("t", [{"id": 48}])
    assert files(lake) == 49
    assert lake.load("t", [{"id": 49, "more": 1}], "--merge-schema")["version"] == 2
    assert (files(lake), column(lake, "id")) == (1, list(range(50)))


def test_a_failed_compaction_does_not_fail_the_write(lake):
    with_small_files(lake, 50)[20].write_text("damaged")
    report = lake.load("t", [{"id": 50}])
    assert (report["outcome"], files(lake), len(list(lake.path("t").glob("*.parquet")))) == ("committed", 51, 51)
    assert "compaction failed" in report["notes"][0]


def test_vacuum_keeps_every_retained_version(lake):
    lake.load("t", [{"id": 1}, {"id": "bad"}], "--schema", "id BIGINT", *QUARANTINE)
    lake.run("quarantine", "discard", "t")
    lake.load("t", [{"id": 2}], "--mode", "overwrite")
    for path in lake.path("t").rglob("*"):
        age(path, 100)
    assert lake.json("vacuum", "t")["files"] == 0
    lake.run("restore", "t", "--to", 0)
    assert (column(lake, "id"), len(lake.lines("quarantine", "list", "t"))) == ([1], 1)


def test_a_short_retention_needs_force(lake):
    lake.load("t", [{"id": 1}])
    lake.load("t", [{"id": 2}], "--mode", "overwrite")
    lake.fails("retention_too_short", "vacuum", "t", "--retain", "1 hour").names("7 days")
    listed = lake.json("vacuum", "t", *NOW, "--dry-run")["paths"]
    assert len(listed) == 2
    assert lake.json("vacuum", "t", *NOW, "--by", "ops")["paths"] == listed
    assert not any((lake.path("t") / path).exists() for path in listed)
    assert lake.lines("history", "t")[0]["by"] == "ops"
    lake.fails("version_vacuumed", "restore", "t", "--to", 0)
    lake.run("verify", "t")


def test_vacuum_deletes_only_what_is_the_tables_and_abandoned(lake):
    lake.load("t", [{"id": 1}])
    write_deltalake(lake.path("t/inner"), pa.table({"id": [1]}))
    lake.path("t/link").symlink_to(stray(lake, "elsewhere/a.parquet", 30).parent)
    names = ["t/notes.txt", "t/_checkpoints/a.parquet", "t/inner/old.parquet"]
    kept = [*(stray(lake, name, 30) for name in names), lake.path("elsewhere/a.parquet")]
    kept += [stray(lake, name, 0) for name in ("t/in-flight.parquet", "t/_lakegate/held/in-flight.parquet")]
    old = [stray(lake, f"t/{name}", 8) for name in ("day=1/a.parquet", "_lakegate/held/a.zst", "_lakegate/events/a")]
    recent = [stray(lake, f"t/{name}", 6) for name in ("_change_data/a.parquet", "_lakegate/events/b")]
    lake.run("vacuum", "t")
    assert [path for path in kept + old + recent if not path.exists()] == old
    lake.run("vacuum", "t", *NOW)
    assert [path for path in kept + recent if not path.exists()] == recent
    assert not lake.path("t/day=1").exists()


def test_vacuum_knows_its_own_file_by_an_absolute_path(lake):
    log = Log(lake.path("t"))
    add = log.add({"id": [1]})["add"]
    path = age(log.folder / add["path"], 30)
    log.commit(protocol(), metadata([field("id", "long")]), {"add": add | {"path": path.as_uri()}})
    assert (lake.json("vacuum", "t")["files"], lake.lines("read", "t")) == (0, [{"id": 1}])


def copies(lake, text):
    def content(path):
        return str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else path.read_text()

    return [path for path in lake.path("t").rglob("*") if path.is_file() and text in content(path)]


@pytest.mark.parametrize("log_retention", ["30 days", "0 hours"])
def test_no_copy_of_a_discarded_record_remains(lake, log_retention):
    settings = ["deletedFileRetentionDuration=0 hours", f"logRetentionDuration={log_retention}", "checkpointInterval=2"]
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "dwd", *(f"--set=delta.{it}" for it in settings))
    lake.load("t", [{"id": 0, "card": "secret"}], status=1)
    for n in range(3):
        lake.load("t", [{"id": n, "card": "secret"}, {"id": "kept"}, {"id": n}], *QUARANTINE)
    assert copies(lake, "secret")
    lake.run("quarantine", "discard", "t", "--path", "card")
    lake.run("vacuum", "t")
    assert copies(lake, "secret") == []
    assert (len(lake.lines("quarantine", "list", "t")), column(lake, "id")) == (3, [0, 1, 2])
    lake.run("verify", "t")


@pytest.mark.parametrize(("enabled", "first"), [("true", 4), ("false", 0)])
def test_the_log_is_cleaned_up_to_a_checkpoint_past_the_retention(lake, enabled, first):
    settings = ("--set", "delta.checkpointInterval=2", "--set", f"delta.enableExpiredLogCleanup={enabled}")
    log = Log(lake.path("t"))
    for n in range(9):
        lake.load("t", [{"id": n}], *settings)
        if n == 5:
            for path in log.log.iterdir():
                age(path, 31)
    assert log.versions() == list(range(first, 9))
    assert min(path.name for path in log.log.iterdir()).startswith(f"{first:020}")
    assert (len(lake.query("t", version=5)), column(lake, "id")) == (6, list(range(9)))


def test_a_change_from_outside_outlives_the_log(lake):
    lake.load("t", [{"id": 0}], "--set", "delta.logRetentionDuration=0 hours", "--set", "delta.checkpointInterval=2")
    write_deltalake(lake.path("t"), pa.table({"id": [1], "more": [1]}), mode="append", schema_mode="merge")
    lake.load("t", [{"id": 2}])
    assert Log(lake.path("t")).versions() == [2]
    assert "more" in str(lake.json("status", "t")["outside_changes"])


def test_maintenance_on_s3(lake, s3):
    table, settings = s3.url("t"), ["--set=delta.checkpointInterval=2", "--set=delta.logRetentionDuration=0 hours"]
    s3.put("t-sibling/old.parquet", b"x")
    for n in range(4):
        lake.load(table, [{"id": n, "city": "上海 a/b"}], "--partition-by", "city", *settings)
    lake.run("optimize", table)
    lake.run("vacuum", table, *NOW)
    keys = s3.paths()
    assert sum(key.endswith(".zstd.parquet") for key in keys) == 1
    assert s3.query("t", "SELECT id FROM t ORDER BY id") == [{"id": n} for n in range(4)]
    assert f"t/_delta_log/{3:020}.json" not in keys
    assert "t-sibling/old.parquet" in keys
    lake.run("verify", table)
