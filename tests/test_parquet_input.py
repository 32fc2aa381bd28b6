"""Parquet files of every Arrow type, as other tools write them, load with the right values."""

import json
import math
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

UTC = timezone.utc
NOON = datetime(2026, 1, 5, 12, 0, 0)
NOON_UTC = NOON.replace(tzinfo=UTC)
SAME = object()

# An Arrow type, a value of it, the column's type, and what the table must store.
TYPES = [
    (pa.bool_(), True, "BOOLEAN", SAME),
    (pa.int8(), -128, "TINYINT", SAME),
    (pa.int16(), -32768, "SMALLINT", SAME),
    (pa.int32(), -(2**31), "INT", SAME),
    (pa.int64(), -(2**63), "BIGINT", SAME),
    (pa.uint8(), 255, "SMALLINT", SAME),
    (pa.uint16(), 65535, "INT", SAME),
    (pa.uint32(), 2**32 - 1, "BIGINT", SAME),
    (pa.uint64(), 2**64 - 1, "DECIMAL(20,0)", SAME),
    (pa.float16(), 1.5, "FLOAT", SAME),
    (pa.float32(), 0.1, "FLOAT", 0.10000000149011612),
    (pa.float64(), 0.1 + 0.2, "DOUBLE", SAME),
    (pa.float64(), -math.inf, "DOUBLE", SAME),
    (pa.float64(), 1e300, "DOUBLE", SAME),
    (pa.decimal32(5, 2), Decimal("-999.99"), "DECIMAL(5,2)", SAME),
    (pa.decimal64(18, 4), Decimal("0.0001"), "DECIMAL(18,4)", SAME),
    (pa.decimal128(38, 0), Decimal(10**38 - 1), "DECIMAL(38,0)", SAME),
    (pa.decimal256(50, 2), Decimal("1" * 48 + ".25"), "STRING", "1" * 48 + ".25"),
    (pa.string(), "2026-01-05", "STRING", SAME),
    (pa.large_string(), '西湖\n"\0', "STRING", SAME),
    (pa.string_view(), "longer than the twelve inline bytes", "STRING", SAME),
    (pa.json_(), '{"a": 1}', "STRING", SAME),
    (pa.binary(), b"\x00\xff", "BINARY", SAME),
    (pa.large_binary(), b"", "BINARY", SAME),
    (pa.binary_view(), b"\xff" * 20, "BINARY", SAME),
    (pa.binary(2), b"\x01\x02", "BINARY", SAME),
    (pa.date32(), date(1, 1, 1), "DATE", SAME),
    (pa.date64(), date(1969, 12, 31), "DATE", SAME),
    (pa.timestamp("s", "UTC"), NOON_UTC, "TIMESTAMP", SAME),
    (pa.timestamp("ms", "Asia/Shanghai"), NOON_UTC, "TIMESTAMP", SAME),
    (pa.timestamp("us", "+05:30"), datetime.max.replace(tzinfo=UTC), "TIMESTAMP", SAME),
    (pa.timestamp("ns", "UTC"), NOON_UTC, "TIMESTAMP", SAME),
    (pa.timestamp("us"), NOON, "TIMESTAMP", NOON_UTC),
    (pa.timestamp("ns"), NOON, "TIMESTAMP", NOON_UTC),
    (pa.time32("ms"), time(8, 30), "STRING", "08:30:00"),
    (pa.time64("us"), time(8, 30, 0, 1), "STRING", "08:30:00.000001"),
    (pa.duration("ms"), timedelta(seconds=90.5), "STRING", "PT90.5S"),
    (pa.dictionary(pa.int8(), pa.string()), "杭州", "STRING", SAME),
    (pa.dictionary(pa.int32(), pa.int64()), 7, "BIGINT", SAME),
    (pa.list_(pa.uint8()), [255, None], "ARRAY<SMALLINT>", SAME),
    (pa.large_list(pa.large_string()), [""], "ARRAY<STRING>", SAME),
    (pa.list_(pa.list_(pa.timestamp("ns"))), [[NOON], None], "ARRAY<ARRAY<TIMESTAMP>>", [[NOON_UTC], None]),
    (pa.struct({"a": pa.int32(), "b": pa.binary()}), {"a": None, "b": b"\xff"}, "STRUCT<a: INT, b: BINARY>", SAME),
    (pa.map_(pa.string(), pa.int32()), [("k", 1), ("K", None)], "MAP<STRING, INT>", SAME),
    (pa.map_(pa.int32(), pa.list_(pa.date32())), [(1, [date(2026, 1, 5)])], "MAP<INT, ARRAY<DATE>>", SAME),
]
COLUMNS = {f"c{number}": pa.array([value, None], arrow_type) for number, (arrow_type, value, _, _) in enumerate(TYPES)}
DDL = ",".join(f"c{number} {ddl}" for number, (_, _, ddl, _) in enumerate(TYPES))
FULL = {f"c{number}": value if stored is SAME else stored for number, (_, value, _, stored) in enumerate(TYPES)}
ROWS = [{"id": 0, **FULL}, {"id": 1, **dict.fromkeys(FULL)}]


