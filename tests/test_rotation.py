"""Logs that are rotated, archived or caught half written between loads."""

import gzip
import json
import os
import time

import pytest

# File systems keep times in ticks of a few milliseconds.
TICK = 0.02


def append(lake, name, *ids, text=""):
    lake.path(name).parent.mkdir(parents=True, exist_ok=True)
    with lake.path(name).open("a") as file:
        file.write("".join(f'{{"id":{number}}}\n' for number in ids) + text)
    time.sleep(TICK)


def compress(lake, name, archive, keep=False):
    status = lake.path(name).stat()
    lake.write(archive, gzip.compress(lake.path(name).read_bytes()))
    os.utime(lake.path(archive), ns=(status.st_atime_ns, status.st_mtime_ns))
    if not keep:
        lake.path(name).unlink()
    time.sleep(TICK)


def move(lake, name, to):
    lake.path(name).rename(lake.path(to))


def rows(lake, *columns):
    return sorted(tuple(row[name] for name in columns) for row in lake.lines("read", "t"))


def ids(lake):
    return [number for (number,) in rows(lake, "id")]


def forget_identities(lake):
    """Leaves the entries as ledger format 1 had them."""
    for path in lake.path("t/_lakegate/heads").iterdir():
        head = json.loads(path.read_text())
        if loaded := head["ledger"].get("intake", {}).get("loaded"):
            loaded["recent"] = {key: entry for key, entry in loaded["recent"].items() if "\0" not in key}
            for entry in loaded["recent"].values():
                for content in entry["contents"]:
                    del content["file"]
            path.write_text(json.dumps(head))
    time.sleep(TICK)


@pytest.mark.parametrize("loads_between", [False, True])
def test_links_in_two_partition_folders_are_two_files(lake, loads_between):
    append(lake, "in/d=1/p.json", 1)
    if loads_between:
        lake.run("load", "t", "in")
    lake.path("in/d=2").mkdir()
    os.link(lake.path("in/d=1/p.json"), lake.path("in/d=2/p.json"))
    lake.run("load", "t", "in")
    move(lake, "in", "moved")
    lake.run("load", "t", "moved")
    assert rows(lake, "id", "d") == [(1, 1), (1, 2)]


def test_the_same_content_and_time_in_another_partition_folder_is_new(lake):
    for day in (1, 2):
        path = lake.path(lake.write(f"in/d={day}/p.json", [{"id": 1}]))
        os.utime(path, (1_700_000_000, 1_700_000_000))
        lake.run("load", "t", "in")
        path.unlink()
    assert rows(lake, "id", "d") == [(1, 1), (1, 2)]


@pytest.mark.parametrize(
    ("name", "archive"),
    [
        ("in/a.log.1", "in/a.log.2.gz"),
        ("in/a.1.log", "in/a.2.log.gz"),
        ("in/a.log", "old/a.log.1.gz"),
        ("in/a.log", "in/2026/01/a-01-05-2026-1.log.gz"),
        ("in/a.log", "in/20260105-a.log.gz"),
    ],
)
def test_a_log_that_grew_before_it_was_archived_is_written_once(lake, name, archive):
    append(lake, name, 1)
    lake.run("load", "t", "in")
    append(lake, name, 2)
    compress(lake, name, archive)
    lake.run("load", "t", archive)
    assert ids(lake) == [1, 2]


def test_a_compressed_copy_of_a_log_that_goes_on_is_skipped(lake):
    for number in (1, 3):
        append(lake, "in/a.log", number)
        lake.run("load", "t", "in")
        append(lake, "in/a.log", number + 1)
        compress(lake, "in/a.log", f"in/a.log.{number}.gz", keep=True)
    lake.run("load", "t", "in")
    assert ids(lake) == [1, 2, 3, 4]


