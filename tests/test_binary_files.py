"""Avro and ORC files, and workbooks."""

import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import openpyxl
import pyarrow as pa
import pytest
import xlwt
from pyarrow import orc

SCHEMA = {"type": "record", "name": "A", "fields": [{"name": "id", "type": "long"}, {"name": "s", "type": "string"}]}


def rows(lake):
    return lake.query("t", "SELECT * FROM t ORDER BY id")


def workbook(lake, name="a.xlsx", **sheets):
    book = openpyxl.Workbook()
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    book.save(lake.path(name))
    return name


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz"])
def test_an_avro_file_loads_whole_or_not_at_all(lake, codec):
    records = [{"id": n, "s": "西\n" * (n % 5)} for n in range(30_000)]
    with lake.path("a.avro").open("wb") as file:
        fastavro.writer(file, SCHEMA, records, codec=codec)
    lake.write("cut.avro", lake.path("a.avro").read_bytes()[:-20])
    lake.fails("unreadable_input", "load", "t", "cut.avro")
    for _ in range(2):
        lake.run("load", "t", "a.avro")
    assert rows(lake) == records


@pytest.mark.parametrize("compression", ["uncompressed", "zlib", "snappy", "zstd", "lz4"])
def test_an_orc_file_keeps_its_types(lake, compression):
    record = {"id": 1, "price": Decimal("1.50"), "end": datetime(9999, 12, 31, tzinfo=UTC), "s": {"tags": ["西", None]}}
    orc.write_table(pa.Table.from_pylist([record]), lake.path("000000_0"), compression=compression)
    lake.run("load", "t", "000000_0")
    assert rows(lake) == [record]
    lake.write("cut.orc", lake.path("000000_0").read_bytes()[:-9])
    lake.fails("unreadable_input", "load", "t", "cut.orc")


def test_late_nanoseconds_in_orc_are_counted(lake):
    times = pa.array([0] * 20_000 + [1_001], pa.timestamp("ns", "UTC"))
    orc.write_table(pa.table({"id": range(20_001), "at": times}), lake.path("a.orc"))
    report = lake.json("load", "t", "a.orc")
    assert (report["written"], [it["count"] for it in report["conversions"]]) == (20_001, [1])


def test_cells_keep_their_types_under_a_title_and_above_totals(lake):
    header = ["id", "code", "said", "at", "clock", "ok", "amount"]
    lines = [[n, "12", 'a,"b"\n#c', datetime(2026, 1, n, 8, 30), time(8, 5), True, 1.234 * n] for n in (1, 2, 3)]
    totals = ["合计", None, None, None, None, None, 7.404]
    lake.run("load", "t", workbook(lake, 订单=[[None, "一月"], [], *([None, *it] for it in [header, *lines, totals])]))
    expected = {"id": 1, "code": "12", "said": 'a,"b"\n#c', "at": datetime(2026, 1, 1, 8, 30, tzinfo=UTC)}
    assert (len(rows(lake)), rows(lake)[0]) == (3, expected | {"clock": "08:05:00", "ok": True, "amount": 1.234})


@pytest.mark.parametrize("cell", ["#N/A", "=1+1"])
def test_an_error_or_a_formula_with_no_value_is_a_violation(lake, cell):
    name = workbook(lake, a=[["id", "note"], [1, "x"], [2, cell], [3, "y"]])
    lake.run("load", "t", name, "--on-violation", "quarantine")
    assert [(it["line"], it["code"]) for it in lake.lines("quarantine", "list", "t")] == [(3, "error_cell")]


def test_a_number_that_has_lost_digits_is_no_id(lake):
    lake.run("create", "t", "--schema", "id BIGINT")
    lake.fails("schema_violation", "load", "t", workbook(lake, a=[["id"], [3.30106199001011e17]]))


def test_each_sheet_is_loaded_once(lake):
    name = workbook(lake, jan=[["id"], [1]], feb=[["id"], [2]])
    for sheet in ["jan", "feb", "JAN", "feb"]:
        lake.run("load", "t", name, "--sheet", sheet)
    name = workbook(lake, "b.xlsx", mar=[["id"], [3]])
    lake.run("load", "t", name)
    lake.run("load", "t", name, "--sheet", "mar")
    assert rows(lake) == [{"id": 1}, {"id": 2}, {"id": 3}]


def test_an_old_workbook_is_read_too(lake):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for column, (name, value) in enumerate({"id": 1, "zip": "01234", "day": date(2026, 1, 5)}.items()):
        sheet.write(0, column, name)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str="yyyy-mm-dd" if name == "day" else "General"))
    book.save(lake.path("a.xls"))
    lake.run("load", "t", "a.xls")
    assert rows(lake) == [{"id": 1, "zip": "01234", "day": date(2026, 1, 5)}]


def test_an_archive_past_the_limit_is_refused(lake):
    with zipfile.ZipFile(lake.path("a.xlsx"), "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.filelist[0].file_size = 2**30 + 1
    assert "1 GiB" in lake.run("load", "t", "a.xlsx", status=1).stderr
