"""What other engines need of our files and our log. tests/matrix shows that they do."""

import re
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, both_read, column
from deltalake import write_deltalake

# VISITS, as lakegate wrote them under ledger format 1.
MISREAD = Path(__file__).parent / "fixtures" / "0.1.0" / "misread"
VISITS = [
    {"id": n, "mail": f"m{n}@example.org" if n % 5 else None, "born": "1500-06-01", "city": city, "hour": hour}
    for n, (city, hour) in enumerate([("西安", "2026-03-01T02:00:00Z"), ("c++", "2026-03-01T03:00:00.5Z")] * 50)
]


def assert_portable(lake, table):
    adds = pa.table(lake.delta(table).get_add_actions()).num_rows
    latest = Log(lake.path(table)).actions("add")
    assert len(latest) == adds
    assert {add["partitionValues"]["hour"] for add in latest} == {
        "2026-03-01 02:00:00.000000",
        "2026-03-01 03:00:00.500000",
    }
    for add in latest:
        assert re.fullmatch(r"[\w=./-]+", add["path"], re.ASCII)
        footer = pq.read_metadata(lake.path(table) / add["path"])
        assert footer.metadata[b"org.apache.spark.version"] >= b"3.1.0"
        encodings = {it for n in range(footer.num_columns) for it in footer.row_group(0).column(n).encodings}
        assert encodings <= {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED"}


def test_new_files_are_portable(lake):
    lake.load("t", VISITS, "--partition-by", "city,hour")
    assert_portable(lake, "t")
    assert sorted((row["id"], row["city"]) for row in lake.query("t")) == [(it["id"], it["city"]) for it in VISITS]
    lake.run("verify", "t")


def test_repair_makes_old_files_portable_with_no_change_of_rows(lake):
    shutil.copytree(MISREAD, lake.path("lake/t"))
    rows = sorted(lake.query("lake/t"), key=repr)
    problems = lake.json("verify", "lake/t", status=1)["problems"]
    assert len(problems) == 4 and all("lakegate repair lake/t" in problem for problem in problems)
    assert lake.json("repair", "lake/t", "--dry-run")["files_rewritten"] == 2

    assert [table["files_rewritten"] for table in lake.json("repair", "lake")["tables"]] == [2]
    assert_portable(lake, "lake/t")
    assert not any(add["dataChange"] for add in Log(lake.path("lake/t")).actions("add"))
    assert sorted(lake.query("lake/t"), key=repr) == rows
    lake.run("verify", "lake/t")
    assert lake.json("repair", "lake/t")["files_rewritten"] == 0


def test_a_table_outside_utc_names_the_zone_of_its_partitions_unless_that_is_turned_off(lake):
    lake.load("t", VISITS, "--partition-by", "city,hour", "--set", "lakegate.timeZone=Asia/Shanghai")
    rows, spelt = lake.query("t", "SELECT * FROM t ORDER BY id"), Log(lake.path("t")).actions("add")
    assert min(add["partitionValues"]["hour"] for add in spelt) == "2026-03-01T02:00:00.000000Z"
    lake.run("verify", "t")
    lake.run("policy", "t", "--set", "lakegate.zonedPartitions=false")
    lake.run("repair", "t")
    assert_portable(lake, "t")
    assert lake.query("t", "SELECT * FROM t ORDER BY id") == rows


def test_an_exclusive_table_has_every_reader_and_one_writer(lake):
    def append_from_outside():
        write_deltalake(lake.path("t"), pa.table({"id": [9]}), mode="append")

    lake.load("t", [{"id": 1}], "--layer", "ads")
    lake.run("policy", "t", "--set", "lakegate.exclusive=true")
    with pytest.raises(Exception, match="lakegate"):
        append_from_outside()
    lake.load("t", [{"id": 2}])
    assert both_read(lake) == lake.polars("t").sort("id").collect().to_dicts() == [{"id": 1}, {"id": 2}]

    asked = lake.json("policy", "t", "--set", "lakegate.exclusive=false", "--by", "author", status=1)
    assert lake.delta("t").protocol().min_writer_version == 7
    lake.run("approve", "t", asked["proposal"], "--by", "lead")
    assert lake.delta("t").protocol().min_writer_version == 2
    append_from_outside()
    assert column(lake, "id") == [1, 2, 9]
