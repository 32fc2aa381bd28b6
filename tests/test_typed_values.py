"""Bytes, text, times and floats keep their meaning in a column of another type, by every way that leads there."""

import json
import uuid
from datetime import datetime, timezone
from decimal import Decimal

import lakegate
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

KEY = uuid.UUID("c0ffee00-1234-4abc-9def-0123456789ab")
LENIENT = ["--set", "lakegate.validation=lenient"]
REVIEWED = ["--set", "lakegate.evolution=review"]
SHANGHAI = ["--set", "lakegate.timeZone=Asia/Shanghai"]
QUARANTINE = ["--on-violation", "quarantine"]
LATE_EVENING = datetime(2026, 3, 8, 22, 30, tzinfo=timezone.utc)
NEXT_MORNING = "2026-03-09T06:30:00+08:00"


def save(lake, values, name="in.parquet", **more):
    pq.write_table(pa.table({"i": range(len(values)), "v": values, **more}), lake.path(name), store_schema=False)
    return name


def create(lake, kind, *flags):
    lake.run("create", "t", "--schema", f"i BIGINT, v {kind}" if kind else "i BIGINT", *flags)


def stored(lake, column="v"):
    return [row[column] for row in lake.query("t", f"SELECT {column} FROM t ORDER BY i")]


def rescued(lake):
    return [text and json.loads(text) for text in stored(lake, "_rescued_data")]


AS_TEXT = [
    (pa.array(["苏州".encode(), b"", None]), "STRING", ["苏州", "", None]),
    (pa.array([KEY.bytes], pa.uuid()), "STRING", [str(KEY)]),
    (pa.array([[b"ab", None]]), "ARRAY<STRING>", [["ab", None]]),
    (pa.array([{"a": b"ab"}]), "STRUCT<a: STRING>", [{"a": "ab"}]),
    (pa.array([[(b"k", b"ab")]], pa.map_(pa.binary(), pa.binary())), "MAP<STRING, STRING>", [[("k", "ab")]]),
    (pa.ListArray.from_arrays([0, 1], pa.array([KEY.bytes], pa.uuid())), "ARRAY<STRING>", [[str(KEY)]]),
]


@pytest.mark.parametrize(("values", "kind", "expected"), AS_TEXT)
@pytest.mark.parametrize("way", ["load", "replay", "declared", "arrow"])
def test_bytes_fill_a_string_column_as_their_text(lake, way, values, kind, expected):
    create(lake, kind)
    if way == "arrow":
        lakegate.write(lake.path("t"), pa.table({"i": range(len(values)), "v": values}))
    elif way == "load":
        lake.run("load", "t", save(lake, values))
    else:
        flags = ["--schema", f"i BIGINT, v {kind}"] if way == "declared" else []
        source = save(lake, values, extra=[1] * len(values))
        assert lake.json("load", "t", source, *QUARANTINE, *flags)["quarantined"] == len(values)
        lake.run("quarantine", "replay", "t", "--without", "extra")
    assert stored(lake) == expected


def test_bytes_that_are_not_text_are_quarantined_or_rescued(lake):
    create(lake, "STRING")
    [violation] = lake.json("load", "t", save(lake, [b"ok", b"\xff\xfe"]), status=1)["violations"]
    assert (violation["count"], "not UTF-8" in violation["reason"]) == (1, True)
    lake.run("policy", "t", *LENIENT)
    lake.run("load", "t", "in.parquet")
    lake.run("quarantine", "replay", "t")
    assert (stored(lake), rescued(lake)) == (["ok", None], [None, {"v": {"_lakegate_bytes": "//4="}}])


def test_base64_of_bytes_is_no_number(lake):
    create(lake, "BIGINT", *LENIENT)
    lake.run("load", "t", save(lake, [b"\xd7m\xf8", b"42"]))
    assert (stored(lake), rescued(lake)) == ([None, 42], [{"v": {"_lakegate_bytes": "1234"}}, None])


@pytest.mark.parametrize(("values", "kind", "expected"), AS_TEXT[:4])
def test_a_binary_column_is_retyped_to_its_text(lake, values, kind, expected):
    lake.run("load", "t", save(lake, values))
    lake.run("alter", "t", "--type", f"v {kind}", "--rewrite")
    assert stored(lake) == expected


