"""Checkpoints, commit timestamps, domains, row tracking, and the properties that ask for them."""

import json
import os
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, both_read, column, domain, field, metadata, protocol
from deltalake import write_deltalake

ID = [field("id", "long")]
FUTURE = 4102444800000
ROW_COLUMNS = {
    "delta.rowTracking.materializedRowIdColumnName": "_id",
    "delta.rowTracking.materializedRowCommitVersionColumnName": "_version",
}


def databricks_table(lake):
    """Rows 0 to 3 in one file, of which row 1 is deleted."""
    log = Log(lake.path("t"))
    properties = ROW_COLUMNS | {
        "delta.enableRowTracking": "true",
        "delta.enableInCommitTimestamps": "true",
        "delta.checkpointPolicy": "v2",
        "delta.checkpointInterval": "3",
        "delta.checkpoint.writeStatsAsJson": "false",
        "delta.checkpoint.writeStatsAsStruct": "true",
        "delta.dataSkippingNumIndexedCols": "0",
    }
    writers = ["rowTracking", "inCommitTimestamp", "domainMetadata", "clustering"]
    tracked = {"baseRowId": 100, "defaultRowCommitVersion": 0, "deletionVector": log.deletion_vector([1])}
    log.commit(
        {"commitInfo": {"inCommitTimestamp": FUTURE}},
        protocol(["deletionVectors", "v2Checkpoint", "vacuumProtocolCheck"], writers),
        metadata([*ID, field("note", "string")], properties),
        domain("delta.rowTracking", {"rowIdHighWaterMark": 103}),
        domain("delta.clustering", {"clusteringColumns": [["id"]]}),
        domain("com.example", {"kept": True}),
        log.add({"id": range(4)}, **tracked),
    )
    return log


def test_appends_keep_what_databricks_switches_on(lake):
    log = databricks_table(lake)
    for version in range(1, 5):
        lake.load("t", [{"id": 10 * version, "note": "x"}, {"id": 10 * version + 1}])
        assert log.lines()[0]["commitInfo"]["inCommitTimestamp"] == FUTURE + version
        (add,), (mark,) = log.actions("add"), log.actions("domainMetadata")
        assert (add["baseRowId"], add["defaultRowCommitVersion"]) == (102 + 2 * version, version)
        assert json.loads(mark["configuration"]) == {"rowIdHighWaterMark": 103 + 2 * version}
        assert json.loads(add["stats"])["minValues"] == {"id": 10 * version}
        assert log.actions("protocol") == log.actions("metaData") == []
        log.forget_commits_before(3 if version == 3 else 0)

    assert [row["version"] for row in log.checkpoint(3, "checkpointMetadata")] == [3]
    assert len(log.checkpoint(3, "domainMetadata")) == 3
    assert [add["baseRowId"] for add in log.checkpoint(3, "add")] == [100, 104, 106, 108]
    assert column(lake, "id") == [0, 2, 3, 10, 11, 20, 21, 30, 31, 40, 41]
    lake.run("policy", "t", "--layer", "ods")
    lake.load("t", [{"id": 50}])
    adds = log.checkpoint(6, "add")
    assert "stats" not in adds[0]
    assert [add["stats_parsed"]["maxValues"]["id"] for add in adds[1:]] == [11, 21, 31, 41, 50]


def test_copied_rows_keep_their_ids(lake):
    log = databricks_table(lake)
    lake.load("t", [{"id": 10}])
    lake.run("optimize", "t")
    lake.run("alter", "t", "--rename", "note=remark", "--rewrite")
    (add,) = log.actions("add")
    stored = pq.read_table(lake.path("t") / add["path"], columns=["id", "_id", "_version"]).to_pydict()
    assert stored == {"id": [0, 2, 3, 10], "_id": [100, 102, 103, 104], "_version": [0, 0, 0, 1]}
    assert add["baseRowId"] == 109
    assert both_read(lake)[0] == {"id": 0, "remark": None}


def test_rows_that_a_predicate_spares_keep_their_ids(lake):
    log = databricks_table(lake)
    lake.load("t", [{"id": 2, "note": "new"}], "--replace-where", "id = 2")
    stored = pq.read_table(lake.path("t") / log.actions("add")[0]["path"], columns=["id", "_id"]).to_pydict()
    assert stored == {"id": [0, 3], "_id": [100, 103]}
    lake.run("verify", "t")


def test_a_clustering_column_stays(lake):
    databricks_table(lake)
    lake.fails("field_in_use", "alter", "t", "--drop", "id", "--rewrite").names("clustering")


