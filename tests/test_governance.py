"""Tables that lakegate has rewritten, as delta-rs and Polars read them; and what delta-rs does to a governed table."""

import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake

pytestmark = pytest.mark.filterwarnings("ignore:The pyarrow engine")

QUARANTINE = ("--on-violation", "quarantine")
COLUMNS = (
    "id INT, day STRING, part INT, s STRUCT<a: INT, b: STRING>, "
    "l ARRAY<STRUCT<a: INT, b: STRING>>, m MAP<STRING, STRUCT<a: INT, b: STRING>>"
)
PLACES = ("s", "l", "m")


def record(inner, **columns):
    return {"id": 1, "day": "a b/c", "part": 7, "s": inner, "l": [inner, None], "m": {"k": inner}, **columns}


def empty(row):
    return {**dict.fromkeys(row), "id": 2}


def in_each_place(flag, text):
    return [word for place in PLACES for word in (flag, f"{place}.{text}")]


def as_written(row):
    """Readers give a map as a list of pairs."""
    pairs = row["m"]
    if isinstance(pairs, list):
        pairs = dict(pair.values() if isinstance(pair, dict) else pair for pair in pairs)
    return {**row, "m": pairs}


def assert_readers_see(lake, row, version=None):
    for rows in (
        lake.query("t", version=version),
        lake.delta("t", version).to_pyarrow_table().to_pylist(),
        lake.polars("t", version).collect().to_dicts(),
    ):
        assert sorted(map(as_written, rows), key=lambda it: it["id"]) == [row, empty(row)]


BEFORE = record({"a": 5, "b": "6"})
RENAMED_PARTITION = {"date" if name == "day" else name: value for name, value in BEFORE.items()}
CHANGES = {
    "add": (in_each_place("--add", "c DATE FIRST"), record({"c": None, "a": 5, "b": "6"})),
    "widen": ([*in_each_place("--type", "a BIGINT"), "--type", "part BIGINT"], BEFORE),
    "retype": ([*in_each_place("--type", "b INT"), "--type", "part STRING"], record({"a": 5, "b": 6}, part="7")),
    "rename": (in_each_place("--rename", "a=名"), record({"名": 5, "b": "6"})),
    "rename a partition column": (["--rename", "day=date"], RENAMED_PARTITION),
    "drop": (in_each_place("--drop", "a"), record({"b": "6"})),
}


def fill(lake, *flags):
    lake.run("create", "t", "--schema", COLUMNS, "--partition-by", "day,part", *flags)
    lake.load("t", [BEFORE, {"id": 2}])


@pytest.mark.parametrize("change", CHANGES)
def test_readers_follow_a_change_and_both_ways_back(lake, change):
    flags, after = CHANGES[change]
    fill(lake)
    lake.run("alter", "t", "--rewrite", *flags)
    assert_readers_see(lake, after)
    assert_readers_see(lake, BEFORE, version=1)
    lake.run("rollback", "t", "--to", 1)
    assert_readers_see(lake, record({"a": None, "b": "6"}) if change == "drop" else BEFORE)
    lake.run("restore", "t", "--to", 2)
    assert_readers_see(lake, after)
    lake.run("verify", "t")


def test_readers_see_rescued_values_leave_and_return(lake):
    fill(lake, "--layer", "ods")
    lake.run("alter", "t", *in_each_place("--add", "c INT"))
    grown = record({"a": 5, "b": "6", "c": 9})
    lake.load("t", [grown, {"id": 2}], "--mode", "overwrite")
    lake.run("rollback", "t", "--to", 1)
    assert_readers_see(lake, {**BEFORE, "_rescued_data": '{"s.c":9,"l[0].c":9,"m[\\"k\\"].c":9}'})
    lake.run("alter", "t", *in_each_place("--add", "c INT"))
    lake.run("quarantine", "replay", "t")
    assert_readers_see(lake, {**grown, "_rescued_data": None})


def test_a_new_struct_may_have_a_required_field(lake):
    fill(lake)
    lake.run("alter", "t", "--add", "n STRUCT<a: INT NOT NULL>")
    assert_readers_see(lake, {**BEFORE, "n": None})


