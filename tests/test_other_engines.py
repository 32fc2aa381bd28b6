"""Tables with deletion vectors, column mapping, a change data feed or widened types."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import Log, both_read, column, field, mapped, metadata, protocol
from deltalake import write_deltalake

ID = [field("id", "long")]
FEED = ("--set", "delta.enableChangeDataFeed=true")


def with_deleted_rows(lake, storage="u", properties=()):
    log = Log(lake.path("t"))
    add = log.add({"id": range(10)}, row_group_size=3)
    log.commit(protocol(["deletionVectors"], ["changeDataFeed"]), metadata(ID, properties), add)
    return log, log.delete_rows(add, [0, 4, 9], storage)


@pytest.mark.parametrize("storage", "uip")
def test_deleted_rows_stay_deleted(lake, storage):
    log, add = with_deleted_rows(lake, storage)
    assert column(lake, "id") == [1, 2, 3, 5, 6, 7, 8]
    assert lake.json("status", "t")["rows"] == lake.json("verify", "t")["rows"] == 7
    lake.run("optimize", "t")
    assert log.actions("remove")[0]["deletionVector"] == add["add"]["deletionVector"]
    assert column(lake, "id") == [1, 2, 3, 5, 6, 7, 8]


def test_deletion_vectors_survive_a_checkpoint_vacuum_and_restore(lake):
    log, add = with_deleted_rows(lake)
    log.delete_rows(add, [0, 1, 4, 9])
    lake.run("policy", "t", "--set", "delta.checkpointInterval=3")
    assert lake.json("vacuum", "t", "--retain", "0 hours", "--force")["files"] == 0
    lake.run("restore", "t", "--to", 1)
    assert column(lake, "id") == [1, 2, 3, 5, 6, 7, 8]
    lake.run("restore", "t", "--to", 3)
    log.forget_commits_before(3)
    assert column(lake, "id") == [2, 3, 5, 6, 7, 8]


def test_a_damaged_deletion_vector_is_an_error(lake):
    with_deleted_rows(lake)
    (path,) = lake.path("t/ab").iterdir()
    path.write_bytes(path.read_bytes()[:-5] + b"\1\0\0\0\0")
    lake.fails("damaged", "read", "t", status=2).names("checksum")


def mapped_table(lake, mode):
    """In id mode, the file's names are not the physical ones."""
    log, prefix = Log(lake.path("t")), "p" if mode == "name" else "x"

    def stored(number, kind):
        return pa.field(f"{prefix}{number}", kind, metadata={"PARQUET:field_id": str(number)})

    schema = pa.schema([stored(9, pa.string()), stored(1, pa.int32()), stored(3, pa.struct([stored(4, pa.int64())]))])
    rows = pa.table([["dropped"], [1], [(7,)]], schema=schema)
    geo = {"type": "struct", "fields": [mapped("lat", "long", 4)]}
    fields = [mapped("order id", "integer", 1), mapped("day", "string", 2), mapped("geo", geo, 3)]
    properties = {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "9"}
    first = {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}
    log.commit(first, metadata(fields, properties, ["day"]), log.add(rows, partitionValues={"p2": "mon"}))
    return log, fields, properties


def mapping_of(schema):
    """Each field's id and physical name, at every depth, from a Delta or an Arrow schema."""
    if isinstance(schema, dict):
        inner = [schema[key] for key in ("type", "elementType", "valueType") if key in schema]
        own = [schema["metadata"][f"delta.columnMapping.{key}"] for key in ("id", "physicalName") if "name" in schema]
        return {tuple(own)}.union(*map(mapping_of, inner + schema.get("fields", []))) - {()}
    if isinstance(schema, str):
        return set()
    number = (schema.metadata or {}).get(b"PARQUET:field_id")
    inner = (schema.type.field(at) for at in range(schema.type.num_fields))
    return ({(int(number), schema.name)} if number else set()).union(*map(mapping_of, inner))


