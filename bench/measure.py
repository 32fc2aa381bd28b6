"""Time whole processes (wall, CPU, peak memory) and print tables. Shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MIB = 1 << 20

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float

    def cells(self) -> list[str]:
        """The figures, in the order of COST_HEADINGS."""
        return [f"{self.wall_seconds:.2f}", f"{self.cpu_seconds:.2f}", f"{self.peak_mib:.0f}"]


COST_HEADINGS = ["wall s", "CPU s", "peak MiB"]


def lakegate() -> Path:
    """The binary that LAKEGATE names, or else the release build."""
    release_build = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "lakegate"
    path = Path(os.environ.get("LAKEGATE", release_build)).resolve()
    if not path.is_file():
        sys.exit(f"{path} is missing: run `cargo build --release`, or set LAKEGATE")
    return path


def run(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Cost:
    """Run a command once. A failure raises CalledProcessError, with what it printed as `output`.

    Linux counts the caller's own peak memory as the child's starting point, so keep the caller small:
    import heavy libraries and build large inputs in child processes.
    """
    with tempfile.TemporaryFile() as printed:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
        _, status, usage = os.wait4(child.pid, 0)
        wall_seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            printed.seek(0)
            output = printed.read().decode(errors="replace")
            print(output[-2000:], file=sys.stderr)
            raise subprocess.CalledProcessError(child.returncode, command, output)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(wall_seconds, usage.ru_utime + usage.ru_stime, peak_bytes / MIB)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.wall_seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.peak_mib for cost in costs),
    )


def measure(
    command: Command, runs: int = 3, prepare: Callable[[], object] | None = None, cwd: Path | None = None
) -> Cost:
    """The median cost of a command. `prepare` is called before each run, and is not timed."""
    costs = []
    for _ in range(runs):
        if prepare:
            prepare()
        costs.append(run(command, cwd))
    return median(costs)


def folder_mib(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / MIB


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print an aligned Markdown table."""
    lines = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")