def test_the_first_rotation_after_an_upgrade_loads_no_archive_again(lake):
    for number, name in enumerate(["a.log.2", "a.log.1", "a.log", "monday.jsonl"]):
        append(lake, f"in/{name}", number)
    lake.run("load", "t", "in")
    forget_identities(lake)
    lake.path("in/monday.jsonl").unlink()
    append(lake, "in/tuesday.jsonl", 3)
    lake.run("load", "t", "in/tuesday.jsonl")
    compress(lake, "in/a.log.2", "in/oldest.gz")
    move(lake, "in/a.log.1", "in/a.log.2")
    move(lake, "in/a.log", "in/a.log.1")
    append(lake, "in/a.log", 4)
    for _ in range(2):
        lake.run("load", "t", "in")
        assert ids(lake) == [0, 1, 2, 3, 3, 4]


@pytest.mark.parametrize("rotated", ["a.csv.1", "a.csv-20260105", "a.csv.2026-01-05T10", "a.csv.old"])
def test_a_rotated_csv_file_is_still_csv(lake, rotated):
    append(lake, "in/a.csv", text="id,note\n1,a\n")
    lake.run("load", "t", "in")
    append(lake, "in/a.csv", text="2,b\n")
    move(lake, "in/a.csv", f"in/{rotated}")
    lake.run("load", "t", "in")
    assert ids(lake) == [1, 2]


def test_half_a_json_line_waits_for_its_end_and_blocks_nothing(lake):
    append(lake, "in/a.log", 1)
    for number, piece in enumerate(['{"i', 'd":2,"x":-', "1."], 10):
        append(lake, "in/a.log", text=piece)
        append(lake, "in/b.log", number)
        report = lake.json("load", "t", "in")
        assert any("in/a.log: its last line is half written" in note for note in report["notes"])
    append(lake, "in/a.log", text="5}\n")
    lake.run("load", "t", "in", "--merge-schema")
    assert ids(lake) == [1, 2, 10, 11, 12]


def test_half_a_json_line_is_a_violation_once_its_file_is_finished(lake):
    append(lake, "in/a.jsonl", 1, text='{"id":2')
    lake.run("load", "t", "in/a.jsonl", status=1)
    lake.run("load", "t", "in", "--mode", "overwrite", status=1)
    lake.run("load", "t", "in")
    os.utime(lake.path("in/a.jsonl"), (time.time() - 7200,) * 2)
    lake.run("load", "t", "in", status=1)
    lake.run("load", "t", "in", "--on-violation", "quarantine")
    assert (ids(lake), len(lake.lines("quarantine", "list", "t"))) == ([1], 1)


ZONE = ("policy", "t", "--set", "lakegate.timeZone=Asia/Shanghai")
RENAME = ("alter", "t", "--rename", "n=m", "--rewrite")
RETYPE = ("alter", "t", "--type", "at STRING", "--rewrite")


@pytest.mark.parametrize("changes", [[ZONE], [RENAME], [RETYPE], [ZONE, RENAME, RETYPE]])
def test_a_cut_row_is_replaced_after_the_table_has_changed(lake, changes):
    append(lake, "in/a.csv", text="id,at,n\n1,2026-01-01 10:00:00,5\n2,2026-01-01 10:00:00,12")
    lake.run("load", "t", "in")
    for change in changes:
        lake.run(*change)
    append(lake, "in/a.csv", text="345\n")
    assert lake.json("load", "t", "in", "--merge-schema")["superseded"] == 1
    assert (ids(lake), rows(lake, "id", "n")[1]) == ([1, 2], (2, 12345))


def test_a_cut_row_whose_version_has_left_the_log_refuses_the_load(lake):
    append(lake, "in/a.csv", text="id,at,n\n1,2026-01-01 10:00:00,12")
    lake.run("load", "t", "in")
    lake.run(*ZONE)
    lake.delta("t").create_checkpoint()
    lake.path(f"t/_delta_log/{0:020}.json").unlink()
    append(lake, "in/a.csv", text="345\n")
    lake.fails("would_duplicate", "load", "t", "in").advises("again")
    assert ids(lake) == [1]
