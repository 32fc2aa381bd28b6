"""Load awkward inputs at one size and at ten times that, and compare time and memory."""

import argparse
import json
import os
import random
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import measure
from load_inputs import write_events, write_orders


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.writelines(line + "\n" for line in lines)


def write_wide(path: Path, count: int) -> None:
    templates = [",".join(f'"c{n}":{n * seed % 9973}' for n in range(1, 2000)) for seed in range(1, 102)]
    write_lines(path, (f'{{"id":{row},{templates[row % 101]}}}' for row in range(count)))


def write_sparse(path: Path, count: int) -> None:
    rng = random.Random(1)
    tags = ({f"tag{rng.randrange(1500)}": "yes" for _ in range(3)} for _ in range(count))
    write_lines(path, (json.dumps({"id": row, **some}) for row, some in enumerate(tags)))


def write_partitioned(path: Path, count: int) -> None:
    write_lines(path, (f'{{"id":{row},"shop":{row * 7919 % 5000},"note":"order {row:032x}"}}' for row in range(count)))


def write_small_files(folder: Path, count: int) -> None:
    folder.mkdir()
    for file in range(count):
        rows = range(file * 100, file * 100 + 100)
        write_lines(folder / f"{file:05}.jsonl", (f'{{"id":{row},"note":"order {row:032x}"}}' for row in rows))


def write_bad(path: Path, count: int) -> None:
    write_lines(path, (f'{{"id":"x{row}","note":"order {row:032x}"}}' for row in range(count)))


@dataclass(frozen=True)
class Case:
    file: str
    count: int
    write: Callable[[Path, int], None]
    flags: tuple[str, ...] = ()


TIMES = 10
QUARANTINE = ("--schema", "id BIGINT, note STRING", "--on-violation", "quarantine")
CASES = {
    "events": Case("in.jsonl", 1_000_000, write_events),
    "orders": Case("in.csv", 3_000_000, write_orders),
    "2,000 columns": Case("in.jsonl", 10_000, write_wide),
    "3 of 1,500 fields": Case("in.jsonl", 500_000, write_sparse),
    "5,000 partitions": Case("in.jsonl", 1_000_000, write_partitioned, ("--partition-by", "shop")),
    "small files": Case("in", 1_000, write_small_files),
    "all bad": Case("in.jsonl", 1_000_000, write_bad, QUARANTINE),
}


def grow(source: Path, case: Case) -> None:
    """Make the input ten times as large: more files in a folder, or else its own records again."""
    if source.is_dir():
        shutil.rmtree(source)
        case.write(source, case.count * TIMES)
        return
    original = source.rename(source.with_name("original"))
    with source.open("wb") as out:
        for copy in range(TIMES):
            with original.open("rb") as records:
                if copy and source.suffix == ".csv":
                    records.readline()
                shutil.copyfileobj(records, out)
        out.flush()
        os.fsync(out.fileno())


def costs_of(case: Case, runs: int) -> tuple[measure.Cost, measure.Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        source, table = Path(scratch) / case.file, Path(scratch) / "table"
        command: measure.Command = [measure.lakegate(), "load", table, source, *case.flags]
        clear = partial(shutil.rmtree, table, ignore_errors=True)
        case.write(source, case.count)
        small = measure.measure(command, runs, prepare=clear)
        grow(source, case)
        return small, measure.measure(command, runs, prepare=clear)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--runs", type=int, default=3, help="how many runs each median is of (default: 3)")
    options = parser.parse_args()

    rows = []
    for name in options.cases:
        case = CASES[name]
        small, large = costs_of(case, options.runs)
        seconds = f"{small.wall_seconds:.2f}, {large.wall_seconds:.2f}"
        memory = f"{small.peak_mib:.0f}, {large.peak_mib:.0f}"
        ratios = f"{large.wall_seconds / small.wall_seconds:.1f}", f"{large.peak_mib / small.peak_mib:.2f}"
        rows.append([name, f"{case.count:,}", seconds, ratios[0], memory, ratios[1]])
    measure.print_table(["input", "smaller size", "seconds", "time ratio", "peak MiB", "memory ratio"], rows)


if __name__ == "__main__":
    main()
