"""Post records to `lakegate serve` from many clients, kill it, and compare with one delta-rs append per request."""

import argparse
import asyncio
import io
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import measure
import pyarrow as pa
import pyarrow.json
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from load_inputs import events

PLACEHOLDER = b"REQUEST_NUMBER"
DISTINCT_BODIES = 200


class Bodies:
    """JSON Lines in which each record names its request, so that every request can be found in the table."""

    def __init__(self, records: int, has_bad: bool = False) -> None:
        lines = [
            b'{"request":' + PLACEHOLDER + b"," + json.dumps(event, ensure_ascii=False).encode()[1:] + b"\n"
            for event in events(records * DISTINCT_BODIES, drifting=False)
        ]
        self.templates = [b"".join(lines[start : start + records]) for start in range(0, len(lines), records)]
        if has_bad:
            self.templates = [template + b'{"id":"unknown"}\n' for template in self.templates]
        self.numbers = itertools.count()

    def next(self) -> tuple[int, bytes]:
        number = next(self.numbers)
        return number, self.templates[number % DISTINCT_BODIES].replace(PLACEHOLDER, b"%d" % number)


@dataclass
class Run:
    seconds: float = 0
    cpu_seconds: float = 0
    commits: int = 0
    waits: dict[int, float] = field(default_factory=dict)
    """How long each acknowledged request took, by its number."""


async def client(url: str, token: str, bodies: Bodies, keyed: bool, run: Run) -> None:
    """Posts until the server is gone."""
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    head = f"POST /v1/tables/events/records HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {token}\r\n"
    try:
        while True:
            number, body = bodies.next()
            key, started = f"Idempotency-Key: {number}\r\n" * keyed, time.perf_counter()
            more = f"{key}Content-Type: application/x-ndjson\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write((head + more).encode() + body)
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            answer = await reader.readexactly(int(headers.split(b"content-length:")[1].split()[0]))
            if not headers.startswith(b"http/1.1 200"):
                raise RuntimeError(answer.decode())
            run.waits[number] = time.perf_counter() - started
    except (ConnectionError, asyncio.IncompleteReadError):
        writer.close()


async def post_until_killed(table: Path, bodies: Bodies, keyed: bool, options: argparse.Namespace) -> Run:
    first = table.with_name("first.jsonl")
    first.write_bytes(b"".join(Bodies(options.records).templates).replace(PLACEHOLDER, b"-1"))
    measure.run([measure.lakegate(), "load", table, first, "--set", "lakegate.onViolation=quarantine"])
    command: measure.Command = [measure.lakegate(), "serve", "--listen", "127.0.0.1:0", "--json"]
    run = Run()
    with subprocess.Popen(command, cwd=table.parent, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            said, started = json.loads(server.stdout.readline()), time.perf_counter()
            posting = asyncio.gather(
                *(client(said["url"], said["token"], bodies, keyed, run) for _ in range(options.clients))
            )
            await asyncio.wait([posting], timeout=options.seconds)
        finally:
            server.kill()
        run.seconds, usage = time.perf_counter() - started, os.wait4(server.pid, 0)[2]
        await posting
    run.cpu_seconds, run.commits = usage.ru_utime + usage.ru_stime, DeltaTable(table).version()
    return run


def append_each(table: Path, bodies: Bodies, options: argparse.Namespace) -> Run:
    """One writer that keeps the table open, with no HTTP, no lost race and no sync to disk."""
    first = pyarrow.json.read_json(io.BytesIO(b"".join(bodies.templates).replace(PLACEHOLDER, b"-1")))
    write_deltalake(table, first)
    opened, parsing = DeltaTable(table), pyarrow.json.ParseOptions(explicit_schema=first.schema)
    run, started, cpu_before = Run(), time.perf_counter(), time.process_time()
    while run.seconds < options.seconds:
        number, body = bodies.next()
        write_deltalake(opened, pyarrow.json.read_json(io.BytesIO(body), parse_options=parsing), mode="append")
        before, run.seconds = run.seconds, time.perf_counter() - started
        run.waits[number] = run.seconds - before
    run.cpu_seconds, run.commits = time.process_time() - cpu_before, len(run.waits)
    return run


def check_present(table: Path, run: Run, records: int) -> None:
    query = "SELECT request, count(*) AS n FROM t WHERE request >= 0 GROUP BY request"
    found = pa.table(QueryBuilder().register("t", DeltaTable(table)).execute(query).read_all()).to_pydict()
    if lost := run.waits.keys() - set(found["request"]):
        sys.exit(f"{len(lost)} acknowledged requests are not in the table")
    if set(found["n"]) != {records}:
        sys.exit("a request is in the table in part, or twice")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64, help="default: 64")
    parser.add_argument("--records", type=int, default=100, help="in each request (default: 100)")
    parser.add_argument("--seconds", type=float, default=10, help="for each way of writing (default: 10)")
    parser.add_argument("--folder", type=Path, help="where the tables go (default: the temporary folder)")
    options = parser.parse_args()
    clean, runs = Bodies(options.records), {}
    for name, keyed, bodies in [
        ("delta-rs", None, clean),
        ("lakegate", False, clean),
        ("lakegate, Idempotency-Key", True, clean),
        ("lakegate, a bad record in each", False, Bodies(options.records, has_bad=True)),
    ]:
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            table = Path(scratch) / "events"
            if keyed is None:
                runs[name] = append_each(table, bodies, options)
            else:
                runs[name] = asyncio.run(post_until_killed(table, bodies, keyed, options))
            check_present(table, runs[name], options.records)
    rates = {name: len(run.waits) * options.records / run.seconds for name, run in runs.items()}
    rows = []
    for name, run in runs.items():
        percentiles = statistics.quantiles(run.waits.values(), n=100, method="inclusive")
        waits = [f"{percentiles[at] * 1000:.0f}" for at in (49, 98)]
        speed = [f"{rates[name]:,.0f}", f"{rates[name] / rates['delta-rs']:.1f}"]
        rows.append([name, *speed, *waits, run.commits, f"{run.cpu_seconds / len(run.waits) * 1000:.2f}"])
    measure.print_table(["writer", "records/s", "times", "p50 ms", "p99 ms", "commits", "CPU ms/request"], rows)
    print("Every acknowledged record is in its table, once; the server was killed under load.", file=sys.stderr)


if __name__ == "__main__":
    main()