def test_features_are_switched_on_in_a_table_that_has_rows(lake):
    lake.load("t", [{"id": 1}, {"id": 2}])
    lake.run("policy", "t", "--set", "delta.enableRowTracking=true", "--set", "delta.enableInCommitTimestamps=true")
    log = Log(lake.path("t"))
    assert {"rowTracking", "domainMetadata", "inCommitTimestamp"} < set(log.actions("protocol")[0]["writerFeatures"])
    assert [(add["baseRowId"], add["dataChange"]) for add in log.actions("add")] == [(0, False)]
    properties, info = log.actions("metaData")[0]["configuration"], log.actions("commitInfo")[0]
    assert set(ROW_COLUMNS) < set(properties)
    assert properties["delta.inCommitTimestampEnablementVersion"] == "1"
    assert properties["delta.inCommitTimestampEnablementTimestamp"] == str(info["inCommitTimestamp"])
    lake.load("t", [{"id": 3}])
    assert (log.actions("add")[0]["baseRowId"], column(lake, "id")) == (2, [1, 2, 3])


def test_the_first_commit_timestamp_follows_a_storage_clock_that_is_ahead(lake):
    lake.load("t", [{"id": 1}])
    log = Log(lake.path("t"))
    os.utime(log.log / f"{0:020}.json", (FUTURE / 1000,) * 2)
    lake.run("policy", "t", "--set", "delta.enableInCommitTimestamps=true")
    assert log.actions("commitInfo")[0]["inCommitTimestamp"] == FUTURE + 1


@pytest.mark.parametrize(
    ("setting", "versions", "reader_features"),
    [
        ("delta.minWriterVersion=4", (1, 4), None),
        ("delta.minReaderVersion=2", (2, 5), None),
        ("delta.minReaderVersion=3", (3, 7), []),
        ("delta.columnMapping.mode=name", (2, 5), None),
        ("delta.enableDeletionVectors=true", (3, 7), ["deletionVectors"]),
        ("delta.checkpointPolicy=v2", (3, 7), ["v2Checkpoint"]),
        ("delta.feature.timestampNtz=supported", (3, 7), ["timestampNtz"]),
        ("delta.feature.domainMetadata=supported", (1, 7), None),
    ],
)
def test_a_property_raises_the_protocol(lake, setting, versions, reader_features):
    for n in range(2):
        lake.load("t", [{"id": n}], "--set", setting)
    (written,) = Log(lake.path("t")).actions("protocol", 0)
    assert (written["minReaderVersion"], written["minWriterVersion"]) == versions
    assert written.get("readerFeatures") == reader_features
    assert column(lake, "id") == [0, 1]


@pytest.mark.parametrize(
    "key",
    [
        "delta.enableIcebergCompatV2",
        "delta.compatibility.symlinkFormatManifest.enabled",
        "delta.tuneFileSizesForRewrites",
    ],
)
def test_a_property_that_would_be_ignored_is_refused(lake, key):
    lake.fails("unsupported_feature", "create", "t", "--schema", "id INT", "--set", f"{key}=true", status=2).names(key)


def test_properties_shape_the_files(lake):
    settings = ["randomizeFilePrefixes=true", "randomPrefixLength=3", "dataSkippingStringPrefixLength=2"]
    lake.load("t", [{"s": "abcdef"}], *(f"--set=delta.{setting}" for setting in settings))
    (add,) = Log(lake.path("t")).actions("add")
    assert (add["path"].index("/"), json.loads(add["stats"])["maxValues"]) == (3, {"s": "ac"})


def test_statistics_follow_their_columns(lake):
    key = "delta.dataSkippingStatsColumns"
    lake.load("t", [{"id": 1, "a b": 2, "geo": {"lat": 3}, "x": 4}], "--set", f"{key}=`a b`,geo.lat,x")
    lake.run("alter", "t", "--rename", "geo=place", "--drop", "x", "--rewrite")
    log = Log(lake.path("t"))
    assert log.actions("metaData")[0]["configuration"][key] == "`a b`,place.lat"
    assert json.loads(log.actions("add")[0]["stats"])["minValues"] == {"a b": 2, "place": {"lat": 3}}
    lake.run("alter", "t", "--drop", "a b", "--drop", "place", "--rewrite")
    assert key not in log.actions("metaData")[0]["configuration"]