def test_a_column_with_other_bytes_is_not_retyped(lake):
    lake.run("load", "t", save(lake, [b"\xff"]))
    lake.fails("value_would_change", "alter", "t", "--type", "v STRING", "--rewrite")


def test_approving_text_for_a_binary_column_keeps_both(lake):
    create(lake, "BINARY", *REVIEWED)
    lake.run("load", "t", save(lake, [b"Oslo"]))
    [proposal] = lake.json("load", "t", save(lake, [None, "Bern"], "text.parquet"), *QUARANTINE)["proposals"]
    lake.run("approve", "t", proposal)
    assert sorted(filter(None, stored(lake))) == ["Bern", "Oslo"]


@pytest.mark.parametrize(("values", "kind", "expected"), AS_TEXT[:4])
def test_rescued_bytes_move_into_a_string_column_as_text(lake, values, kind, expected):
    create(lake, None, *LENIENT)
    lake.run("load", "t", save(lake, values))
    lake.run("alter", "t", "--add", f"v {kind}")
    lake.run("quarantine", "replay", "t")
    assert (stored(lake), set(rescued(lake))) == (expected, {None})


@pytest.mark.parametrize("validation", ["strict", "lenient"])
@pytest.mark.parametrize("source", ["parquet", "records"])
def test_approved_bytes_fill_a_new_binary_column(lake, source, validation):
    create(lake, None, *REVIEWED, "--set", f"lakegate.validation={validation}")
    data = lake.path(save(lake, [b"\xff"])) if source == "parquet" else [{"i": 0, "v": b"\xff"}]
    [proposal] = lakegate.write(lake.path("t"), data, on_violation="quarantine").proposals
    lake.run("approve", "t", proposal)
    assert stored(lake) == [b"\xff"]


def test_typed_text_becomes_its_own_bytes(lake):
    create(lake, "BINARY", *LENIENT)
    report = lake.json("load", "t", save(lake, ["Oslo", "苏州"]))
    assert stored(lake) == [b"Oslo", "苏州".encode()]
    assert [(it["kind"], it["count"]) for it in report["conversions"]] == [("from_text", 2)]


def test_a_string_column_is_retyped_to_its_own_bytes(lake):
    lake.run("load", "t", save(lake, ["Oslo"]))
    lake.run("alter", "t", "--type", "v BINARY", "--rewrite")
    assert stored(lake) == [b"Oslo"]


def test_rescued_text_is_not_decoded_into_a_binary_column(lake):
    create(lake, None, *LENIENT)
    lake.run("load", "t", save(lake, ["Oslo"]))
    lake.run("alter", "t", "--add", "v BINARY")
    lake.run("quarantine", "replay", "t")
    assert (stored(lake), rescued(lake)) == ([None], [{"v": "Oslo"}])


@pytest.mark.parametrize("data", [[{"i": 0, "v": "Oslo"}], pd.DataFrame({"i": [0], "v": ["Oslo"]})], ids=type)
def test_pythons_text_is_no_base64(lake, data):
    create(lake, "BINARY")
    assert lakegate.write(lake.path("t"), data, on_violation="quarantine").quarantined == 1
    assert lake.json("quarantine", "replay", "t")["written"] == 0


def test_pythons_bytes_fill_a_string_column_as_their_text(lake):
    create(lake, "STRING")
    lakegate.write(lake.path("t"), [{"i": 0, "v": "苏州".encode()}])
    assert stored(lake) == ["苏州"]


def test_a_typed_instant_that_becomes_text_keeps_its_local_day(lake):
    create(lake, "STRING", *LENIENT, *SHANGHAI)
    mean_time, last = datetime(1889, 12, 31, 15, 54, 17, tzinfo=timezone.utc), datetime.max.replace(tzinfo=timezone.utc)
    lake.run("load", "t", save(lake, [LATE_EVENING, mean_time, last]))
    assert stored(lake) == [NEXT_MORNING, "1890-01-01T00:00:00+08:05:43", "9999-12-31T23:59:59.999999Z"]
    lake.run("alter", "t", "--type", "v TIMESTAMP", "--rewrite")
    assert stored(lake) == [LATE_EVENING, mean_time, last]


