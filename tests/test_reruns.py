"""Which quarantined records a write replaces, when it reads its own target or their values wait for another type."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def reviewed(lake, columns):
    lake.run("create", "t", "--schema", columns, "--layer", "dwd", "--set", "lakegate.onViolation=quarantine")


def waiting(lake):
    return len(lake.lines("quarantine", "list", "t"))


@pytest.mark.parametrize("insert", ["INSERT OVERWRITE t", "INSERT INTO t REPLACE WHERE i > 0"])
def test_a_statement_that_reads_its_target_keeps_what_it_cannot_see(lake, insert):
    reviewed(lake, "i BIGINT")
    lake.run("load", "t", lake.write("a.jsonl", [{"i": 1}, {"i": 1}, {"i": 2, "tip": 5}]))
    lake.run("sql", "-e", f"{insert} SELECT DISTINCT * FROM t")
    assert lake.json("load", "t", "a.jsonl")["outcome"] == "skipped"
    lake.run("approve", "t", 1)
    assert lake.query("t", "SELECT * FROM t ORDER BY i") == [{"i": 1, "tip": None}, {"i": 2, "tip": 5}]


@pytest.mark.parametrize("insert", ["INSERT OVERWRITE t BY NAME", "INSERT INTO t BY NAME REPLACE WHERE i > 0"])
def test_such_a_statement_replaces_its_own_earlier_copies(lake, insert):
    reviewed(lake, "i BIGINT, seen TIMESTAMP")
    lake.load("t", [{"i": 2, "tip": 5}])
    lake.load("src", [{"i": 3, "tip": 6}])
    for _ in range(3):
        lake.run("sql", "-e", f"{insert} SELECT *, now() AS seen FROM src WHERE i NOT IN (SELECT i FROM t)")
    lake.run("approve", "t", 1)
    assert lake.query("t", "SELECT i FROM t ORDER BY i") == [{"i": 2}, {"i": 3}]


def save(lake, name, value, run):
    if name.endswith(".parquet"):
        pq.write_table(pa.table({"v": [value], "run": [run]}), lake.path(name))
        return name
    return lake.write(name, f"v,run\n{value},{run}\n" if name.endswith(".csv") else [{"v": value, "run": run}])


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize(
    ("kind", "predicate", "value"),
    [
        ("INT", "v > 10", 5_000_000_000),
        ("BIGINT", "v > 10", 10.5),
        ("DECIMAL(4,1)", "v > 10", 123456.25),
        ("INT", "v IS NOT NULL", "none"),
    ],
)
def test_a_predicate_covers_a_value_that_waits_for_another_type(lake, kind, predicate, value, ending):
    reviewed(lake, f"v {kind}, run BIGINT")
    for run in range(3):
        lake.run("load", "t", save(lake, f"{run}.{ending}", value, run), "--replace-where", predicate)
    assert waiting(lake) == 1
    lake.run("approve", "t", 1)
    assert [(str(row["v"]), row["run"]) for row in lake.query("t")] == [(str(value), 2)]


def test_a_waiting_value_outside_the_predicate_is_not_replaced_or_added(lake):
    reviewed(lake, "v INT")
    lake.load("t", [{"v": -5_000_000_000}, {"v": "many"}])
    assert lake.load("t", [{"v": 11}], "--replace-where", "v > 10")["superseded"] == 0
    report = lake.load("t", [{"v": -6_000_000_000}], "--replace-where", "v > 10", status=1)
    assert (report["code"] == "outside_predicate", waiting(lake)) == (True, 2)
