"""Stream one Kafka topic into a new Delta table, with lakegate and with confluent-kafka, PyArrow and delta-rs."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from load_inputs import events
from measure import COST_HEADINGS, Command, Cost, lakegate, median, print_table, run

TOPIC = "events"
# The mock broker keeps about 5 MiB a partition.
RECORDS_PER_PARTITION = 40_000
# About the 64 MiB at which lakegate commits.
BATCH_RECORDS = 150_000


def serve(records: int) -> None:
    """Start a broker, fill the topic, print the address, and serve until standard input ends."""
    from broker import MockBroker

    broker, partitions = MockBroker(), max(4, -(-records // RECORDS_PER_PARTITION))
    broker.create_topic(TOPIC, partitions)
    fill(broker.address, records, partitions)
    print(broker.address, flush=True)
    sys.stdin.read()


def fill(address: str, records: int, partitions: int) -> None:
    from confluent_kafka import Producer

    settings = {"bootstrap.servers": address, "compression.type": "zstd", "batch.size": 256 << 10}
    producer = Producer({**settings, "linger.ms": 2000})
    for number, event in enumerate(events(records, drifting=False)):
        value = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
        producer.produce(TOPIC, value, partition=number * partitions // records)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


def consume(address: str, table: str, records: int) -> None:
    """The usual consumer in Python. It checks no policy, and a crash between its two commits repeats a batch."""
    import pyarrow as pa
    import pyarrow.json
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
    from deltalake import write_deltalake

    settings = {"bootstrap.servers": address, "group.id": "bench", "enable.auto.commit": False}
    consumer = Consumer({**settings, "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100})
    partitions = consumer.list_topics(TOPIC).topics[TOPIC].partitions
    consumer.assign([TopicPartition(TOPIC, partition, OFFSET_BEGINNING) for partition in partitions])
    while records:
        wanted = min(records, BATCH_RECORDS)
        values: list[bytes] = []
        while len(values) < wanted:
            values += [message.value() or b"" for message in consumer.consume(min(wanted - len(values), 10_000), 1)]
        rows = pyarrow.json.read_json(pa.BufferReader(b"\n".join(values)))
        write_deltalake(table, rows, mode="append", schema_mode="merge")
        consumer.commit()
        records -= wanted
    consumer.close()


def row_count(table: Path) -> int:
    status = subprocess.run([lakegate(), "status", table, "--json"], capture_output=True, check=True).stdout
    return int(json.loads(status)["rows"])


def compare(records: int, runs: int) -> None:
    script = [sys.executable, __file__]
    broker = subprocess.Popen(
        [*script, "--serve", f"--records={records}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    with broker, tempfile.TemporaryDirectory() as folder:
        assert broker.stdout
        address, table = broker.stdout.readline().decode().strip(), Path(folder) / "table"
        peer: Command = [*script, "--consume", address, table]
        commands: dict[str, Command] = {
            "lakegate": [lakegate(), "stream", table, "-b", address, "-t", TOPIC, "--until-end"],
            "confluent-kafka, PyArrow, delta-rs": [*peer, f"--records={records}"],
        }
        costs: dict[str, list[Cost]] = {tool: [] for tool in commands}
        for _ in range(runs):
            for tool, command in commands.items():
                costs[tool].append(run(command))
                if (found := row_count(table)) != records:
                    sys.exit(f"{tool} wrote {found} of {records} rows")
                shutil.rmtree(table)
        start_up = run([*peer, "--records=0"])
    medians = {tool: median(found) for tool, found in costs.items()}
    rows = [[tool, *cost.cells(), f"{records / cost.cpu_seconds:,.0f}"] for tool, cost in medians.items()]
    print_table(["tool", *COST_HEADINGS, "records per CPU s"], [*rows, ["Python's start-up", *start_up.cells(), ""]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--consume", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.records)
    elif options.consume:
        consume(options.consume[0], options.consume[1], options.records)
    else:
        compare(options.records, options.runs)


if __name__ == "__main__":
    main()
