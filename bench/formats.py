"""Avro and Protobuf from Kafka, Avro and ORC files: each against JSON or against Python's readers."""

import argparse
import contextlib
import functools
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from datetime import datetime
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

from load_inputs import events, write_events
from measure import COST_HEADINGS, Command, lakegate, measure, print_table

RECORDS_PER_PARTITION = 25_000
BATCH_RECORDS = 150_000
FORMATS = ["json", "avro", "protobuf"]
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
message Event {
  message Rider { int64 id = 1; bool member = 2; }
  message Bike { string id = 1; double odometer = 2; }
  message Place { string station = 1; double lat = 2; double lon = 3; }
  message Charge { string item = 1; int64 cents = 2; }
  int64 id = 1; google.protobuf.Timestamp at = 2; string action = 3; string session = 4;
  Rider rider = 5; Bike bike = 6; Place place = 7; repeated Charge charges = 8; optional string remark = 9;
}"""


def record(name: str, **fields: object) -> dict[str, object]:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": it} for key, it in fields.items()]}


AVRO = record(
    "Event",
    id="long",
    at={"type": "long", "logicalType": "timestamp-micros"},
    action="string",
    session="string",
    rider=record("Rider", id="long", member="boolean"),
    bike=record("Bike", id="string", odometer="double"),
    place=record("Place", station="string", lat="double", lon="double"),
    charges={"type": "array", "items": record("Charge", item="string", cents="long")},
    remark=["null", "string"],
)


def typed_events(count: int) -> Iterator[dict[str, Any]]:
    return (event | {"at": datetime.fromisoformat(event["at"])} for event in events(count, drifting=False))


def event_class() -> Any:
    sys.path.append(".")
    return importlib.import_module("event_pb2").Event


def prepare(messages: int, rows: int) -> None:
    """Writes the files, starts a broker and a registry, prints their addresses, and serves until its input ends."""
    import fastavro
    import pyarrow as pa
    from broker import MockBroker
    from confluent_kafka import Producer
    from pyarrow import orc

    write_events(Path("events.jsonl"), rows)
    with Path("events.avro").open("wb") as file:
        fastavro.writer(file, AVRO, typed_events(rows), codec="deflate", sync_interval=64_000)
    orc.write_table(pa.Table.from_pylist(list(typed_events(rows))), "events.orc", compression="zstd")
    Path("event.proto").write_text(PROTO)
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "event.proto"], check=True)
    Path("schemas/ids").mkdir(parents=True)
    Path("schemas/ids/1").write_text(json.dumps({"schema": json.dumps(AVRO)}))
    Path("schemas/ids/2").write_text(json.dumps({"schema": PROTO, "schemaType": "PROTOBUF"}))

    broker, partitions = MockBroker(), -(-messages // RECORDS_PER_PARTITION)
    producer = Producer({"bootstrap.servers": broker.address, "compression.type": "zstd", "linger.ms": 2000})
    for topic in FORMATS:
        broker.create_topic(topic, partitions)
    schema, event_type = fastavro.parse_schema(AVRO), event_class()
    for number, (plain, typed) in enumerate(zip(events(messages, drifting=False), typed_events(messages), strict=True)):
        fastavro.schemaless_writer(avro := io.BytesIO(), schema, typed)
        text = json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode()
        values = [text, b"\0\0\0\0\1" + avro.getvalue(), b"\0\0\0\0\2\0" + event_type(**typed).SerializeToString()]
        for topic, value in zip(FORMATS, values, strict=True):
            producer.produce(topic, value, partition=number // RECORDS_PER_PARTITION)
        if number % 20_000 == 0:
            producer.flush()
    producer.flush()
    registry = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
    threading.Thread(target=registry.serve_forever, daemon=True).start()
    print(broker.address, f"http://127.0.0.1:{registry.server_port}", flush=True)
    sys.stdin.read()


def consume(topic: str, address: str, registry: str, count: int) -> None:
    import pyarrow as pa
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
    from confluent_kafka.serialization import MessageField, SerializationContext
    from deltalake import write_deltalake
    from google.protobuf.json_format import MessageToDict

    context = SerializationContext(topic, MessageField.VALUE)
    avro, protobuf = AvroDeserializer(SchemaRegistryClient({"url": registry})), ProtobufDeserializer(event_class())
    read: Callable[[Any], Any] = {
        "avro": lambda value: avro(value, context),
        "protobuf": lambda value: MessageToDict(protobuf(value, context)),
    }[topic]
    consumer = Consumer({"bootstrap.servers": address, "group.id": "bench", "fetch.queue.backoff.ms": 10})
    partitions = consumer.list_topics(topic).topics[topic].partitions
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions])
    while count:
        rows: list[Any] = []
        while len(rows) < min(count, BATCH_RECORDS):
            rows += [read(message.value()) for message in consumer.consume(min(count - len(rows), 10_000), 1)]
        write_deltalake("table", pa.Table.from_pylist(rows), mode="append", schema_mode="merge")
        count -= len(rows)


def compare(messages: int, rows: int, runs: int) -> None:
    script, load = [sys.executable, __file__, f"--messages={messages}"], [str(lakegate()), "load", "table"]
    server = subprocess.Popen([*script, f"--rows={rows}", "--prepare"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with server:
        assert server.stdout
        address, registry = server.stdout.readline().decode().split()
        commands: dict[tuple[str, str], Command] = {}
        for form in FORMATS:
            source = ["-b", address, "-t", form, "--format", form, "--registry", registry, "--until-end"]
            commands[f"Kafka, {form}", "lakegate"] = [lakegate(), "stream", "table", *source]
            if form != "json":
                commands[f"Kafka, {form}", "confluent-kafka"] = [*script, "--consume", form, address, registry]
        peer = "from deltalake import write_deltalake; import %s; write_deltalake('table', %s)"
        commands |= {
            ("Avro file", "lakegate"): [*load, "events.avro"],
            ("Avro file", "Polars"): [sys.executable, "-c", peer % ("polars", "polars.read_avro('events.avro')")],
            ("ORC file", "lakegate"): [*load, "events.orc"],
            ("ORC file", "PyArrow"): [
                sys.executable,
                "-c",
                peer % ("pyarrow.orc as it", "it.read_table('events.orc')"),
            ],
            ("JSON file", "lakegate"): [*load, "events.jsonl"],
        }
        clear, lines = functools.partial(shutil.rmtree, "table", ignore_errors=True), []
        for (source_name, tool), command in commands.items():
            lines.append([source_name, tool, *measure(command, 1 if "kafka" in tool else runs, clear).cells()])
            written = json.loads(subprocess.check_output([lakegate(), "status", "table", "--json"]))["rows"]
            if written != (messages if "Kafka" in source_name else rows):
                sys.exit(f"{tool} wrote {written} rows of {source_name}")
    print_table(["input", "tool", *COST_HEADINGS], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=500_000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--prepare", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--consume", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.prepare:
        prepare(options.messages, options.rows)
    elif options.consume:
        consume(options.consume[0], options.consume[1], options.consume[2], options.messages)
    else:
        os.environ |= {"LAKEGATE": str(lakegate())}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            compare(options.messages, options.rows, options.runs)


if __name__ == "__main__":
    main()
