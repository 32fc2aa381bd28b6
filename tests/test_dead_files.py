"""Files in a folder that are not its records, on disk and in S3: those that a commit log rules out, and manifests."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

QUERY_ID = "5e1f0c2a-7d41-4b6e-9a03-c8d2f1e4b7a9"


class Place:
    def __init__(self, put, url):
        self.put, self.url = put, url


@pytest.fixture(params=["disk", "s3"])
def place(request, lake):
    if request.param == "disk":
        return Place(lake.write, str)
    bucket = request.getfixturevalue("s3")
    return Place(bucket.put, bucket.url)


def parquet(*numbers):
    content = io.BytesIO()
    pq.write_table(pa.table({"n": numbers}), content)
    return content.getvalue()


def loaded(lake, source):
    lake.run("load", "t", source, "--mode", "overwrite")
    return sorted(row["n"] for row in lake.query("t"))


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/00001-7b1e.metadata.json", "Iceberg"),
        ("metadata/v3.metadata.json", "Iceberg"),
        ("snapshot/snapshot-1", "Paimon"),
    ],
)
def test_no_way_into_a_table_loads_its_files(lake, place, log, kind):
    place.put(f"db/src/{log}", "{}")
    place.put("db/src/data/day=1/a.parquet", parquet(1))
    for way in [
        "db",
        "db/src",
        "db/*/data/*/*.parquet",
        "db/src/**/*.parquet",
        "db/src/data",
        "db/src/data/day=1/a.parquet",
    ]:
        lake.fails("invalid_input", "load", "t", place.url(way), status=2).names(kind)


def test_folders_that_only_look_like_logs_stop_nothing(lake, place):
    place.put("in/metadata/a.parquet.metadata.json", "{}")
    place.put("in/snapshot/a.parquet", parquet(1))
    assert loaded(lake, place.url("in/*/*.parquet")) == [1]


def test_a_spark_stream_gives_the_files_that_it_committed(lake, place):
    def batch(*numbers):
        entries = [{"path": f"hdfs://old/out/day=1/part-{n}.json", "action": "add"} for n in numbers]
        return "\n".join(["v1", *map(json.dumps, entries)])

    for n in range(5):
        place.put(f"out/day=1/part-{n}.json", json.dumps({"n": n}))
    for name, content in {"8": batch(0), "9.compact": batch(1, 2), "10": batch(3), ".11.tmp": batch(4)}.items():
        place.put(f"out/_spark_metadata/{name}", content)
    for way in ["out", "out/day=1", "out/*/part-*", "o*"]:
        assert loaded(lake, place.url(way)) == [1, 2, 3], way
    assert "part-4.json: left out" in lake.run("check", "u", place.url("out")).stderr
    lake.fails("invalid_input", "load", "t", place.url("out/day=1/part-4.json"), status=2).names("_spark_metadata")
    place.put("out/_spark_metadata/11", "v2\n")
    assert "out/_" in lake.fails("unreadable_input", "load", "t", place.url("out"))["fields"]["file"].replace(
        "day=1/", ""
    )


def test_an_exports_manifest_is_left_out(lake, place):
    place.put("in/0001_part_00.parquet", parquet(1))
    place.put("in/orders_manifest", json.dumps({"entries": [{"url": "s3://x/0001_part_00.parquet"}]}, indent=2))
    place.put(f"in/{QUERY_ID}-manifest.csv", "s3://x/0001_part_00.parquet\n")
    place.put("in/manifest-files.json", json.dumps({"itemCount": 1, "dataFileS3Key": "data/a.json.gz"}))
    place.put("in/manifest-files.md5", "0f")
    place.put("in/cargo_manifest.csv", "n\n2\n")
    assert loaded(lake, place.url("in")) == [1, 2]
    assert f"{QUERY_ID}-manifest.csv" in lake.run("check", "u", place.url("in")).stderr


def test_what_may_be_a_manifest_is_loaded_only_by_name(lake, place):
    place.put("in/a.parquet", parquet(1))
    place.put("in/manifest.json", json.dumps({"n": 2, "file": "a.parquet"}))
    lake.fails("invalid_input", "load", "t", place.url("in"), status=2).names("manifest")
    assert lake.json("load", "t", place.url("in"), place.url("in/manifest.json"))["written"] == 2


@pytest.mark.parametrize(
    ("name", "records"),
    [
        ("cargo_manifest.jsonl", [{"entries": [], "n": 2}, {"entries": [1], "n": 3}]),
        ("cargo_manifest", [{"entries": [], "n": 2}]),
        ("build-manifests-0105.jsonl", [{"n": 2, "dataFiles": ["x.bin"]}]),
        ("manifest.json", [{"n": 2, "destinationBucket": "b"}]),
        ("export_info_1.json", [{"n": 2, "exportTaskIdentifier": "a", "sourceArn": "b"}] * 2),
    ],
)
def test_records_that_resemble_a_manifest_are_loaded(lake, place, name, records):
    place.put("in/a.parquet", parquet(1))
    place.put(f"in/{name}", "".join(json.dumps(record) + "\n" for record in records))
    assert loaded(lake, place.url("in")) == [1, *(record["n"] for record in records)]


def test_a_manifest_that_is_named_is_never_left_out(lake, place):
    place.put("in/a.parquet", parquet(1))
    place.put("in/manifest", json.dumps({"entries": [{"url": "s3://x/a.parquet"}]}))
    for other in ["in/a.parquet", "in"]:
        lake.fails("invalid_input", "load", "t", place.url(other), place.url("in/manifest"), status=2).names(
            "in/manifest"
        )
    assert lake.json("load", "t", place.url("in/manifest"))["written"] == 1


def test_databricks_markers_say_which_files_are_committed(lake, place):
    jobs = {"markers gone": 10, "removed": 11, "committed": 12, "failed task": 12, "running": 13}
    names = {state: f"part-0000{n}-tid-{job}-u-1-c000.snappy.parquet" for n, (state, job) in enumerate(jobs.items())}
    for n, name in enumerate([*names.values(), "older.parquet", "other.parquet"]):
        place.put(f"out/day=1/{name}", parquet(n))
    for job in (11, 12, 13):
        place.put(f"out/day=1/_started_{job}", "")
    commits = {11: ([names["removed"]], []), 12: ([names["committed"]], [names["removed"], "older.parquet"])}
    for job, (added, removed) in commits.items():
        place.put(f"out/day=1/_committed_{job}", json.dumps({"added": added, "removed": removed}))
    for way in ["out", "out/day=1", "out/*/*.parquet"]:
        assert loaded(lake, place.url(way)) == [0, 2, 6], way
    assert "left out, as Databricks" in lake.run("check", "u", place.url("out")).stderr
    running = names["running"]
    lake.fails("invalid_input", "load", "t", place.url(f"out/day=1/{running}"), status=2).names("Databricks", running)
    place.put("out/day=1/_committed_13", '{"added":[')
    assert "out/_" in lake.fails("unreadable_input", "load", "t", place.url("out"))["fields"]["file"].replace(
        "day=1/", ""
    )
