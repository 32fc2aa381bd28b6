"""Avro and Protobuf from Kafka, as Confluent's serializers write them."""

import importlib.util
import json
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import confluent_kafka
import grpc_tools.protoc
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
ORDER = """syntax = "proto3"; package shop;
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
import "google/protobuf/struct.proto"; import "google/type/date.proto"; import "item.proto";
message Other {}
message Order {
  enum State { NEW = 0; PAID = 1; }
  message Node { string name = 1; repeated Node children = 2; }
  int64 id = 1; string city = 2; optional int32 qty = 3; State state = 4; uint64 big = 5; repeated sint32 deltas = 6;
  map<string, Item> items = 7; google.protobuf.Timestamp at = 8; google.protobuf.StringValue note = 9;
  google.type.Date day = 10; oneof pay { string card = 11; int32 cash = 12; } Node tree = 13;
  google.protobuf.Struct extra = 14;
}"""


def record(name="Order", **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": it} for key, it in fields.items()]}


def logical(plain, name, **more):
    return {"type": plain, "logicalType": name, **more}


class Producer:
    def __init__(self, kafka, registry):
        self.kafka, self.registry = kafka, registry
        self.client = SchemaRegistryClient({"url": registry.url})

    def encode(self, serializer, value, field=MessageField.VALUE, headers=None):
        return serializer(value, SerializationContext(self.kafka.topic, field, headers))

    def avro(self, schema, value, field=MessageField.VALUE):
        return self.encode(AvroSerializer(self.client, json.dumps(schema)), value, field)

    def stream(self, form, *flags):
        return self.kafka.stream("--format", form, "--registry", self.registry.url, "--until-end", *flags)


@pytest.fixture
def producer(kafka, registry):
    return Producer(kafka, registry)


@pytest.fixture(scope="module")
def protos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    (folder / "item.proto").write_text('syntax = "proto3"; package shop; message Item { double price = 1; }')
    (folder / "order.proto").write_text(ORDER)
    includes = [folder, Path(grpc_tools.__file__).parent / "_proto", Path(confluent_kafka.__file__).parent.parent]
    outputs = [f"--python_out={folder}", f"--descriptor_set_out={folder}/order.desc", "--include_imports"]
    assert grpc_tools.protoc.main(["", *(f"-I{it}" for it in includes), *outputs, "item.proto", "order.proto"]) == 0
    sys.path.append(str(folder))
    return folder, importlib.import_module("order_pb2")


def rows(lake):
    return lake.query("t", "SELECT * FROM t ORDER BY id")


def test_every_avro_type_keeps_its_value(lake, kafka, producer):
    cases = {
        "id": ("long", -(2**63), ...),
        "城市": (["null", "string"], "西湖", ...),
        "ratio": ("float", 0.5, ...),
        "raw": ("bytes", b"\xff\n", ...),
        "price": (logical("bytes", "decimal", precision=38, scale=2), Decimal("-19.99"), ...),
        "day": (logical("int", "date"), date(1969, 12, 31), ...),
        "at": (logical("long", "timestamp-micros"), NOON, ...),
        "clock": (logical("int", "time-millis"), time(8, 5, 1, 500_000), "08:05:01.5"),
        "state": ({"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}, "PAID", ...),
        "tags": ({"type": "map", "values": {"type": "array", "items": "int"}}, {"a": [1, 2]}, [("a", [1, 2])]),
        "either": (["null", "int", "string"], "x", {"member0": None, "member1": "x"}),
        "chain": (record("Link", next=["null", "Link"]), {"next": {"next": None}}, {"next": '{"next":null}'}),
        "never": (["null", "double"], None, ...),
    }
    schema = record(**{name: case[0] for name, case in cases.items()})
    kafka.send(producer.avro(schema, {name: case[1] for name, case in cases.items()}))
    lake.run(*producer.stream("avro"))
    assert rows(lake) == [{name: sent if kept is ... else kept for name, (_, sent, kept) in cases.items()}]


def test_schemas_that_take_turns_keep_the_order_of_a_key(lake, kafka, producer):
    old, new = record(id="int", n="int"), record(id="long", n="int", note="string")
    kafka.send(*(producer.avro((old, new)[n % 2], {"id": 1, "n": n, "note": "x"}) for n in range(9)), partition=0)
    lake.run(*producer.stream("avro", "--key", "id"))
    assert rows(lake) == [{"id": 1, "n": 8, "note": None}]


def test_a_reference_and_an_id_in_a_header_are_followed(lake, kafka, producer):
    producer.client.register_schema("geo", Schema(json.dumps(record("shop.Geo", lat="double")), "AVRO"))
    schema = Schema(json.dumps(record(id="long", geo="shop.Geo")), "AVRO", [SchemaReference("shop.Geo", "geo", 1)])
    serializer = AvroSerializer(producer.client, schema, conf={"schema.id.serializer": header_schema_id_serializer})
    headers = []
    kafka.send(producer.encode(serializer, {"id": 0, "geo": {"lat": 1.5}}, headers=headers), headers=headers)
    lake.run(*producer.stream("avro"))
    assert rows(lake) == [{"id": 0, "geo": {"lat": 1.5}}]


def test_a_quarantined_message_is_readable_and_can_be_corrected(lake, kafka, producer):
    lake.run("create", "t", "--schema", "id BIGINT NOT NULL, raw BINARY")
    bad, good = (producer.avro(record(id=["null", "long"], raw="bytes"), {"id": n, "raw": b"a"}) for n in (None, 1))
    kafka.send(bad, good, good[:-1], b"\x00\x00\x00\x09\x09", b"{}", partition=0)
    lake.run(*producer.stream("avro"))
    first, *others = lake.lines("quarantine", "list", "t")
    assert json.loads(first["record"]) == {"id": None, "raw": "YQ=="}
    assert [it["code"] for it in others] == ["not_as_its_schema", "no_schema", "no_schema"]
    lake.write("fixed.jsonl", [first | {"record": first["record"].replace("null", "2")}])
    lake.run("quarantine", "replay", "t", "--from", "fixed.jsonl")
    assert rows(lake) == [{"id": 1, "raw": b"a"}, {"id": 2, "raw": b"a"}]


def test_an_outage_of_the_registry_is_waited_out_and_a_refusal_is_not(lake, kafka, producer, registry):
    kafka.send(*(producer.avro(record(id="long"), {"id": n}) for n in range(20)))
    lake.env |= {"LAKEGATE_REGISTRY_USER": "a", "LAKEGATE_REGISTRY_PASSWORD": "hunter2"}
    registry.failures += [401]
    refused = lake.run(*producer.stream("avro"), status=2).stderr
    assert "LAKEGATE_REGISTRY_USER" in refused and "hunter2" not in refused
    registry.failures += [503, 500]
    assert lake.json(*producer.stream("avro"))["quarantined"] == 0
    assert [row["id"] for row in rows(lake)] == list(range(20))
    assert registry.signatures[-1] == "Basic YTpodW50ZXIy"


@pytest.mark.parametrize("schema", ["registry", "order.proto", "order.desc"])
def test_protobuf_keeps_its_values_and_defaults(lake, kafka, producer, protos, schema):
    folder, module = protos
    full = module.Order(id=1, city="西湖", qty=0, state=1, big=2**64 - 1, deltas=[-1, 300], at=NOON, cash=0)
    full.items["a"].price, full.note.value, full.extra["k"] = 1.5, "", [1, None]
    full.day.year, full.day.month, full.day.day = 2026, 1, 5
    full.tree.children.add(name="leaf")
    if schema == "registry":
        serializer = ProtobufSerializer(module.Order, producer.client)
        kafka.send(producer.encode(serializer, full), producer.encode(serializer, module.Order()))
        lake.run(*producer.stream("protobuf"))
    else:
        # Of two members of a oneof, the later counts.
        kafka.send(module.Order(card="x").SerializeToString() + full.SerializeToString(), b"")
        flags = ["--format", "protobuf", "--descriptor", folder / schema, "--message", "Order", "--until-end"]
        lake.run(*kafka.stream(*flags))
    empty = dict.fromkeys(["qty", "at", "note", "day", "card", "cash", "tree", "extra"])
    empty |= {"id": 0, "city": "", "state": "NEW", "big": 0, "deltas": [], "items": []}
    kept = {"id": 1, "city": "西湖", "qty": 0, "state": "PAID", "big": 2**64 - 1, "deltas": [-1, 300], "at": NOON}
    kept |= {"items": [("a", {"price": 1.5})], "note": "", "day": date(2026, 1, 5), "card": None, "cash": 0}
    kept |= {"tree": {"name": "", "children": ['{"name":"leaf","children":[]}']}, "extra": '{"k":[1.0,null]}'}
    assert rows(lake) == [empty, kept]


@pytest.mark.parametrize("layer", ["ods", "dwd"])
def test_a_field_that_the_schema_lacks_is_kept(lake, kafka, layer):
    lake.write("a.proto", 'syntax = "proto3"; message A { int64 id = 1; }')
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", layer)
    kafka.send(b"\x08\x01\x10\x07")
    lake.run(*kafka.stream("--format", "protobuf", "--descriptor", "a.proto", "--until-end"))
    kept = lake.lines("read", "t") + lake.lines("quarantine", "list", "t")
    assert len(kept) == 1 and "EAc=" in json.dumps(kept)
    for proposal in lake.lines("proposals", "t"):
        lake.run("approve", "t", proposal["id"])
        assert not lake.lines("quarantine", "list", "t")


def test_debeziums_avro_mirrors_a_table(lake, kafka, producer):
    parameters = {"scale": "2", "connect.decimal.precision": "10"}
    price = logical("bytes", "decimal", precision=10, scale=2)
    price |= {"connect.name": "org.apache.kafka.connect.data.Decimal", "connect.parameters": parameters}
    row = record("Value", id="int", price=price, day={"type": "int", "connect.name": "io.debezium.time.Date"})
    source = record("Source", db="string", table="string", file="string", pos="long")
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], source=source, op="string")
    for position, (op, number, amount) in enumerate(
        [("c", 1, "1.00"), ("c", 2, "2"), ("u", 1, "-9.99"), ("d", 2, "2")]
    ):
        event = {"op": op, "source": {"db": "d", "table": "t", "file": "bin.000001", "pos": position + 1}}
        event["before" if op == "d" else "after"] = {"id": number, "price": Decimal(amount), "day": 1}
        key = producer.avro(record("Key", id="int"), {"id": number}, MessageField.KEY)
        kafka.send(producer.avro(envelope, event), *[None] * (op == "d"), key=key, partition=0)
    lake.run(*producer.stream("debezium-avro"))
    assert lake.query("t", "SELECT id, price, day FROM t") == [
        {"id": 1, "price": Decimal("-9.99"), "day": date(1970, 1, 2)}
    ]
