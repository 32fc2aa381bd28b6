"""One Flink job from Kafka JSON to files: through lakegate's connector, and through Flink's own Parquet sink."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import COST_HEADINGS, ROOT, Command, Cost, lakegate, median, print_table, run

LIBRARIES = [
    "org.apache.flink:flink-connector-kafka:5.0.0-2.2",
    "org.apache.flink:flink-parquet:2.3.0",
    "org.apache.hadoop:hadoop-client-api:3.4.1",
    "org.apache.hadoop:hadoop-client-runtime:3.4.1",
]
HELPERS = os.environ | {"PYTHONPATH": os.pathsep.join(str(ROOT / it) for it in ("bench", "tests", "tests/matrix"))}
COLUMNS = """id BIGINT, `at` TIMESTAMP_LTZ(3), action STRING, `session` STRING, rider ROW<id BIGINT, `member` BOOLEAN>,
    bike ROW<id STRING, odometer DOUBLE>, place ROW<station STRING, lat DOUBLE, lon DOUBLE>,
    charges ARRAY<ROW<item STRING, cents BIGINT>>, remark STRING"""
JSON = "'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'"
LAKEGATE = "'connector' = 'lakegate', 'table-path' = 'out'"
PARQUET = "'connector' = 'filesystem', 'path' = 'out', 'format' = 'parquet', 'parquet.compression' = 'zstd'"
# Each has its columns, the source's format and the sink's options.
JOBS = {
    "raw records, lakegate": ("record BYTES", "'format' = 'raw'", f"{LAKEGATE}, 'format' = 'json'"),
    "Flink's JSON, lakegate": (COLUMNS, JSON, LAKEGATE),
    "Flink's JSON, Flink's Parquet sink": (COLUMNS, JSON, PARQUET),
}


def class_path() -> str:
    """The tests' helpers fetch Flink and its libraries."""
    script = (
        f"import flink, maven; print(flink.jars(), maven.jars(*{LIBRARIES}), flink.connector(flink.VERSION), sep='\\n')"
    )
    flink, libraries, connector = subprocess.check_output(
        [sys.executable, "-c", script], env=HELPERS, text=True
    ).splitlines()
    return os.pathsep.join([f"{flink}/*", f"{libraries}/*", connector])


def cost_of(job: str, address: str, records: int, folder: Path, jars: str) -> Cost:
    columns, format, sink = JOBS[job]
    source = f"""'connector' = 'kafka', 'topic' = 'events', 'properties.bootstrap.servers' = '{address}', {format},
        'scan.startup.mode' = '{"earliest" if records else "latest"}-offset', 'scan.bounded.mode' = 'latest-offset'"""
    statements = [f"CREATE TABLE source ({columns}) WITH ({source})", f"CREATE TABLE sink ({columns}) WITH ({sink})"]
    statements.append("INSERT INTO sink SELECT * FROM source")
    requests = [json.dumps({"sql": statement, "settings": {}, "detach": False}) for statement in statements]
    (folder / "requests").write_text("\n".join(requests))
    settings = ["execution.runtime-mode=streaming", "execution.checkpointing.interval=10s", "parallelism.default=2"]
    java: Command = ["java", "-Xmx1g", "-cp", jars, ROOT / "tests/matrix/FlinkDriver.java", *settings]
    shutil.rmtree(folder / "out", ignore_errors=True)
    cost = run(["sh", "-c", 'exec "$@" < requests > answers', "sh", *java], folder)
    if records:
        counting = ["check", "counted", "out"] if sink == PARQUET else ["status", "out"]
        found = json.loads(subprocess.run([lakegate(), *counting, "--json"], cwd=folder, capture_output=True).stdout)
        if found.get("rows", found.get("written")) != records:
            sys.exit(f"{job} did not write {records} rows: {found}\n{(folder / 'answers').read_text()}")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=4_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    serving = [sys.executable, str(ROOT / "tests/matrix/kafka_cluster.py")]
    jars, broker = (
        class_path(),
        subprocess.Popen(serving, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=HELPERS, text=True),
    )
    with broker, tempfile.TemporaryDirectory() as folder:
        assert broker.stdout
        address = next(line for line in broker.stdout if line.startswith("address ")).split()[1]
        run([sys.executable, "-c", f"import stream; stream.fill('{address}', {options.records}, 4)"], env=HELPERS)
        costs = {job: list[Cost]() for job in JOBS}
        for _ in range(options.runs):
            for job in JOBS:
                costs[job].append(cost_of(job, address, options.records, Path(folder), jars))
        start_up = cost_of(list(JOBS)[-1], address, 0, Path(folder), jars)
    rows = [[job, *median(found).cells()] for job, found in costs.items()]
    print_table(["job", *COST_HEADINGS], [*rows, ["the same, with no records", *start_up.cells()]])


if __name__ == "__main__":
    main()