@pytest.mark.parametrize("mode", ["name", "id"])
def test_a_mapped_table_evolves(lake, mode):
    log, _, _ = mapped_table(lake, mode)
    new = {"order id": 2**40, "day": "tue", "geo": {"lat": 8, "lon": 9}, "p9": "new", "items": [{"sku": "a"}]}
    lake.load("t", [new], "--merge-schema")
    old = {"order id": 1, "day": "mon", "geo": {"lat": 7, "lon": None}, "p9": None, "items": None}
    assert both_read(lake) == [old, new]

    (changed,) = log.actions("metaData")
    mapping = mapping_of(json.loads(changed["schemaString"]))
    assert sorted(number for number, _ in mapping) == [1, 2, 3, 4, 10, 11, 12, 13]
    assert changed["configuration"]["delta.columnMapping.maxColumnId"] == "13"
    for add in log.actions("add"):
        assert list(add["partitionValues"]) == ["p2"]
        assert "p4" in json.loads(add["stats"])["minValues"]["p3"]
        stored = set().union(*map(mapping_of, pq.read_schema(lake.path("t") / add["path"])))
        assert stored == mapping - {(2, "p2")}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_a_mapped_table_is_altered_rolled_back_and_restored(lake, mode):
    mapped_table(lake, mode)
    first = lake.lines("read", "t")
    lake.run("alter", "t", "--rename", "day=weekday", "--drop", "geo", "--add", "note STRING FIRST", "--rewrite")
    assert both_read(lake) == [{"note": None, "order id": 1, "weekday": "mon"}]
    lake.run("rollback", "t", "--to", 0)
    assert both_read(lake) == [{"order id": 1, "day": "mon", "geo": None}]
    lake.run("restore", "t", "--to", 0)
    assert lake.lines("read", "t") == first
    lake.load("t", [{"only": 1, "day": "wed"}], "--mode", "overwrite", "--overwrite-schema")
    assert both_read(lake) == [{"only": 1, "day": "wed"}]


def test_rollback_follows_a_rename_by_another_engine(lake):
    log, fields, properties = mapped_table(lake, "name")
    first = both_read(lake)
    log.commit(metadata([{**fields[0], "name": "key"}, *fields[1:]], properties, ["day"]))
    lake.run("rollback", "t", "--to", 0)
    assert both_read(lake) == first


def test_racing_writers_never_share_a_column_id(lake):
    lake.load("t", [{"n": -1}], "--layer", "ods", "--set", "delta.columnMapping.mode=id")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: lake.load("t", [{"n": n, f"c{n % 4}": n}]), range(12)))
    assert all(row[f"c{row['n'] % 4}"] == row["n"] for row in both_read(lake) if row["n"] >= 0)
    assert sum(value is not None for row in both_read(lake) for value in row.values()) == 25


def test_columns_that_arrive_late_in_a_large_load_are_mapped(lake):
    records = [{"a": {"x": n}, "b": n, "pad": "." * 200} for n in range(12_000)]
    lake.load("t", [*records, {"a": {"y": 1}, "b": 0}], "--set", "delta.columnMapping.mode=id")
    sums = "SELECT count(a['x']) AS x, count(a['y']) AS y, count(b) AS b FROM t"
    assert lake.query("t", sums) == [{"x": 12_000, "y": 1, "b": 12_001}]


def test_mapping_can_be_switched_on_and_never_off(lake):
    lake.load("t", [{"id": 1}])
    lake.fails("unsupported_feature", "policy", "t", "--set", "delta.columnMapping.mode=id", status=2).names(
        "columnMapping.mode"
    )
    lake.run("policy", "t", "--set", "delta.columnMapping.mode=name")
    lake.load("t", [{"id": 2, "more": 3}], "--merge-schema")
    assert both_read(lake) == [{"id": 1, "more": None}, {"id": 2, "more": 3}]
    lake.run("policy", "t", "--unset", "delta.columnMapping.mode", status=2)
    lake.run("restore", "t", "--to", 0)
    assert both_read(lake) == [{"id": 1}]
    assert lake.json("status", "t")["outside_changes"] == []


def feed(lake, version, *columns):
    rows = pa.table(lake.delta("t").load_cdf(starting_version=version, ending_version=version).read_all())
    return sorted((row["_change_type"], *(row[name] for name in columns)) for row in rows.to_pylist())


@pytest.mark.parametrize("layout", [(), ("--partition-by", "day")])
def test_the_feed_shows_only_what_changed(lake, layout):
    lake.load("t", [{"id": 1, "day": "mon"}], *FEED, *layout, "--set", "lakegate.validation=lenient")
    loaded = lake.load("t", [{"id": 2, "day": "mon", "n": 5}, {"id": 3, "day": "mon"}])["version"]
    assert feed(lake, loaded, "id") == [("insert", 2), ("insert", 3)]
    lake.run("alter", "t", "--add", "n BIGINT")
    lake.run("quarantine", "replay", "t")
    assert feed(lake, lake.delta("t").version(), "id", "n") == [
        ("update_postimage", 2, 5),
        ("update_preimage", 2, None),
    ]
    assert feed(lake, lake.json("alter", "t", "--rename", "id=key", "--rewrite")["version"], "key") == []


@pytest.mark.parametrize("layout", [(), ("--set", "delta.enableRowTracking=true"), ("--partition-by", "tag")])
def test_the_feed_shows_what_a_predicate_replaced(lake, layout):
    lake.load("t", [{"id": n, "day": n % 2, "tag": "a"} for n in range(4)], *FEED, *layout)
    lake.load("t", [{"id": 4, "day": 1, "tag": "b"}])
    version = lake.load("t", [{"id": 5, "day": 1, "tag": "c"}], "--replace-where", "day = 1")["version"]
    assert feed(lake, version, "id") == [("delete", 1), ("delete", 3), ("delete", 4), ("insert", 5)]
    assert column(lake, "id") == [0, 2, 5]


