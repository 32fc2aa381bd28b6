"""Time filtered aggregates over one Delta table, through `lakegate sql` and through delta-rs."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import COST_HEADINGS, lakegate, measure, print_table, run

ROWS_IN_A_FILE = 500_000

QUERIES = {
    "filtered aggregate": "SELECT city, count(*) AS n, sum(amount) AS total FROM t"
    " WHERE status = 'paid' AND amount > 100 GROUP BY city ORDER BY city",
    "few files match": f"SELECT count(*) AS n, sum(amount) AS total FROM t WHERE id < {ROWS_IN_A_FILE // 2}",
    "many groups": "SELECT max(n) AS n FROM (SELECT count(*) AS n FROM t WHERE amount > 100 GROUP BY customer)",
}

WRITE = f"""
import sys, deltalake, pyarrow as pa, pyarrow.compute as pc
rows = int(sys.argv[2])
for start in range(0, rows, {ROWS_IN_A_FILE}):
    ids = pa.array(range(start, min(rows, start + {ROWS_IN_A_FILE})))
    def below(limit, seed):
        return pc.floor(pc.multiply(pc.random(len(ids), initializer=start + seed), limit)).cast("int64")
    columns = {{
        "id": ids,
        "customer": below(200_000, 1),
        "city": pa.array([f"城市{{n}}" for n in range(50)]).take(below(50, 2)),
        "status": pa.array(["paid", "open", "refunded"]).take(below(3, 3)),
        "amount": pc.divide(below(100_000, 4), 100.0),
        "note": below(10**15, 5).cast("string"),
    }}
    deltalake.write_deltalake(sys.argv[1], pa.table(columns), mode="append")
"""

# The last line is the time from opening the table to the last row, without Python's start and imports.
DELTA_RS = """
import json, sys, time, deltalake, pyarrow as pa
started = time.perf_counter()
batches = deltalake.QueryBuilder().register("t", deltalake.DeltaTable("t")).execute(sys.argv[1]).read_all()
seconds = time.perf_counter() - started
print(*map(json.dumps, [*pa.table(batches).to_pylist(), seconds]), sep="\\n")
"""


def printed(command: list[str], folder: Path) -> list[str]:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, encoding="utf-8").stdout.splitlines()


def check_same(ours: list[str], theirs: list[str]) -> None:
    """Doubles that are summed in another order differ in their last digits."""
    for one, other in zip(map(json.loads, ours), map(json.loads, theirs), strict=True):
        if not all(value == other[key] or math.isclose(value, other[key]) for key, value in one.items()):
            sys.exit(f"lakegate gave {one}, and delta-rs {other}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=5)
    options, binary, lines = parser.parse_args(), str(lakegate()), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run([sys.executable, "-c", WRITE, folder / "t", str(options.rows)])
        for name, query in QUERIES.items():
            ours, theirs = [binary, "sql", "--json", "-e", query], [sys.executable, "-c", DELTA_RS, query]
            answers = [printed(theirs, folder) for _ in range(options.runs)]
            check_same(printed(ours, folder), answers[0][:-1])
            query_seconds = statistics.median(float(answer[-1]) for answer in answers)
            cost = measure(ours, options.runs, cwd=folder)
            lines.append([name, "lakegate", *cost.cells(), "", f"{cost.wall_seconds / query_seconds:.2f}"])
            cost = measure(theirs, options.runs, cwd=folder)
            lines.append([name, "delta-rs", *cost.cells(), f"{query_seconds:.2f}", ""])
        cost = measure([binary, "sql", "-e", "SELECT 1"], options.runs, cwd=folder)
        lines.append(["start-up", "lakegate", *cost.cells(), "", ""])
    print_table(["query", "tool", *COST_HEADINGS, "query alone s", "wall / that"], lines)


if __name__ == "__main__":
    main()