def test_statistics_follow_a_restore_and_a_new_schema(lake):
    key = "delta.dataSkippingStatsColumns"
    lake.load("t", [{"id": 1, "城市": "a", "x": 2}], "--set", f"{key}=id,城市,x")
    log = Log(lake.path("t"))
    lake.run("alter", "t", "--rename", "id=1st", "--rewrite")
    assert log.actions("metaData")[0]["configuration"][key] == "`1st`,`城市`,x"
    lake.run("restore", "t", "--to", "0")
    assert log.actions("metaData")[0]["configuration"][key] == "id,`城市`,x"
    lake.load("t", [{"id": 2, "城市": "b"}], "--mode", "overwrite", "--overwrite-schema")
    assert log.actions("metaData")[0]["configuration"][key] == "id,`城市`"
    assert json.loads(log.actions("add")[0]["stats"])["minValues"] == {"id": 2, "城市": "b"}
    assert lake.query("t") == [{"id": 2, "城市": "b"}]


def checkpointed(lake):
    """A table whose log is one checkpoint by delta-rs, which is taken out and returned."""
    for n in range(4):
        write_deltalake(lake.path("t"), pa.table({"id": [n]}), mode="append")
    lake.delta("t").create_checkpoint()
    log = Log(lake.path("t"))
    rows = pq.read_table(log.log / f"{3:020}.checkpoint.parquet")
    for path in (log.log / f"{3:020}.checkpoint.parquet", log.log / "_last_checkpoint"):
        path.unlink()
    log.forget_commits_before(3)
    return log, rows


def test_a_checkpoint_in_parts_is_read(lake):
    log, rows = checkpointed(lake)
    for part, half in enumerate([rows[:3], rows[3:]], 1):
        pq.write_table(half, log.log / f"{3:020}.checkpoint.{part:010}.{2:010}.parquet")
    lake.load("t", [{"id": 4}])
    assert column(lake, "id") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_a_v2_checkpoint_with_sidecars_is_read(lake, form):
    log, rows = checkpointed(lake)
    adds, actions = rows.select(["add"]).drop_null(), [protocol(["v2Checkpoint"]), metadata(ID, {"owner": "ops"})]
    (log.log / "_sidecars").mkdir()
    for name, half in {"a b": adds[:1], "c": adds[1:]}.items():
        path = log.log / "_sidecars" / f"{name}.parquet"
        pq.write_table(half, path)
        actions.append({"sidecar": {"path": path.as_uri(), "sizeInBytes": path.stat().st_size, "modificationTime": 1}})
    actions.append({"checkpointMetadata": {"version": 3}})
    path = log.log / f"{3:020}.checkpoint.11111111-2222-4333-8444-555555555555.{form}"
    if form == "json":
        path.write_text("\n".join(map(json.dumps, actions)))
    else:
        types = {kind: rows.schema.field(kind).type for kind in ("protocol", "metaData")}
        kinds = [*types, "sidecar", "checkpointMetadata"]
        pq.write_table(pa.table({k: pa.array([a.get(k) for a in actions], types.get(k)) for k in kinds}), path)
    assert sorted(row["id"] for row in lake.lines("read", "t")) == [0, 1, 2, 3]
    lake.run("policy", "t", "--set", "delta.checkpointInterval=1")
    assert column(lake, "id") == [0, 1, 2, 3]


def test_parsed_statistics_keep_their_meaning(lake):
    log, time = Log(lake.path("t")), datetime(2026, 1, 5, 8, tzinfo=UTC)
    properties = {"delta.checkpointInterval": "1", "delta.checkpoint.writeStatsAsStruct": "true"}
    fields = [field("at", "timestamp"), field("day", "date")]
    log.commit(protocol(), metadata(fields, properties, ["day"]))
    lake.load("t", [{"at": time.isoformat(), "day": "2026-01-05"}])
    (add,) = log.checkpoint(1, "add")
    assert add["partitionValues_parsed"] == {"day": time.date()}

    # As Spark writes it: no JSON, and times as INT96.
    path = log.log / f"{1:020}.checkpoint.parquet"
    rows = pq.read_table(path)
    kept = pa.struct([member for member in rows["add"].type if member.name != "stats"])
    rows = rows.drop_columns("add").append_column("add", pa.array(rows["add"].to_pylist(), kept))
    pq.write_table(rows, path, use_deprecated_int96_timestamps=True, store_schema=False)
    lake.run("policy", "t", "--unset", "delta.checkpoint.writeStatsAsStruct")
    assert json.loads(log.checkpoint(2, "add")[0]["stats"])["minValues"] == {"at": "2026-01-05T08:00:00Z"}
