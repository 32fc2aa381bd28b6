"""Write one Arrow table to a new Delta table with the installed lakegate wheel, and with delta-rs."""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import measure

WRITERS = {"lakegate": "write", "deltalake": "write_deltalake"}


def orders(rows: int) -> Any:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    random = np.random.default_rng(7)
    cities = pa.array(["杭州", "深圳", "Lisbon", "Nairobi", "São Paulo", "Osaka"])
    customers = pa.array(random.integers(0, 10**9, rows)).cast(pa.string())
    micros = 1_767_225_600_000_000 + np.cumsum(random.integers(0, 50_000, rows))
    columns = {
        "id": np.arange(rows),
        "at": pa.array(micros, pa.timestamp("us", "UTC")),
        "customer": pc.binary_join_element_wise("customer", customers, "-"),
        "city": cities.take(random.integers(0, len(cities), rows)),
        "qty": random.integers(1, 20, rows, dtype=np.int32),
        "price": pa.array(random.random(rows).round(4) * 500, mask=random.random(rows) < 0.05),
        "paid": random.random(rows) < 0.9,
    }
    return pa.table(columns)


def write_once(tool: str, rows: int, folder: Path | None) -> list[float]:
    """Wall seconds, CPU seconds and the table's MiB."""
    import deltalake

    write, data = getattr(importlib.import_module(tool), WRITERS[tool]), orders(rows)
    with tempfile.TemporaryDirectory(dir=folder) as table:
        wall, cpu = time.perf_counter(), time.process_time()
        write(table, data)
        figures = [time.perf_counter() - wall, time.process_time() - cpu, measure.folder_mib(Path(table))]
        if (written := deltalake.DeltaTable(table).to_pyarrow_dataset().count_rows()) != rows:
            sys.exit(f"{tool} wrote {written} rows, and not {rows}")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="where the tables go")
    parser.add_argument("--once", choices=WRITERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        print(json.dumps(write_once(options.once, options.rows, options.folder)))
        return
    runs: dict[str, list[list[float]]] = {tool: [] for tool in WRITERS}
    for tool in [*WRITERS] * options.runs:
        runs[tool].append(json.loads(subprocess.check_output([sys.executable, *sys.argv, "--once", tool])))
    rows = [[tool, *(f"{statistics.median(it):.2f}" for it in zip(*runs[tool], strict=True))] for tool in WRITERS]
    measure.print_table(["tool", "wall s", "CPU s", "table MiB"], rows)


if __name__ == "__main__":
    main()
