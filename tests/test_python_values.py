"""What records, pandas frames and Arrow data really contain."""

import enum
import math
import uuid
from collections import namedtuple
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import lakegate
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

NOON = datetime(2026, 1, 5, 12, tzinfo=timezone.utc)
NAN, INF = math.nan, math.inf
Point = namedtuple("Point", "x y")
Colour = enum.Enum("Colour", {"RED": "red"})


@dataclass
class Box:
    width: int


def stored(lake):
    """The type and the values of the column v, in the order of the column i."""
    column = lakegate.Table(lake.path("t")).ddl().split("v ", 1)[1].split(",\n")[0].strip()
    return "".join(column.split()), [row["v"] for row in lake.query("t", "SELECT v FROM t ORDER BY i")]


def records(values):
    return ({"i": i, "v": value} for i, value in enumerate(values))


def frame(values):
    return pd.DataFrame({"i": range(len(values)), "v": values})


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([NOON, datetime(2026, 1, 5, 12), pd.NaT], "TIMESTAMP", [NOON, NOON, None]),
        ([pd.Timestamp(NOON) + pd.Timedelta(1)], "TIMESTAMP", [NOON]),
        ([datetime(1890, 1, 1, tzinfo=ZoneInfo("Asia/Shanghai"))], "TIMESTAMP", None),
        ([np.datetime64("2026-01-05T12", "h"), np.datetime64("NaT")], "TIMESTAMP", [NOON, None]),
        ([date(2026, 1, 5)], "DATE", None),
        ([Decimal("19.90"), 3, Decimal("1E+3")], "DECIMAL(38,2)", None),
        ([b"\x00\xff", bytearray(b"a"), b""], "BINARY", None),
        ([[{"raw": b"a"}]], "ARRAY<STRUCT<raw:BINARY>>", None),
        ([b"a", "a"], "STRING", ["a", "a"]),
        ([b"\xff", "a"], "STRING", ['{"_lakegate_bytes":"/w=="}', "a"]),
        ([uuid.UUID(int=1), Colour.RED], "STRING", [str(uuid.UUID(int=1)), "red"]),
        ([time(8, 30), timedelta(days=1, milliseconds=500)], "STRING", ["08:30:00", "PT86400.5S"]),
        ([1.5, INF, -INF], "DOUBLE", None),
        (["a", NAN, pd.NA], "STRING", ["a", None, None]),
        ([1, NAN], "BIGINT", [1, None]),
        ([np.int8(1), np.uint64(2**64 - 1)], "DECIMAL(38,0)", [1, 2**64 - 1]),
        ([10**5000], "STRING", ["1" + "0" * 5000]),
        ([np.float32(0.1)], "DOUBLE", [0.1]),
        ([np.True_, False], "BOOLEAN", [True, False]),
        ([np.array([1, 2]), (3,), {4}], "ARRAY<BIGINT>", [[1, 2], [3], [4]]),
        ([Point(1, 2)], "STRUCT<x:BIGINT,y:BIGINT>", [{"x": 1, "y": 2}]),
        ([Box(3)], "STRUCT<width:BIGINT>", [{"width": 3}]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_new_column_keeps_pythons_values(lake, values, kind, expected):
    lakegate.write(lake.path("t"), records(values))
    assert stored(lake) == (kind, expected or values)


def test_nan_is_a_float_in_a_float_column_and_a_counted_null_elsewhere(lake):
    lakegate.Table.create(lake.path("t"), "x DOUBLE, n BIGINT, m MAP<INT, FLOAT>")
    report = lakegate.write(lake.path("t"), [{"x": NAN, "n": NAN, "m": {7: INF}}])
    [row] = lake.query("t")
    assert math.isnan(row["x"]) and (row["n"], row["m"]) == (None, [(7, INF)])
    assert [(conversion.path, conversion.count) for conversion in report.conversions] == [("n", 1)]


@pytest.mark.parametrize(
    ("kind", "value"),
    [("STRING", b"\xff"), ("STRING", INF), ("STRING", "\ud800"), ("BIGINT", True), ("DECIMAL(5,2)", Decimal("1.005"))],
    ids=ascii,
)
def test_a_value_is_quarantined_and_not_changed(lake, kind, value):
    lakegate.Table.create(lake.path("t"), f"i BIGINT, v {kind}")
    report = lakegate.write(lake.path("t"), records([None, value]), on_violation="quarantine")
    assert (report.written, report.quarantined, report.violations[0].examples[0].line) == (1, 1, 2)


def test_a_value_that_no_column_can_store_is_named(lake):
    with pytest.raises(TypeError, match="v.z in record 2 is a complex"):
        lakegate.write(lake.path("t"), records([None, {"z": 1j}]))
    circle = {}
    circle["self"] = circle
    with pytest.raises(ValueError, match="record 1 contains itself"):
        lakegate.write(lake.path("t"), [circle])


def test_a_generator_is_read_once_though_a_late_value_changes_a_type(lake):
    values = [*range(150_000), 0.5]
    lakegate.write(lake.path("t"), ({"v": value, "raw": b"x" * 64} for value in values))
    found = lake.query("t", "SELECT sum(v) AS v, count(raw) AS n FROM t")
    assert found == [{"v": sum(values), "n": len(values)}]


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pd.array([1, None], "Int16"), "SMALLINT", [1, None]),
        (pd.array([2**64 - 1], "UInt64"), "DECIMAL(20,0)", [2**64 - 1]),
        (pd.array([True, None], "boolean"), "BOOLEAN", [True, None]),
        (pd.array([[1], None], pd.ArrowDtype(pa.list_(pa.int32()))), "ARRAY<INT>", [[1], None]),
        (pd.Categorical(["a", None]), "STRING", ["a", None]),
        (pd.Categorical(["a", 1]), "STRING", ["a", "1"]),
        (["2026-01-05", NAN], "STRING", ["2026-01-05", None]),
        (pd.Series([date(2026, 1, 5), NOON], dtype=object), "TIMESTAMP", [NOON.replace(hour=0), NOON]),
        (pd.Series([2**70, None], dtype=object), "DECIMAL(38,0)", [2**70, None]),
        ([{"a": 1}, {"b": "x"}], "STRUCT<a:BIGINT,b:STRING>", [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
        (pd.to_datetime(["2026-01-05 20:00+08:00", None]), "TIMESTAMP", [NOON, None]),
        (pd.to_timedelta([1.5], "s"), "STRING", ["PT1.5S"]),
        (pd.period_range("2026-01", periods=1, freq="M"), "STRING", ["2026-01"]),
        (np.array([0.1, NAN], "float32"), "FLOAT", [np.float32(0.1), None]),
        ([1.0, NAN], "DOUBLE", [1.0, None]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("beside_objects", [False, True])
def test_a_new_column_keeps_pandas_values(lake, values, kind, expected, beside_objects):
    data = frame(values)
    lakegate.write(lake.path("t"), data.assign(other=[Decimal(1)] * len(data)) if beside_objects else data)
    assert stored(lake) == (kind, expected)


@pytest.mark.parametrize(
    ("kind", "values", "written"),
    [
        ("INT", [1, None], [1, None]),
        ("INT", [1, 8.25, None, INF, 3e9], [1, None]),
        ("DECIMAL(38,0)", [1, None], [1, None]),
        ("BIGINT", [1, "x", None], [1, None]),
        ("DATE", ["2026-01-05", "soon"], [date(2026, 1, 5)]),
        ("DATE", [None, None], [None, None]),
    ],
)
def test_pandas_floats_and_objects_are_validated_by_value(lake, kind, values, written):
    lakegate.Table.create(lake.path("t"), f"i BIGINT, v {kind}", set={"lakegate.aliases": "was=v"})
    report = lakegate.write(lake.path("t"), frame(values).rename(columns={"v": "WAS"}), on_violation="quarantine")
    assert (stored(lake), report.quarantined) == ((kind, written), len(values) - len(written))


def test_an_index_is_kept_unless_it_only_numbers_the_rows(lake):
    data = pd.DataFrame({"key": ["a", "b"], 7: [1, 2]})
    for number, (shaped, columns) in enumerate(
        [
            (data[data[7] > 1], ["key", "7"]),
            (data.set_index("key"), ["key", "7"]),
            (data.set_index("key", drop=False), ["key", "7"]),
            (data.set_axis(pd.date_range("2026-01-05", periods=2)), ["index", "key", "7"]),
        ]
    ):
        lakegate.write(lake.path(f"t{number}"), shaped)
        assert lakegate.Table(lake.path(f"t{number}")).schema().names == columns
    with pytest.raises(lakegate.InvalidRequest, match="named key"):
        lakegate.write(lake.path("t"), data.rename_axis("key"))


def test_polars_views_categories_and_nulls(lake):
    data = pl.DataFrame(
        {
            "view": ["skipped", "a string that is too long to be inlined"],
            "kind": pl.Series(["x", "y"], dtype=pl.Categorical),
            "small": pl.Series([0, 255], dtype=pl.UInt8),
            "at": pl.Series([0, 1_767_614_400_000_000_001]).cast(pl.Datetime("ns")),
            "deep": [{"tags": ["a"]}, {"tags": ["b", None]}],
            "nothing": [None, None],
        }
    )
    report = lakegate.write(lake.path("t"), data.slice(1))
    assert lake.query("t") == [data.drop("nothing").row(1, named=True) | {"at": NOON}]
    assert (report.untyped, [conversion.path for conversion in report.conversions]) == (["nothing"], ["at"])


def test_sliced_nested_arrow_keeps_its_rows(lake):
    rows = [{"i": i, "s": {"t": {"n": i}, "l": [str(i)] * (i % 3)} if i % 4 else None} for i in range(40)]
    lakegate.write(lake.path("t"), pa.Table.from_pylist(rows).slice(13, 11))
    assert lake.query("t", "SELECT * FROM t ORDER BY i") == rows[13:24]