def test_an_approval_that_makes_times_text_keeps_their_local_day(lake):
    create(lake, "TIMESTAMP", *REVIEWED, *SHANGHAI)
    lake.run("load", "t", save(lake, [LATE_EVENING]))
    [proposal] = lake.load("t", [{"i": 1, "v": "soon"}], *QUARANTINE)["proposals"]
    lake.run("approve", "t", proposal)
    assert stored(lake) == [NEXT_MORNING, "soon"]


def test_a_rescued_instant_keeps_its_local_day(lake):
    create(lake, None, *LENIENT, *SHANGHAI)
    lake.run("load", "t", save(lake, [{"at": [LATE_EVENING]}]))
    assert rescued(lake) == [{"v": {"at": [NEXT_MORNING]}}]


@pytest.mark.parametrize("kind", ["BIGINT", "DECIMAL(38,0)"])
@pytest.mark.parametrize(("float_type", "limit"), [(pa.float64(), 2**53), (pa.float32(), 2**24)])
def test_a_float_that_several_integers_share_is_none_of_them(lake, kind, float_type, limit):
    values = pa.array([float(limit - 1), float(limit), -8.0 * limit], float_type)
    create(lake, kind, *LENIENT)
    assert lake.json("load", "t", save(lake, values))["rescued"] == 2
    assert stored(lake) == [limit - 1, None, None]
    lake.run("load", "u", "in.parquet")
    lake.run("alter", "u", "--type", f"v {kind}", "--rewrite", status=1)


def test_a_frames_large_floats_are_no_integers(lake):
    create(lake, "BIGINT")
    report = lakegate.write(lake.path("t"), pd.DataFrame({"i": [0, 1], "v": [7.0, 3.3e17]}), on_violation="quarantine")
    assert (stored(lake), report.quarantined) == ([7], 1)


def test_a_whole_decimal_is_an_integer_however_large(lake):
    lake.run("load", "t", save(lake, pa.array([Decimal(2**60)], pa.decimal128(30, 2))))
    lake.run("alter", "t", "--type", "v BIGINT", "--rewrite")
    assert stored(lake) == [2**60]


@pytest.mark.parametrize(
    ("zone", "text", "cause"),
    [
        ("America/Chicago", "9999-12-31 23:59:59", "outside the years 1 to 9999"),
        ("Asia/Shanghai", "0001-01-01", "outside the years 1 to 9999"),
        ("Europe/Berlin", "2026-03-29 02:30:00", "the clocks skipped"),
    ],
)
@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_a_time_that_its_zone_rules_out_is_refused_with_the_cause(lake, zone, text, cause, ending):
    create(lake, "TIMESTAMP", "--set", f"lakegate.timeZone={zone}")
    source = lake.write(f"in.{ending}", f"i,v\n0,{text}\n" if ending == "csv" else [{"i": 0, "v": text}])
    lake.fails("schema_violation", "load", "t", source).names(cause, zone)


@pytest.mark.parametrize("way", ["json", "python"])
def test_an_object_with_a_field_called_bytes_is_not_bytes(lake, way):
    create(lake, "STRING", *LENIENT)
    records = [{"i": 0, "v": {"bytes": "MTIz"}, "w": {"bytes": "MTIz"}}]
    lake.load("t", records) if way == "json" else lakegate.write(lake.path("t"), records)
    lake.run("alter", "t", "--add", "w BINARY")
    lake.run("quarantine", "replay", "t")
    assert (stored(lake), stored(lake, "w")) == ([None], [None])
    assert rescued(lake) == [{"v": {"bytes": "MTIz"}, "w": {"bytes": "MTIz"}}]


@pytest.mark.parametrize("kind", ["STRUCT<bytes: STRING>", "MAP<STRING, STRING>"])
def test_rescued_bytes_do_not_move_into_a_column_of_objects(lake, kind):
    create(lake, None, *LENIENT)
    lake.run("load", "t", save(lake, [b"123"], w=[[b"123"]]))
    lake.run("alter", "t", "--add", f"v {kind}, w ARRAY<{kind}>")
    lake.run("quarantine", "replay", "t")
    tag = {"_lakegate_bytes": "MTIz"}
    assert (stored(lake), stored(lake, "w"), rescued(lake)) == ([None], [None], [{"v": tag, "w": [tag]}])