def test_a_file_with_sparks_empty_change_type_is_sound(lake):
    log = Log(lake.path("t"))
    add = log.add({"id": [1], "_change_type": pa.nulls(1, pa.string())})
    log.commit(protocol(writers=["changeDataFeed"]), metadata(ID, {"delta.enableChangeDataFeed": "true"}), add)
    assert (lake.json("verify", "t")["problems"], both_read(lake)) == ([], [{"id": 1}])


def test_the_feed_keeps_its_own_column_names(lake):
    lake.load("t", [{"id": 1}], *FEED)
    reserved = lake.write("reserved.jsonl", [{"_change_type": "x"}])
    lake.fails("impossible_change", "load", "t", reserved, "--merge-schema").names("_change_type")


def widened(lake, before, after):
    log, history = Log(lake.path("t")), {"delta.typeChanges": [{"fromType": before, "toType": after}]}
    rows = {"v": pa.array([19000], pa.int32()).cast("date32" if before == "date" else "int32")}
    log.commit(protocol(["typeWidening", "timestampNtz"]), metadata([field("v", after, **history)]), log.add(rows))


@pytest.mark.parametrize(
    ("before", "after", "start"),
    [("integer", "double", "19000.0"), ("integer", "decimal(12,2)", "19000"), ("date", "timestamp_ntz", "2022-01-08")],
)
def test_a_widened_column_is_read_in_its_new_type(lake, before, after, start):
    widened(lake, before, after)
    assert str(lake.lines("read", "t")[0]["v"]).startswith(start)
    lake.run("verify", "t")


def test_an_unknown_change_of_type_is_refused(lake):
    widened(lake, "integer", "float")
    lake.fails("unsupported_feature", "read", "t", status=2).names("typeWidening")


def test_a_shallow_clone_is_read_and_its_source_left_alone(lake):
    source, log = Log(lake.path("the source")), Log(lake.path("t"))
    add = source.add({"id": [1]})["add"]
    outside = source.folder / add["path"]
    log.commit(protocol(), metadata(ID), {"add": add | {"path": outside.as_uri()}})
    lake.run("verify", "t")
    lake.load("t", [{"id": 2}])
    lake.run("optimize", "t")
    lake.run("vacuum", "t", "--retain", "0 hours", "--force")
    assert column(lake, "id") == [1, 2]
    assert outside.exists()


@pytest.mark.parametrize(("added", "removed"), [("./{name}", "{name}"), ("{path}", "file://{path}")])
def test_a_file_is_known_by_any_spelling_of_its_path(lake, added, removed):
    log = Log(lake.path("t"))
    add = log.add({"id": [1]})["add"]
    names = {"name": add["path"], "path": log.folder / add["path"]}
    log.commit(protocol(), metadata(ID), {"add": add | {"path": added.format(**names)}})
    assert lake.lines("read", "t") == [{"id": 1}]
    log.commit({"remove": {"path": removed.format(**names), "dataChange": True}})
    assert lake.lines("read", "t") == []


def test_a_variant_column_that_came_and_went_stops_nothing(lake):
    lake.load("t", [{"id": 1}])
    log = Log(lake.path("t"))
    log.commit(metadata([*ID, field("v", "variant")]))
    log.commit(metadata(ID))
    assert lake.load("t", [{"id": 2}])["version"] == 3
    assert len(lake.lines("history", "t")) == 4
    lake.run("vacuum", "t")


def test_policy_adopts_a_table_with_no_rewrite(lake):
    write_deltalake(lake.path("t"), pa.table({"id": [1]}), configuration={"delta.enableChangeDataFeed": "true"})
    before = lake.delta("t")
    lake.run("policy", "t", "--layer", "dwd")
    assert (lake.delta("t").file_uris(), lake.delta("t").protocol()) == (before.file_uris(), before.protocol())
    assert lake.load("t", [{"id": 2, "new": 1}], status=1)["proposals"] == [1]


@pytest.mark.parametrize(
    ("feature", "fields"),
    [
        ("identityColumns", [field("id", "long", **{"delta.identity.start": 1})]),
        ("allowColumnDefaults", [field("id", "long", CURRENT_DEFAULT="1")]),
        ("variantType", [*ID, field("v", "variant")]),
        ("icebergCompatV2", ID),
        ("catalogManaged", ID),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(lake, feature, fields):
    Log(lake.path("t")).commit(protocol(writers=[feature]), metadata(fields))
    for command in (["load", "t", lake.write("in.jsonl", [{"id": 1}])], ["optimize", "t"], ["vacuum", "t"]):
        lake.fails("unsupported_feature", *command, status=2).names(feature.removesuffix("Type"))
    assert [path.name for path in lake.path("t").rglob("*")] == ["_delta_log", f"{0:020}.json"]
