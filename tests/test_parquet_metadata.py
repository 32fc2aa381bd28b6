"""What a Parquet file keeps in its footer is part of its data."""

import lakegate
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, field, metadata, protocol

FREQUENCIES = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "3M", "W", "W-WED", "B", "D", "h", "15min", "s", "ms", "us", "ns"]


def load(lake, frame, **options):
    frame.to_parquet(lake.path("in.parquet"), **options)
    return lake.run("load", "t", "in.parquet")


def rows(lake):
    return lake.query("t", "SELECT * FROM t ORDER BY i")


def test_a_named_range_index_is_a_column_over_many_batches(lake):
    index = pd.RangeIndex(50_000, -10_000, -3, name="ticket")
    load(lake, pd.DataFrame({"i": range(len(index))}, index=index), row_group_size=7000)
    assert rows(lake) == [{"ticket": ticket, "i": i} for i, ticket in enumerate(index)]


def test_an_index_that_only_numbers_the_rows_is_none(lake):
    load(lake, pd.DataFrame({"i": [0, 1]}, index=pd.RangeIndex(5, 7)))
    assert rows(lake) == [{"i": 0}, {"i": 1}]


def test_an_index_from_before_a_filter_is_skipped(lake):
    whole = pa.Table.from_pandas(pd.DataFrame({"i": [0, 1, 2]}, index=pd.RangeIndex(5, 8, name="ticket")))
    pq.write_table(whole.slice(1), lake.path("in.parquet"))
    lake.run("load", "t", "in.parquet")
    assert rows(lake) == [{"i": 1}, {"i": 2}]


def test_an_index_with_a_columns_name_must_equal_it(lake):
    index = pd.RangeIndex(5, 7, name="i")
    pd.DataFrame({"i": [1, 2]}, index=index).to_parquet(lake.path("in.parquet"))
    lake.fails("unreadable_input", "load", "t", "in.parquet").names("named i")
    load(lake, pd.DataFrame({"i": [5, 6]}, index=index))
    assert rows(lake) == [{"i": 5}, {"i": 6}]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("way", ["file", "arrow"])
def test_periods_are_the_text_that_pandas_shows(lake, way):
    times = pd.Series(pd.to_datetime(["1931-07-06 05:04:03.020100009", "2026-12-31 23:59:59.0", None]))
    frame = pd.DataFrame({"i": range(3)} | {f"p{at}": times.dt.to_period(it) for at, it in enumerate(FREQUENCIES)})
    if way == "file":
        load(lake, frame)
    else:
        lakegate.write(lake.path("t"), pa.Table.from_pandas(frame))
    for row, (_, periods) in zip(rows(lake), frame.iterrows(), strict=True):
        assert list(row.values())[1:] == [None if pd.isna(period) else str(period) for period in periods.iloc[1:]]


def test_extension_types_are_decoded_at_any_depth(lake):
    months = pa.array(pd.Series(pd.period_range("2025-12", periods=2, freq="M")))
    columns = {
        "i": [0],
        "months": pa.ListArray.from_arrays([0, 2], months),
        "flag": pa.array([-1], pa.int8()).cast(pa.bool8()),
        "band": pa.array(pd.Series(pd.interval_range(0, 1, closed="left"))),
    }
    pq.write_table(pa.table(columns), lake.path("in.parquet"))
    lake.run("load", "t", "in.parquet")
    band = {"left": 0, "right": 1, "closed": "left"}
    assert rows(lake) == [{"i": 0, "months": ["2025-12", "2026-01"], "flag": True, "band": band}]


def count_no_rows(path):
    """Sets the count in the footer of a file of 41 rows to 0. In Thrift it lies just before the list of row groups."""
    content = path.read_bytes()
    assert content.count(b"\x16\x52\x19") == 1
    path.write_bytes(content.replace(b"\x16\x52\x19", b"\x16\x00\x19"))
    assert pq.read_metadata(path).num_rows == 0


def test_a_footer_that_counts_no_rows_loses_none(lake):
    pq.write_table(pa.table({"i": range(41)}), lake.path("in.parquet"), row_group_size=30)
    count_no_rows(lake.path("in.parquet"))
    lake.run("load", "t", "in.parquet")
    assert rows(lake) == [{"i": i} for i in range(41)]


def test_nor_does_one_inside_a_table(lake):
    log = Log(lake.path("t"))
    files = [log.add({"i": range(41)}, row_group_size=30, stats=None) for _ in range(2)]
    count_no_rows(log.folder / files[0]["add"]["path"])
    log.commit(protocol(), metadata([field("i", "long")]), *files)
    assert lake.json("status", "t")["rows"] == 82
    lake.run("optimize", "t")
    assert len(rows(lake)) == 82
