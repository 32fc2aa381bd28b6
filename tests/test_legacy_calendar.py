"""Files in Spark's legacy calendar give the values that Spark reads. tests/matrix compares with Spark itself."""

import json
from datetime import date, datetime, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, field, metadata, protocol

# What the legacy calendar stores for 1400-03-15, and for noon of that day in Tokyo, whose mean time is +09:18:59.
STORED_DAY, DAY = date(1400, 3, 24), date(1400, 3, 15)
STORED_NOON, NOON = datetime(1400, 3, 24, 3, tzinfo=timezone.utc), datetime(1400, 3, 15, 2, 41, 1, tzinfo=timezone.utc)
MODERN = datetime(2026, 1, 5, tzinfo=timezone.utc)
LEGACY = {"version": "3.5.6", "legacyDateTime": "", "timeZone": "Asia/Tokyo"}


def spark_rows(columns, keys):
    return pa.table(columns, metadata={f"org.apache.spark.{key}": value for key, value in keys.items()})


def save(lake, columns, keys, **options):
    pq.write_table(spark_rows(columns, keys), lake.path("in.parquet"), **options)
    return "in.parquet"


def load(lake, columns, keys, **options):
    lake.run("load", "t", save(lake, columns, keys, **options))


@pytest.mark.parametrize(
    ("keys", "int96", "day", "noon"),
    [
        (LEGACY, False, DAY, NOON),
        (LEGACY, True, DAY, STORED_NOON),
        ({"version": "3.5.6", "legacyINT96": "", "timeZone": "Asia/Tokyo"}, True, STORED_DAY, NOON),
        ({"version": "3.0.3", "timeZone": "Asia/Tokyo"}, True, STORED_DAY, NOON),
        ({"version": "2.4.8", "timeZone": "Asia/Tokyo"}, False, DAY, NOON),
        ({"version": "3.5.6"}, True, STORED_DAY, STORED_NOON),
        ({}, False, STORED_DAY, STORED_NOON),
    ],
)
def test_the_footer_says_which_values_are_rebased(lake, keys, int96, day, noon):
    nested = pa.array(
        [[(STORED_DAY, [STORED_NOON, None, MODERN])]], pa.map_(pa.date32(), pa.list_(pa.timestamp("ms", "UTC")))
    )
    load(lake, {"s": [{"n": 1, "at": STORED_NOON}], "m": nested}, keys, use_deprecated_int96_timestamps=int96)
    assert lake.query("t") == [{"s": {"n": 1, "at": noon}, "m": [(day, [noon, None, MODERN])]}]


def test_a_timestamp_with_no_zone_is_never_rebased(lake):
    load(lake, {"wall": [STORED_NOON.replace(tzinfo=None)]}, LEGACY)
    assert lake.query("t") == [{"wall": STORED_NOON}]


@pytest.mark.parametrize(
    ("keys", "old", "cause"),
    [
        ({"version": "2.4.8"}, STORED_NOON, "time zone"),
        (LEGACY | {"timeZone": "Asia/Manila"}, STORED_NOON, "time zone"),
        ({"sql.parquet.row.metadata": "{}"}, STORED_DAY, "calendar"),
    ],
)
def test_only_what_cannot_be_rebased_is_refused(lake, keys, old, cause):
    refusal = lake.fails("unreadable_input", "load", "t", save(lake, {"born": [old]}, keys)).names("born", cause)
    assert "Parquet file" not in refusal["error"], "the file is not damaged"
    load(lake, {"born": [MODERN]}, keys)
    assert lake.query("t") == [{"born": MODERN}]


def legacy_table(lake, keys):
    """Two files, with statistics as a writer takes them from the footer."""
    log, bounds = Log(lake.path("t")), {"day": str(STORED_DAY), "at": STORED_NOON.isoformat()}
    stats = json.dumps({"numRecords": 1, "minValues": bounds, "maxValues": bounds})
    files = [
        log.add(spark_rows({"n": [n], "day": [STORED_DAY], "at": [STORED_NOON]}, keys), stats=stats) for n in (1, 2)
    ]
    log.commit(protocol(), metadata([field("n", "long"), field("day", "date"), field("at", "timestamp")]), *files)


def test_a_table_is_queried_and_rewritten_with_the_rebased_values(lake):
    legacy_table(lake, LEGACY)
    for condition in (f"day = DATE '{DAY}'", f"at = TIMESTAMP '{NOON:%F %T}Z'"):
        found = lake.lines("sql", "--warehouse", ".", "-e", f"SELECT sum(n) AS n FROM t WHERE {condition}")
        assert found == [{"n": 3}], condition
    lake.run("optimize", "t")
    assert lake.query("t", 'SELECT DISTINCT day, "at" FROM t') == [{"day": DAY, "at": NOON}]
    assert {row["day"] for row in lake.lines("read", "t")} == {str(DAY)}


def test_a_table_that_cannot_be_rebased_is_not_rewritten(lake):
    legacy_table(lake, {"version": "2.4.8"})
    lake.fails("damaged", "optimize", "t", status=2).names("time zone")
    assert lake.delta("t").version() == 0
