"""Tables with a key, as other engines read them and through the front ends that need a server or Python."""

import json

import lakegate
import polars as pl
import pyarrow as pa
import pytest
from test_python_errors import fails
from test_repair import overwrite, repair

DEBEZIUM = ["--format", "debezium-json"]


def event(op, position, **row):
    return {"before" if op == "d" else "after": row, "op": op, "source": {"file": "bin.000001", "pos": position}}


def pairs(lake):
    return sorted((row["id"], row["qty"]) for row in lake.query("t"))


@pytest.mark.parametrize("partitions", [[], ["--partition-by", "qty"]])
@pytest.mark.parametrize("feature", ["appendOnly=false", "enableDeletionVectors=true", "enableRowTracking=true"])
def test_delta_rs_reads_the_rows_and_their_changes(lake, feature, partitions):
    properties = ["--set", f"delta.{feature}", "--set", "delta.enableChangeDataFeed=true"]
    lake.load("t", [{"id": id, "qty": 1} for id in range(9)], "--key", "id", *properties, *partitions)
    changes = [{"id": 1, "qty": 2}, {"id": 2}, {"id": 9, "qty": 2}, {"id": 10, "qty": 2}, {"id": 10}]
    lake.load("t", changes, "--delete-where", "qty IS NULL")
    assert pairs(lake) == sorted([(1, 2), (9, 2)] + [(id, 1) for id in (0, *range(3, 9))])
    feed = pa.table(lake.delta("t").load_cdf(starting_version=1).read_all()).to_pylist()
    assert sorted((row["id"], row["qty"], row["_change_type"]) for row in feed) == [
        (1, 1, "update_preimage"),
        (1, 2, "update_postimage"),
        (2, 1, "delete"),
        (9, 2, "insert"),
    ]


def test_a_stream_takes_its_key_from_kafka_and_a_tombstone_deletes(lake, kafka):
    created = [(id, event("c", id, id=id, qty=1)) for id in (1, 2, 3)]
    for id, value in [*created, (1, event("d", 5, id=1)), (1, None), (2, None), (3, event("u", 6, id=3, qty=2))]:
        kafka.send(value, partition=id, key=json.dumps({"id": id}))
    lake.run(*kafka.stream(*DEBEZIUM, "--until-end"))
    assert (pairs(lake), lake.json("policy", "t")["properties"]["lakegate.key"]) == ([(3, 2)], "id")


def test_upsert_kafka(lake, kafka):
    for id, qty in [(1, 1), (2, 1), (1, 5), (2, None), (3, 1)]:
        kafka.send(qty and {"id": id, "qty": qty}, partition=id, key=json.dumps({"id": id}))
    script = f"""
        CREATE TABLE k (id INT, qty INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'upsert-kafka',
          'topic' = '{kafka.topic}', 'properties.bootstrap.servers' = '{kafka.address}',
          'key.format' = 'json', 'value.format' = 'json');
        CREATE TABLE out (id INT, qty INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'delta',
          'table-path' = 't');
        INSERT INTO out SELECT id, qty * 2 FROM k"""
    lake.run("sql", "-e", script, "--until-end")
    assert pairs(lake) == [(1, 10), (3, 2)]


def test_deleted_keys_are_out_of_the_reach_of_trinos_vacuum_and_of_ours(lake, s3):
    table = s3.url("t")
    lake.load(table, [{"id": 1, "v": 1}, {"id": 2, "v": 1}], "--key", "id", "--sequence", "v")
    lake.load(table, [{"id": 1, "v": 3}], "--delete-where", "true")
    lake.run("vacuum", table, "--retain", "0 hours", "--force")
    (deletes,) = [path for path in s3.paths() if "/deletes/" in path]
    assert deletes.startswith("t/_delta_log/")
    assert lake.load(table, [{"id": 1, "v": 2}])["superseded"] == 1
    s3.client.delete_object(Bucket=s3.name, Key=deletes)
    assert len(lake.json("verify", table, status=1)["problems"]) == 1


def test_a_repair_leaves_no_second_row_for_a_key(lake):
    lake.load("t", [{"id": 1, "qty": 1}], "--key", "id")
    lake.load("t", [{"id": 2, "qty": 1}])
    lake.load("t", [{"id": 3, "qty": 1}])
    overwrite(lake, 1)
    lake.load("t", [{"id": 2, "qty": 2}])
    repair(lake)
    assert pairs(lake) == [(1, 1), (2, 2), (3, 1)]


def test_python_upserts_and_changes_rows(lake):
    lakegate.write(lake.path("t"), pl.DataFrame({"id": [1, 2, 3], "qty": [1, 1, 1]}), key="id")
    table = lakegate.Table(lake.path("t"))
    assert lakegate.write(table, [{"id": 1, "qty": 2}, {"id": 2, "qty": 0}], delete_where="qty = 0").deleted == 1
    merged = table.merge(pa.table({"id": [3, 4], "qty": [5, 5]}), on="t.id = s.id")
    assert (merged.inserted, merged.updated) == (1, 1)
    assert table.update({"qty": "qty + 1"}, where="id > 1").updated == 2
    assert table.delete("id = 3").deleted == 1
    with fails("schema_violation"):
        table.update({"qty": "'many'"})
    assert pairs(lake) == [(1, 2), (4, 6)]


def test_a_post_of_change_events(lake, watcher):
    watcher.start()
    events = [event("c", 1, id=1, qty=1), event("c", 2, id=2, qty=1), event("u", 3, id=1, qty=2), event("d", 4, id=2)]
    for sent in (events, events[:2]):
        answer = watcher.call("/v1/tables/t/records?format=debezium-json&key=id", method="POST", json=sent)
        assert answer.status_code == 200, answer.text
    assert lake.query("lake/t", "SELECT id, qty FROM t") == [{"id": 1, "qty": 2}]
