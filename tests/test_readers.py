"""delta-rs and Polars read what lakegate writes, with the right values."""

import math
from datetime import date, datetime, timezone
from decimal import Decimal

import polars as pl
import pytest

UTC = timezone.utc

# For each type: pairs of what JSON says and what a reader must get.
SCALARS = {
    "BOOLEAN": [(False, False), (True, True)],
    "TINYINT": [(-128, -128), (127, 127)],
    "SMALLINT": [(-32768, -32768), (32767, 32767)],
    "INT": [(-(2**31), -(2**31)), (2**31 - 1, 2**31 - 1)],
    "BIGINT": [(-(2**63), -(2**63)), (2**63 - 1, 2**63 - 1)],
    "FLOAT": [(-0.5, -0.5), (0.1, 0.10000000149011612)],
    "DOUBLE": [(5e-324, 5e-324), (1.7976931348623157e308, 1.7976931348623157e308)],
    "DECIMAL(5,2)": [("-999.99", Decimal("-999.99")), ("0.01", Decimal("0.01"))],
    "DECIMAL(38,10)": [(text, Decimal(text)) for text in ["1234567890123456789012345678.0123456789", "0.0000000001"]],
    "STRING": [(text, text) for text in ["a/b=c %20+:", '西湖 "🚲"\n']],
    "BINARY": [("AP8=", b"\x00\xff"), ("YQ==", b"a")],
    "DATE": [("0001-01-01", date.min), ("9999-12-31", date.max)],
    "TIMESTAMP": [
        ("1969-12-31T23:59:59.999999Z", datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)),
        ("2026-01-05 08:00:00.000001+08:00", datetime(2026, 1, 5, 0, 0, 0, 1, UTC)),
    ],
    "TIMESTAMP_NTZ": [
        ("1900-01-01T00:00:00", datetime(1900, 1, 1)),
        ("2026-01-05T08:00:00.123456", datetime(2026, 1, 5, 8, 0, 0, 123456)),
    ],
}


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def assert_rows(lake, expected, version=None):
    assert by_id(lake.query("t", version=version)) == expected
    assert by_id(lake.polars("t", version).collect().to_arrow().to_pylist()) == expected


def numbered(values):
    return [{"id": number, "v": value} for number, value in enumerate(values)]


def load_scalars(lake, ddl, *flags):
    """Loads each value of a type, and a null, as a file of its own. Returns the values that readers must get."""
    written, read = zip(*SCALARS[ddl], (None, None), strict=True)
    for record in numbered(written):
        lake.load("t", [record], "--schema", f"id INT, v {ddl}", *flags)
    return read


def assert_found(lake, value, number):
    """Both readers find the row through a filter, which they check against file statistics first."""
    assert lake.polars("t").filter(pl.col("v") == value).collect()["id"].to_list() == [number]
    if not isinstance(value, bytes):
        column_type = lake.query("t", "SELECT arrow_typeof(v) AS type FROM t LIMIT 1")[0]["type"]
        literal = f"{value:f}" if isinstance(value, Decimal) else value
        sql = f"SELECT id FROM t WHERE v = arrow_cast('{literal}', '{column_type}')"
        assert lake.query("t", sql) == [{"id": number}]


@pytest.mark.parametrize("ddl", SCALARS)
def test_each_type_reads_back_and_is_found_by_a_filter(lake, ddl):
    values = load_scalars(lake, ddl)
    assert_rows(lake, numbered(values))
    for number, value in enumerate(values[:-1]):
        assert_found(lake, value, number)
    assert lake.query("t", "SELECT id FROM t WHERE v IS NULL") == [{"id": 2}]
    assert lake.polars("t").filter(pl.col("v").is_null()).collect()["id"].to_list() == [2]


@pytest.mark.parametrize("ddl", [ddl for ddl in SCALARS if ddl != "BINARY"])
def test_each_type_reads_back_as_a_partition(lake, ddl):
    values = load_scalars(lake, ddl, "--partition-by", "v")
    assert_rows(lake, numbered(values))
    assert_found(lake, values[1], 1)


@pytest.mark.parametrize(
    "values",
    [
        ["a" * 200 + "b", "a" * 200 + "c"],
        ["湖" * 100 + "东", "湖" * 100 + "西"],
        ["\U0010ffff" * 40, "\U0010ffff" * 41],
        ["\ud7ff" * 40, "\x7f" * 80],
        [2**53 + 1, 2**53 + 3],
        [10**37 + 1, 10**37 + 2],
    ],
    ids=["long", "Chinese", "last character", "edges of UTF-8", "past a double", "decimal"],
)
def test_statistics_that_are_cut_or_long_hide_no_row(lake, values):
    lake.load("t", numbered(values))
    for number, value in enumerate(values):
        assert_found(lake, Decimal(value) if isinstance(value, int) and value > 2**63 else value, number)


def test_statistics_hide_no_nan_or_infinity(lake):
    for number, text in enumerate(["NaN", "Infinity", "-Infinity"]):
        lake.run("load", "t", lake.write(f"{number}.csv", f"id,v\n{number},{text}\n9,1.5\n"))
    assert by_id(lake.query("t", "SELECT id FROM t WHERE v > 2")) == [{"id": 0}, {"id": 1}]
    assert sorted(lake.polars("t").filter(pl.col("v") > 2).collect()["id"]) == [0, 1]
    assert lake.query("t", "SELECT v FROM t WHERE v < 0") == [{"v": -math.inf}]