def save(lake, columns, name="in.parquet", **options):
    pq.write_table(pa.table(columns), lake.path(name), **options)
    return name


def every_type(lake, **more):
    return save(lake, {"id": [0, 1], **COLUMNS, **more})


def rows(lake, columns="*"):
    return lake.query("t", f"SELECT {columns} FROM t ORDER BY id")


def assert_schema(lake, ddl):
    assert "".join(lake.run("schema", "t", "--ddl").stdout.split()) == "".join(ddl.split())


def counted(report):
    return [(conversion["path"], conversion["kind"], conversion["count"]) for conversion in report["conversions"]]


@pytest.mark.parametrize("flags", [[], ["--set", "lakegate.timeZone=Europe/London"]], ids=["whole", "row by row"])
def test_every_type_makes_a_column_that_stores_its_values(lake, flags):
    report = lake.json("load", "t", every_type(lake), *flags)
    assert_schema(lake, f"id BIGINT, {DDL}")
    assert rows(lake) == ROWS
    assert counted(report) == []


def test_every_type_survives_being_quarantined_and_replayed(lake):
    lake.run("create", "t", "--schema", f"id BIGINT, {DDL}")
    report = lake.json("load", "t", every_type(lake, extra=[1, 2]), "--on-violation", "quarantine")
    assert (report["written"], report["quarantined"]) == (0, 2)
    assert lake.json("quarantine", "replay", "t", "--without", "extra")["written"] == 2
    assert rows(lake) == ROWS


def test_quarantined_rows_keep_their_declared_types_for_new_columns(lake):
    lake.run("create", "t", "--schema", "id BIGINT")
    assert lake.json("load", "t", every_type(lake), "--on-violation", "quarantine")["quarantined"] >= 1
    lake.run("quarantine", "replay", "t", "--merge-schema")
    assert_schema(lake, f"id BIGINT, {DDL}")
    assert rows(lake) == ROWS


@pytest.mark.parametrize("validation", ["strict", "lenient"])
def test_approval_writes_every_type_whether_quarantined_or_rescued(lake, validation):
    lake.run("create", "t", "--schema", "id BIGINT", "--env", "test", "--set", f"lakegate.validation={validation}")
    report = lake.json("load", "t", every_type(lake), "--on-violation", "quarantine")
    assert report["rescued" if validation == "lenient" else "quarantined"] >= 1
    for proposal in report["proposals"]:
        lake.run("approve", "t", proposal)
    written = rows(lake)
    assert [row.pop("_rescued_data", None) for row in written] == [None, None]
    assert written == ROWS


