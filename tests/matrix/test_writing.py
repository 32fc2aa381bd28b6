"""Other engines write beside lakegate, and what lakegate remembers stays whole."""

import os
from pathlib import Path

import pytest
import seeded
from copies import download
from deltalake.exceptions import DeltaError
from engines import ASCII_CITIES
from services import eventually
from spark import SparkError
from trino import TrinoError

SCHEMA = ["--schema", "id BIGINT, city STRING, n BIGINT", "--partition-by", "city"]
# Spark reaches no S3 here, so it gets a copy of what lakegate wrote there.
PLACES = [
    ("delta_rs", "disk"),
    ("delta_rs", "s3"),
    ("spark_3_3", "disk"),
    ("spark_3_5", "disk"),
    ("spark_3_5", "s3"),
    ("spark_4", "disk"),
    ("spark_4", "s3"),
    ("trino", "s3"),
]


def log_names(table, s3):
    keys = map(str, table.glob("_delta_log/*")) if isinstance(table, Path) else s3.paths()
    return {key.rpartition("/_delta_log/")[2] for key in keys}


@pytest.mark.parametrize(("engine", "place"), PLACES, indirect=["engine"])
def test_an_engine_writes_and_does_its_maintenance(engine, place, lake, s3, kafka):
    table = lake.path("t") if place == "disk" else s3.url("t")
    lake.run("create", table, *SCHEMA, "--set=lakegate.onViolation=quarantine", "--set=delta.checkpointInterval=1000")
    cities = [*seeded.WORDS, None]
    rows = [{"id": number, "city": cities[number // 4], "n": 0} for number in range(4 * len(cities))]
    files = [lake.write(f"{part}.jsonl", [*rows[part::2], {"id": "bad"}]) for part in range(2)]
    for file in files:
        lake.run("load", table, file)

    # A restore makes the stream's positions fall.
    streamed = [{"id": number, "city": "杭州", "n": 0} for number in range(100, 108)]
    kafka.send(*streamed[:4])
    version = lake.json(*kafka.stream("--until-end", table=table))["version"]
    kafka.send(*streamed[4:])
    lake.run(*kafka.stream("--until-end", table=table))
    version = lake.json("restore", table, "--to", version)["version"]

    # The engine's first commit is the table's first checkpoint.
    checkpoint = version + 2
    lake.run("policy", table, f"--set=delta.checkpointInterval={checkpoint}", "--set=delta.logRetentionDuration=0 days")
    if place == "s3" and not engine.reaches_s3:
        table = download(s3, "t", lake.path("t"))
    for file in lake.path("t").rglob("*"):
        os.utime(file, (1e9, 1e9))
    engine.insert(table, added := {"id": 201, "city": "a+b", "n": 0})
    assert f"{checkpoint:020}.checkpoint.parquet" in log_names(table, s3)
    assert (f"{0:020}.json" not in log_names(table, s3)) == engine.cleans_the_log

    engine.delete(table, "id % 4 = 0")
    engine.vacuum(table)
    engine.update(table, "n", "1", f"id % 4 = 1 AND {ASCII_CITIES}")
    engine.optimize(table)
    if engine.vacuum_spares_its_own_files:
        engine.vacuum(table)
    rows = [row for row in [*rows, *streamed[:4], added] if row["id"] % 4]
    rows = [row | {"n": int(row["id"] % 4 == 1 and (row["city"] or "~") < "~")} for row in rows]

    assert lake.json("load", table, *files)["skipped_files"] == 2
    assert lake.json(*kafka.stream("--until-end", table=table))["written"] == 4
    assert [record["record"] for record in lake.lines("quarantine", "list", table)] == ['{"id": "bad"}'] * 2
    lake.run("optimize", table)
    lake.run("verify", table)
    assert sorted(lake.lines("read", table), key=str) == sorted(rows + streamed[4:], key=str)
    engine.assert_reads(table, rows + streamed[4:])


@pytest.mark.parametrize("engine", ["delta_rs", "spark_3_3", "spark_3_5", "spark_4", "trino"], indirect=True)
def test_an_exclusive_table_takes_no_other_writer(engine, lake, s3):
    table = s3.url("t") if engine.reaches_s3 else lake.path("t")
    rows = [{"id": number, "city": "a", "n": 0} for number in range(4)]
    for part in range(2):
        lake.load(table, rows[part::2], *SCHEMA, "--set", "lakegate.exclusive=true")
    added = {"id": 4, "city": "a", "n": 0}
    for write in (
        lambda: engine.insert(table, added),
        lambda: engine.delete(table, "id = 1"),
        lambda: engine.delete(table, "city = 'a'"),
        lambda: engine.update(table, "n", "1", "id = 1"),
        lambda: engine.optimize(table),
        lambda: engine.add_column(table),
    ):
        with pytest.raises((DeltaError, SparkError, TrinoError), match="lakegate|protocol version"):
            write()
    assert lake.json("verify", table)["version"] == 1

    lake.run("policy", table, "--set", "lakegate.exclusive=false")
    engine.insert(table, added)
    engine.assert_reads(table, [*rows, added])


@pytest.mark.parametrize("engine", ["trino"], indirect=True)
def test_trinos_vacuum_spares_the_ledger_and_refuses_an_exclusive_table(engine, lake, s3):
    table, rows = s3.url("t"), [{"id": 1, "city": "Oslo", "n": 0}]
    source = lake.write("a.jsonl", [*rows, {"id": "bad"}])
    lake.run("load", table, source, *SCHEMA, "--on-violation", "quarantine")
    s3.put("t/_lakegate/stray", b"")
    eventually(lambda: engine.vacuum(table) or "t/_lakegate/stray" not in s3.paths())
    assert lake.json("load", table, source)["outcome"] == "skipped"
    assert lake.json("verify", table)["quarantined"] == 1
    engine.assert_reads(table, rows)

    lake.run("policy", table, "--set", "lakegate.exclusive=true")
    with pytest.raises(TrinoError, match="lakegate"):
        engine.vacuum(table)