def test_a_hint_can_ask_for_wall_time(lake):
    lake.load(
        "t", [{"id": 0, "v": "2026-01-05T08:00:00"}], "--hint", "v TIMESTAMP_NTZ", "--set", "lakegate.timeZone=+8"
    )
    assert_rows(lake, numbered([datetime(2026, 1, 5, 8)]))


def test_null_and_empty_containers_stay_apart(lake):
    ddl = "id INT, s STRUCT<n: INT NOT NULL, a: ARRAY<INT>>, grid ARRAY<ARRAY<STRING>>"
    rows = [
        {"id": 0, "s": None, "grid": None},
        {"id": 1, "s": {"n": 1, "a": None}, "grid": []},
        {"id": 2, "s": {"n": 2, "a": []}, "grid": [None, [], [None, ""]]},
    ]
    lake.load("t", rows, "--schema", ddl)
    assert_rows(lake, rows)


def test_old_rows_are_null_in_new_nested_fields(lake):
    old = {"id": 0, "geo": {"lat": 1.5}, "items": [{"sku": "a"}]}
    new = {"id": 1, "geo": {"lat": 2.5, "area": {"name": "西湖"}}, "items": [{"sku": "b", "qty": 2}], "paid": True}
    lake.load("t", [old])
    lake.load("t", [new], "--merge-schema")
    padded = {"id": 0, "geo": {"lat": 1.5, "area": None}, "items": [{"sku": "a", "qty": None}], "paid": None}
    assert_rows(lake, [padded, new])
    assert_rows(lake, [old], version=0)
    assert lake.query("t", "SELECT id FROM t WHERE geo['area']['name'] IS NULL") == [{"id": 0}]


def test_a_field_that_appears_late_in_one_load_is_null_before_it(lake):
    count = 30_000
    records = [{"id": number, "s": {"pad": "x" * 80}} for number in range(count)]
    records[-1]["s"]["late"] = 7
    lake.load("t", records)
    assert lake.query("t", "SELECT count(*) AS n, sum(s['late']) AS late FROM t") == [{"n": count, "late": 7}]
    late = lake.polars("t").select(pl.col("s").struct.field("late")).collect()["late"]
    assert (late.len(), late.drop_nulls().to_list()) == (count, [7])


def test_a_field_added_inside_map_values(lake):
    lake.load("t", [{"id": 0, "v": {"a": {"x": 1}}}], "--hint", "v MAP<STRING, STRUCT<x: INT>>")
    lake.load("t", [{"id": 1, "v": {"b": {"x": 2, "y": "new"}, "c": None}}], "--merge-schema")
    assert_rows(lake, numbered([[("a", {"x": 1, "y": None})], [("b", {"x": 2, "y": "new"}), ("c", None)]]))


@pytest.mark.parametrize(
    ("ddl", "narrow", "wide"),
    [
        ("TINYINT", 1, 300),
        ("INT", -7, 0.25),
        ("BIGINT", 2**63 - 1, 2**70),
        ("STRUCT<n: INT>", {"n": 1}, {"n": 2**40}),
        ("ARRAY<STRUCT<n: SMALLINT>>", [{"n": 1}, None], [{"n": 2**40}]),
    ],
)
def test_widening_needs_no_table_feature(lake, ddl, narrow, wide):
    old, new = numbered([narrow, wide])
    lake.load("t", [old], "--hint", f"v {ddl}")
    assert [change["kind"] for change in lake.load("t", [new], "--merge-schema")["changes"]] == ["widen"]
    assert_rows(lake, [old, new])
    assert_rows(lake, [old], version=0)
    protocol = lake.delta("t").protocol()
    assert (protocol.min_reader_version, protocol.min_writer_version) == (1, 2)


def test_a_checkpoint_stands_for_the_commits_before_it(lake):
    rows = [{"id": number, "shop": ["西湖", None][number % 2], "geo": {"lat": number + 0.5}} for number in range(6)]
    flags = ["--partition-by", "shop", "--set", "delta.checkpointInterval=4"]
    lake.load("t", [{"id": 99, "shop": "gone", "geo": {"lat": 0.5}}], *flags)
    for row in rows:
        lake.load("t", [row], "--mode", "append" if row["id"] else "overwrite", "--id", row["id"])
    for version in range(4):
        lake.path(f"t/_delta_log/{version:020}.json").unlink()
    assert_rows(lake, rows)
    assert lake.query("t", "SELECT id FROM t WHERE id = 1") == [{"id": 1}]
    assert lake.load("t", [rows[1]], "--id", 1)["outcome"] == "skipped"


def test_a_lenient_table_shows_rescued_values(lake):
    lake.load("t", [{"id": 0, "geo": {"lat": 1.5}}], "--layer", "ods")
    lake.load("t", [{"id": "1", "geo": {"lat": "north"}}])
    rescued = {"id": 1, "geo": {"lat": None}, "_rescued_data": '{"geo.lat":"north"}'}
    assert_rows(lake, [{"id": 0, "geo": {"lat": 1.5}, "_rescued_data": None}, rescued])


def test_names_are_kept_and_match_in_any_case(lake):
    first = {"id": 0, "unit price": 1, "a.b": {"c.d": 2}, "城市": "杭州", "userId": 3}
    lake.load("t", [first])
    lake.load("t", [{"ID": 1, "USERID": 4}])
    assert_rows(lake, [first, {**dict.fromkeys(first), "id": 1, "userId": 4}])


def test_an_empty_table_has_its_columns(lake):
    lake.run("create", "t", "--schema", "id BIGINT NOT NULL, tags ARRAY<STRING>")
    assert_rows(lake, [])
    assert lake.polars("t").collect_schema() == {"id": pl.Int64, "tags": pl.List(pl.String)}