def test_a_value_of_the_wrong_type_is_rescued_as_written(lake):
    lake.run("create", "t", "--schema", "id BIGINT, v BIGINT", "--layer", "ods")
    assert lake.json("load", "t", save(lake, {"id": [0, 1], "v": ["many", None]}))["rescued"] == 1
    assert rows(lake, "v, _rescued_data") == [
        {"v": None, "_rescued_data": '{"v":"many"}'},
        {"v": None, "_rescued_data": None},
    ]


def test_only_the_row_with_a_forbidden_null_is_quarantined(lake):
    lake.run("create", "t", "--schema", "id BIGINT NOT NULL, v DOUBLE")
    lake.run("load", "t", save(lake, {"id": [0, None], "v": [math.nan, 2.5]}), "--on-violation", "quarantine")
    [record] = lake.lines("quarantine", "list", "t")
    assert (record["kind"], record["line"], json.loads(record["record"])) == ("missing_required", 2, {"v": 2.5})
    assert [math.isnan(row["v"]) for row in rows(lake)] == [True]


def test_a_narrower_type_fits_and_a_wider_one_needs_widening(lake):
    lake.run("create", "t", "--schema", "id INT")
    lake.run("load", "t", save(lake, {"id": pa.array([1], pa.int8())}))
    wider = save(lake, {"id": pa.array([2], pa.int64())})
    lake.run("load", "t", wider, status=1)
    lake.run("load", "t", wider, "--merge-schema")
    assert_schema(lake, "id BIGINT")
    assert rows(lake) == [{"id": 1}, {"id": 2}]


def test_a_null_column_fits_anything_and_makes_no_column(lake):
    lake.run("create", "t", "--schema", "id BIGINT, known DATE")
    report = lake.json("load", "t", save(lake, {"id": [0], "known": pa.nulls(1), "unknown": pa.nulls(1)}))
    assert rows(lake) == [{"id": 0, "known": None}]
    assert report["untyped"] == ["unknown"]


def test_containers_of_no_type_do_not_become_null(lake):
    lake.run(
        "create", "t", "--schema", "id BIGINT, tags ARRAY<STRING>, s STRUCT<n: INT, l: ARRAY<INT>>, e STRUCT<n: INT>"
    )
    records = [
        {"id": 0, "tags": [], "s": {"n": None, "l": []}, "e": {"n": None}},
        {"id": 1, "tags": None, "s": None, "e": None},
        {"id": 2, "tags": [None], "s": {"n": None, "l": None}, "e": None},
    ]
    report = lake.json("load", "t", save(lake, pa.Table.from_pylist([{**record, "new": []} for record in records])))
    assert rows(lake) == records
    assert report["untyped"] == ["new"]


def test_lost_nanoseconds_are_counted_and_round_as_text_does(lake):
    nanoseconds = pa.array([1000, 1001, -1], pa.timestamp("ns", "UTC"))
    assert counted(lake.json("load", "t", save(lake, {"id": [0, 1, 2], "v": nanoseconds}))) == [("v", "rounded", 2)]
    texts = ["1970-01-01T00:00:00.000001Z", "1970-01-01T00:00:00.000001001Z", "1969-12-31T23:59:59.999999999Z"]
    lake.load("text", [{"id": number, "v": text} for number, text in enumerate(texts)], "--hint", "v TIMESTAMP")
    assert rows(lake) == lake.query("text", "SELECT * FROM t ORDER BY id")
    assert rows(lake)[1]["v"] == datetime(1970, 1, 1, 0, 0, 0, 1, UTC)


def test_a_timestamp_with_no_zone_is_in_the_zone_of_the_table(lake):
    source = save(lake, {"id": [0], "instant": [NOON], "wall": [NOON]})
    lake.run("load", "t", source, "--set", "lakegate.timeZone=Asia/Shanghai", "--hint", "wall TIMESTAMP_NTZ")
    assert rows(lake) == [{"id": 0, "instant": NOON_UTC - timedelta(hours=8), "wall": NOON}]