def test_type_widening_changes_metadata_only_and_a_rollback_forgets_it(lake):
    fill(lake, "--set", "delta.enableTypeWidening=true")
    assert lake.json("alter", "t", *in_each_place("--type", "a BIGINT"))["rewrite_bytes"] == 0
    assert "delta.typeChanges" in lake.run("schema", "t", "--json").stdout
    lake.run("verify", "t")
    lake.run("rollback", "t", "--to", 1)
    assert lake.json("schema", "t")["fields"] == lake.json("schema", "t", "--version", 1)["fields"]
    assert sorted(lake.lines("read", "t"), key=lambda row: row["id"]) == [BEFORE, empty(BEFORE)]


def clean_up(lake):
    lake.delta("t").create_checkpoint()
    lake.delta("t").cleanup_metadata()
    lake.delta("t").vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)
    assert not lake.path("t/_delta_log/00000000000000000000.json").exists()


def forgetful_table(lake):
    retention = "delta.logRetentionDuration=interval 0 seconds"
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "dwd", "--set", retention, "--by", "dev")


def test_decisions_and_quarantined_records_outlive_clean_up(lake):
    forgetful_table(lake)
    lake.load("t", [{"id": 1, "x": 1}], *QUARANTINE)
    lake.run("approve", "t", 1, "--by", "lead", "--ticket", "T-1", "--reason", "wanted")
    lake.load("t", [{"id": 2, "y": 1}], *QUARANTINE, "--by", "job")
    clean_up(lake)
    history = [(it["version"], it["by"], it["ticket"], it["reason"]) for it in lake.lines("history", "t")]
    assert history == [(4, "job", None, None), (2, "lead", "T-1", "wanted"), (0, "dev", None, None)]
    lake.fails("no_such_version", "rollback", "t", "--to", 0, status=2).names("4 to 4")
    lake.run("approve", "t", 2)
    assert lake.query("t", "SELECT id FROM t ORDER BY id") == [{"id": 1}, {"id": 2}]
    lake.run("verify", "t")


@pytest.mark.parametrize("cleaned", [False, True])
def test_changes_from_outside_are_named_until_acknowledged(lake, cleaned):
    forgetful_table(lake)
    write_deltalake(lake.path("t"), pa.table({"id": [1]}), mode="append")
    lake.run("status", "t", "--check")
    write_deltalake(lake.path("t"), pa.table({"id": [2], "extra": [2]}), mode="append", schema_mode="merge")
    lake.delta("t").alter.set_table_properties({"lakegate.evolution": "auto"}, raise_if_not_exists=False)
    if cleaned:
        clean_up(lake)
    for _ in range(2):
        for shown in (lake.run("status", "t", "--check", status=1).stdout, lake.run("history", "t").stdout):
            assert "extra" in shown
            assert "lakegate.evolution=auto" in shown
        lake.load("t", [{"id": 3}])
    lake.run("status", "t", "--acknowledge", "--check")
    lake.run("verify", "t")


def test_a_restore_from_outside_is_named(lake):
    lake.load("t", [{"id": 1}])
    lake.load("t", [{"id": 2}])
    lake.delta("t").restore(0)
    assert [change["operation"] for change in lake.json("status", "t")["outside_changes"]] == ["RESTORE"]


def test_a_vacuumed_version_cannot_be_restored(lake):
    lake.load("t", [{"id": 1}])
    lake.load("t", [{"id": 2}], "--mode", "overwrite")
    lake.delta("t").vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    for flags in (["--dry-run"], []):
        lake.fails("version_vacuumed", "restore", "t", "--to", 0, *flags)
    assert lake.query("t") == [{"id": 2}]


@pytest.mark.parametrize(
    ("layer", "columns", "status"),
    [
        ("dwd", "order_id BIGINT NOT NULL, amount DECIMAL(10,2), city STRING, coupon STRING", 0),
        ("ads", "order_id BIGINT NOT NULL, amount DECIMAL(10,2), city STRING, coupon STRING", 1),
        ("dwd", "order_id BIGINT NOT NULL, amount DECIMAL(10,2), city STRING", 1),
    ],
    ids=["a change that needs approval", "a frozen table", "a sample that does not fit"],
)
def test_the_ci_example_fails_only_on_a_refusal(lake, layer, columns, status):
    lake.run("create", "lake/dwd/orders", "--layer", layer, "--schema", columns)
    script = Path(__file__).parent.parent / "examples/ci/check-tables"
    env = {**lake.env, "PATH": f"{lake.binary.parent}{os.pathsep}{lake.env['PATH']}"}
    assert subprocess.run([script, "lake"], cwd=lake.folder, env=env, check=False).returncode == status
    assert lake.json("status", "lake/dwd/orders")["version"] == 0
