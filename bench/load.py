"""Load the same files into Delta tables with lakegate, Spark, and Polars, DuckDB and PyArrow feeding delta-rs."""

import argparse
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import chart
import measure
from load_inputs import WORKLOADS, Workload
from load_peers import PEERS

TOOLS = ["lakegate", "lakegate-hashing", *PEERS]
SPARK = "4.0.0"
START_UP_RECORDS = 10


def command(tool: str, workload: Workload, source: Path, table: Path) -> measure.Command:
    if tool == "lakegate":
        return [measure.lakegate(), "load", table, source]
    if tool == "lakegate-hashing":
        masks = ",".join(f"{path}=hash" for path in workload.personal_fields)
        return [measure.lakegate(), "load", table, source, "--set", f"lakegate.mask={masks}"]
    flags = ["--drifts"] if workload.drifts else []
    return [sys.executable, Path(__file__).with_name("load_peers.py"), tool, source, table, *flags]


@functools.cache
def environment(tool: str) -> dict[str, str]:
    """Spark and Delta's library are those of the compatibility matrix, fetched on first use."""
    if tool != "spark":
        return os.environ | {"LAKEGATE_MASK_KEY": "the key of a benchmark, and no secret"}
    code = f"import spark; print(spark.installed({SPARK!r}), spark.delta_jars({SPARK!r}), sep='\\n')"
    helpers = os.pathsep.join(str(measure.ROOT / folder) for folder in ("tests", "tests/matrix"))
    found = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": helpers}, text=True)
    packages, jars = found.splitlines()
    return os.environ | {
        "PYTHONPATH": packages,
        "SPARK_HOME": f"{packages}/pyspark",
        "SPARK_DIST_CLASSPATH": f"{jars}/*",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }


def leaf_count(data_type: Any) -> int:
    if isinstance(data_type, str):
        return 1
    if "elementType" in data_type:
        return leaf_count(data_type["elementType"])
    return sum(leaf_count(field["type"]) for field in data_type["fields"])


def shape_of(table: Path) -> tuple[int, int]:
    """The rows and leaf columns of a table's first commit."""
    actions = [json.loads(line) for line in (table / "_delta_log" / f"{0:020}.json").read_bytes().splitlines()]
    rows = sum(json.loads(action["add"]["stats"])["numRecords"] for action in actions if "add" in action)
    schema = next(json.loads(action["metaData"]["schemaString"]) for action in actions if "metaData" in action)
    return rows, leaf_count(schema)


def compare(name: str, workload: Workload, records: int, options: argparse.Namespace) -> list[list[str]]:
    """One row of results for each tool."""
    costs: dict[str, list[measure.Cost]] = {tool: [] for tool in options.tools}
    table_mib = {}
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        source, table = Path(scratch) / workload.file, Path(scratch) / "table"
        workload.write(source, records)
        print(f"{name}: {records:,} records in {source.stat().st_size / measure.MIB:.1f} MiB", file=sys.stderr)
        for tool in options.tools * options.runs:
            costs[tool].append(measure.run(command(tool, workload, source, table), env=environment(tool)))
            found, expected = shape_of(table), (records, workload.leaf_columns)
            if found != expected:
                sys.exit(f"{tool} wrote (rows, leaf columns) {found} for {name}, and not {expected}")
            table_mib[tool] = measure.folder_mib(table)
            shutil.rmtree(table)
    medians = {tool: measure.median(runs) for tool, runs in costs.items()}
    fastest = min(cost.wall_seconds for cost in medians.values())
    return [
        [name, tool, *cost.cells(), f"{table_mib[tool]:.1f}", f"{cost.wall_seconds / fastest:.2f}"]
        for tool, cost in medians.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of records (default: 1)")
    parser.add_argument("--runs", type=int, default=3, help="how many runs each median is of (default: 3)")
    parser.add_argument("--folder", type=Path, help="where inputs and tables go (default: the temporary folder)")
    parser.add_argument("--chart", type=Path, help="also draw the wall times, as this SVG file")
    options = parser.parse_args()

    rows = compare("start-up", WORKLOADS["events"], START_UP_RECORDS, options)
    for name in options.workloads:
        workload = WORKLOADS[name]
        rows += compare(name, workload, max(START_UP_RECORDS, round(workload.records * options.scale)), options)
    measure.print_table(["workload", "tool", *measure.COST_HEADINGS, "table MiB", "time / fastest"], rows)
    if options.chart:
        bars = [(name, tool, float(wall)) for name, tool, wall, *_ in rows if name != "start-up"]
        options.chart.write_text(chart.bars("Seconds to load, shorter is better", bars, highlight="lakegate"))


if __name__ == "__main__":
    main()