def test_a_hint_inside_a_struct_leaves_its_other_fields_alone(lake):
    hint = "s STRUCT<wall: TIMESTAMP_NTZ, later: TIMESTAMP_NTZ>"
    lake.run("load", "t", save(lake, {"id": [0], "s": [{"wall": NOON, "raw": b"\xff"}]}), "--hint", hint)
    lake.run("load", "t", save(lake, {"id": [1], "s": [{"later": NOON}]}), "--hint", hint, "--merge-schema")
    assert [row["s"] for row in rows(lake)] == [
        {"wall": NOON, "raw": b"\xff", "later": None},
        {"wall": None, "raw": None, "later": NOON},
    ]


def test_int96_is_an_instant_in_any_year(lake):
    instants = [datetime(1600, 1, 1, tzinfo=UTC), NOON_UTC, datetime.max.replace(tzinfo=UTC)]
    source = save(lake, {"id": [0, 1, 2], "v": instants}, use_deprecated_int96_timestamps=True, store_schema=False)
    lake.run("load", "t", source, "--set", "lakegate.timeZone=Asia/Shanghai")
    assert [row["v"] for row in rows(lake)] == instants


@pytest.mark.parametrize("store_schema", [False, True])
@pytest.mark.parametrize("use_dictionary", [False, True])
def test_int96_nanoseconds_are_counted_at_any_depth(lake, store_schema, use_dictionary):
    nanos = pa.timestamp("ns")
    columns = {
        "id": [0, 1, 2],
        "v": pa.array([-1, 2000, None], nanos),
        "s": pa.array([{"l": [1, 1001, None]}, None, {"l": []}], pa.struct([("l", pa.large_list(nanos))])),
        "m": pa.array([[("k", 5)], [], None], pa.map_(pa.string(), nanos)),
    }
    options = {"store_schema": store_schema, "use_dictionary": use_dictionary}
    report = lake.json("load", "t", save(lake, columns, use_deprecated_int96_timestamps=True, **options))
    assert {it["path"]: it["count"] for it in report["conversions"]} == {"v": 1, "s.l.element": 2, "m.value": 1}
    micros = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=count) for count in (-1, 0, 1, 2)]
    assert [row["v"] for row in rows(lake)] == [micros[0], micros[3], None]
    assert [row["s"] for row in rows(lake)] == [{"l": [micros[1], micros[2], None]}, None, {"l": []}]


def test_a_typed_column_of_empty_containers_waits_for_review(lake):
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "dwd")
    columns = {
        "id": [0],
        "tags": pa.array([[]], pa.list_(pa.string())),
        "stock": pa.array([[]], pa.map_(pa.string(), pa.int64())),
    }
    assert lake.json("load", "t", save(lake, columns), "--on-violation", "quarantine")["proposals"] == [1]
    lake.run("approve", "t", "1")
    assert rows(lake) == [{"id": 0, "tags": [], "stock": []}]


def test_a_partitioned_folder_gives_the_rows_that_were_written(lake):
    places = ["a/b=c 100%", "西湖", None]
    written = [{"id": n, "day": date(2026, 1, 1 + n % 2), "place": places[n % 3], "n": n % 2} for n in range(12)]
    pq.write_to_dataset(pa.Table.from_pylist(written), lake.folder / "arrow", ["day", "place", "n"])
    # Polars leaves the columns in the files too.
    pl.DataFrame(written).write_parquet(lake.folder / "polars", partition_by=["day", "place", "n"])
    for folder in ("arrow", "polars"):
        lake.run("load", "t", folder, "--mode", "overwrite")
        assert rows(lake) == written, folder


