"""What a job's 1,000 new rows cost in a small and in a large table, and what thirty quiet topics cost."""

import argparse
import functools
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import COST_HEADINGS, Cost, lakegate, measure, print_table, run

JOB = "INSERT INTO target SELECT id, n * 2 FROM STREAM source WHERE id < 0"
ROWS_PER_FILE = 10_000_000
TOPICS = 30
WRITE_ROWS = """import duckdb, sys
duckdb.sql(f"COPY (SELECT range AS id, range % 977 AS n FROM range({sys.argv[1]})) TO 'rows.parquet'")"""
SERVE_TOPICS = f"""import sys
from broker import MockBroker
from confluent_kafka import Producer
broker = MockBroker()
producer = Producer({{"bootstrap.servers": broker.address}})
for number in range({TOPICS}):
    broker.create_topic(f"app{{number}}", 4)
    producer.produce(f"app{{number}}", b'{{"id": 1}}')
producer.flush()
print(broker.address, flush=True)
sys.stdin.read()"""


def new_rows(folder: Path, size: int) -> Cost:
    folder.mkdir()
    run([sys.executable, "-c", WRITE_ROWS, str(min(size, ROWS_PER_FILE))], folder)
    for _ in range(-(-size // ROWS_PER_FILE)):
        run([lakegate(), "load", "source", "rows.parquet", "--again"], folder)
    run([lakegate(), "sql", "--until-end", "-e", f"CREATE TABLE target (id BIGINT, n BIGINT); {JOB}"], folder)
    (folder / "new.csv").write_text("id,n\n" + "".join(f"{-n},{n}\n" for n in range(1, 1001)))
    add = functools.partial(run, [lakegate(), "load", "source", "new.csv", "--again"], folder)
    return measure([lakegate(), "sql", "--until-end", "-e", JOB], 9, add, folder)


def quiet_topics(folder: Path) -> Cost:
    serve = [sys.executable, "-c", SERVE_TOPICS]
    with subprocess.Popen(serve, cwd=Path(__file__).parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as broker:
        assert broker.stdout
        source = ["-b", broker.stdout.readline().decode().strip(), "--topic-pattern", "app.*"]
        cost = run(["timeout", "--preserve-status", "20", lakegate(), "stream", "ods/{topic}", *source], folder)
    if len(list(folder.glob("ods/*"))) != TOPICS:
        sys.exit("a topic has no table")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    sizes = [10_000, parser.parse_args().rows]
    with tempfile.TemporaryDirectory() as folder:
        lines = [[f"1,000 new rows in {it:,}", *new_rows(Path(folder, str(it)), it).cells()] for it in sizes]
        lines.append([f"{TOPICS} quiet topics for 20 s", *quiet_topics(Path(folder)).cells()])
    print_table(["case", *COST_HEADINGS], lines)


if __name__ == "__main__":
    main()
