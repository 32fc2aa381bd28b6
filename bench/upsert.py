"""Put changes into a large table, with lakegate and with delta-rs's MERGE, and stream Debezium's events into it."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import COST_HEADINGS, Command, Cost, lakegate, measure, print_table, run

SCRIPT = [sys.executable, __file__]
TOPIC = "shop.orders"
# The mock broker keeps about 5 MiB a partition.
EVENTS_PER_PARTITION = 50_000
STORAGE = {"rewriting": [], "vectors": ["--set", "delta.enableDeletionVectors=true"]}
WORKLOADS = {"scattered": "numbers", "recent": "numbers", "uuid": "uuids"}


def generate(folder: Path, rows: int, changes: int) -> None:
    """Four in five changes are updates. Each adds 1 to the sum of `qty`."""
    import duckdb
    import pyarrow.parquet as pq
    from deltalake import write_deltalake

    def save(name: str, key: str, numbers: str, qty: str) -> None:
        columns = f"""{key} AS id, (hash(n) % 1000000)::BIGINT AS buyer, {qty}::BIGINT AS qty,
            ['new', 'paid', '已发货'][(1 + hash(n, 1) % 3)::INT] AS status, hash(n, 2) % 100000 / 100 AS price,
            to_timestamp(1767225600 + n) AS placed"""
        duckdb.execute(f"COPY (SELECT {columns} FROM ({numbers}) AS t(n)) TO ?", [str(folder / f"{name}.parquet")])

    updates, uuid, qty = changes * 4 // 5, "md5(n::TEXT)::UUID::TEXT", f"(1 + (n < {rows})::INT)"
    inserts = f"UNION ALL FROM range({rows}, {rows + changes - updates})"
    scattered = f"SELECT range * {rows // updates} FROM range({updates}) {inserts}"
    save("scattered", "n", scattered, qty)
    save("uuid", uuid, scattered, qty)
    save("recent", "n", f"SELECT {rows} - 1 - range FROM range({updates}) {inserts}", qty)
    for name, key in [("numbers", "n"), ("uuids", uuid)]:
        save(name, key, f"FROM range({rows})", "1")
        write_deltalake(folder / f"{name}-peer", pq.read_table(folder / f"{name}.parquet"))


def merge(table: str, changes: str) -> None:
    import pyarrow.parquet as pq
    from deltalake import DeltaTable

    merger = DeltaTable(table).merge(pq.read_table(changes), "t.id = s.id", source_alias="s", target_alias="t")
    merger.when_matched_update_all().when_not_matched_insert_all().execute()


def serve(rows: int, events: int) -> None:
    """Fill a topic with updates of random rows, print the broker's address, and serve until standard input ends."""
    from broker import MockBroker
    from confluent_kafka import Producer

    broker, partitions = MockBroker(), -(-events // EVENTS_PER_PARTITION)
    broker.create_topic(TOPIC, partitions)
    settings = {"bootstrap.servers": broker.address, "compression.type": "zstd", "batch.size": 256 << 10}
    producer = Producer({**settings, "linger.ms": 2000})
    for number, id in enumerate(random.Random(1).sample(range(rows), events)):
        row = {"id": id, "buyer": id % 999983, "qty": 1, "status": "new", "price": id % 99991 / 100}
        row["placed"] = f"2026-01-05T08:{id % 59:02}:{id % 60:02}Z"
        source = {"connector": "mysql", "name": "shop", "ts_ms": 1767225600000 + number, "db": "shop"}
        source |= {"table": "orders", "server_id": 1, "file": "binlog.000007", "pos": number * 400, "row": 0}
        event = {"before": row, "after": row | {"qty": 2, "status": "paid"}, "source": source, "op": "u"}
        value = json.dumps(event, separators=(",", ":"))
        producer.produce(TOPIC, value, json.dumps({"id": id}), partition=number // EVENTS_PER_PARTITION)
        if (number + 1) % EVENTS_PER_PARTITION == 0:
            producer.flush()
    producer.flush()
    print(broker.address, flush=True)
    sys.stdin.read()


def cost_on_copy(table: Path, command: Command, total: int, runs: int) -> Cost:
    """The command changes the table `t`, whose quantities must then add up to `total`."""
    copy = table.with_name("t")

    def prepare() -> None:
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(table, copy)

    cost = measure(command, runs, prepare, table.parent)
    query: Command = [lakegate(), "sql", "--json", "-e", "SELECT sum(qty) AS total FROM t"]
    if (found := json.loads(subprocess.check_output(query, cwd=table.parent))["total"]) != total:
        sys.exit(f"{command} left a total of {found}, not {total}")
    return cost


def compare(folder: Path, rows: int, changes: int, runs: int) -> None:
    lines = []
    for workload, base in WORKLOADS.items():
        changed = f"{workload}.parquet"
        peer = cost_on_copy(folder / f"{base}-peer", [*SCRIPT, "--merge", "t", changed], rows + changes, runs)
        lines.append([workload, "delta-rs", *peer.cells(), ""])
        for storage in STORAGE:
            cost = cost_on_copy(folder / f"{base}-{storage}", [lakegate(), "load", "t", changed], rows + changes, runs)
            lines.append(
                [workload, f"lakegate, {storage}", *cost.cells(), f"{peer.wall_seconds / cost.wall_seconds:.1f}"]
            )
    print_table(["keys", "tool", *COST_HEADINGS, "times as fast"], lines)


def stream(folder: Path, rows: int, events: int, runs: int) -> None:
    serving = [*SCRIPT, "--serve", f"--rows={rows}", f"--events={events}"]
    with subprocess.Popen(serving, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as broker:
        assert broker.stdout
        source = ["-b", broker.stdout.readline().decode().strip(), "-t", TOPIC, "--format", "debezium-json"]
        command: Command = [lakegate(), "stream", "t", *source, "--until-end"]
        costs = {it: cost_on_copy(folder / f"numbers-{it}", command, rows + events, runs) for it in STORAGE}
    lines = [[storage, *cost.cells(), f"{events / cost.wall_seconds:,.0f}"] for storage, cost in costs.items()]
    print_table(["stream", *COST_HEADINGS, "changes a second"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--changes", type=int, default=100_000)
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--generate", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--merge", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.generate:
        return generate(options.generate, options.rows, options.changes)
    if options.merge:
        return merge(*options.merge)
    if options.serve:
        return serve(options.rows, options.events)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run([*SCRIPT, "--generate", folder, f"--rows={options.rows}", f"--changes={options.changes}"])
        for base in set(WORKLOADS.values()):
            for storage, flags in STORAGE.items():
                run([lakegate(), "load", f"{base}-{storage}", f"{base}.parquet", "--key", "id", *flags], folder)
        compare(folder, options.rows, options.changes, options.runs)
        print()
        stream(folder, options.rows, options.events, options.runs)


if __name__ == "__main__":
    main()