def test_rows_quarantined_for_a_folders_value_are_written_with_it(lake):
    pq.write_to_dataset(pa.table({"id": [0, 1, 2], "month": ["01", "01", "10"]}), lake.folder / "in", ["month"])
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "dwd")
    assert lake.json("load", "t", "in", "--on-violation", "quarantine", "--hint", "month INT")["quarantined"] == 3
    lake.run("approve", "t", "1")
    expected = [{"id": 0, "month": 1}, {"id": 1, "month": 1}, {"id": 2, "month": 10}]
    assert rows(lake) == expected
    report = lake.json("load", "t", "in", "--mode", "overwrite")
    assert (rows(lake), [it["count"] for it in report["conversions"]]) == (expected, [2])


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_every_compression(lake, compression):
    lake.run("load", "t", save(lake, {"id": range(5)}, compression=compression, row_group_size=2))
    assert rows(lake) == [{"id": number} for number in range(5)]


def test_a_file_with_no_rows_still_gives_a_new_table_its_columns(lake):
    lake.run("load", "t", save(lake, {"id": pa.array([], pa.int32())}))
    assert_schema(lake, "id INT")


def test_a_cut_off_file_is_refused_by_name(lake):
    whole = lake.path(every_type(lake)).read_bytes()
    lake.fails("unreadable_input", "load", "t", lake.write("cut.parquet", whole[:-9])).names("cut.parquet")
    assert not lake.path("t/_delta_log").exists()


def test_as_polars_writes(lake):
    columns = {
        "id": pl.Series([0], dtype=pl.UInt32),
        "category": pl.Series(["a"], dtype=pl.Categorical),
        "choice": pl.Series(["b"], dtype=pl.Enum(["a", "b"])),
        "pair": pl.Series([[1.5, 2.5]], dtype=pl.Array(pl.Float32, 2)),
        "at": pl.Series([NOON], dtype=pl.Datetime("ns")),
        "items": [[{"sku": "西", "note": None}]],
        "nothing": [None],
    }
    pl.DataFrame(columns).write_parquet(lake.path("in.parquet"))
    lake.run("load", "t", "in.parquet")
    assert rows(lake) == [
        {"id": 0, "category": "a", "choice": "b", "pair": [1.5, 2.5], "at": NOON_UTC, "items": [{"sku": "西"}]}
    ]


def test_as_duckdb_writes(lake):
    token = uuid.UUID(int=7)
    duckdb.sql(f"""
        SELECT 0 AS id, 18446744073709551615::UBIGINT AS big, 1.25::DECIMAL(4,2) AS price, '{token}'::UUID AS token,
            'b'::ENUM('a', 'b') AS choice, TIMESTAMPTZ '2026-01-05 20:00:00+08' AS instant, MAP {{'k': [1]}} AS lists,
            INTERVAL '1 month 2 days 3 seconds' AS wait, struct_pack(waits := [INTERVAL 1 YEAR, NULL]) AS nested
    """).write_parquet(str(lake.path("in.parquet")))
    lake.run("load", "t", "in.parquet")
    assert rows(lake) == [
        {
            "id": 0,
            "big": 2**64 - 1,
            "price": Decimal("1.25"),
            "token": token.bytes,
            "choice": "b",
            "instant": NOON_UTC,
            "lists": [("k", [1])],
            "wait": "1 mons 2 days 3.000000000 secs",
            "nested": {"waits": ["12 mons", None]},
        }
    ]


def test_as_pandas_writes(lake):
    columns = {
        "id": [0, 1],
        "count": pd.array([3, None], dtype="Int64"),
        "score": [0.5, math.nan],
        "category": pd.Categorical(["杭州", None]),
        "at": pd.to_datetime([NOON, None]),
        "local": pd.to_datetime([NOON_UTC, None]).tz_convert("Asia/Shanghai"),
    }
    pd.DataFrame(columns).to_parquet(lake.path("in.parquet"))
    lake.run("load", "t", "in.parquet")
    first = {"id": 0, "count": 3, "score": 0.5, "category": "杭州", "at": NOON_UTC, "local": NOON_UTC}
    assert rows(lake) == [first, {**dict.fromkeys(first), "id": 1}]
