"""Time optimize and vacuum on tables of small files, to see how time and memory follow the table's size."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from measure import COST_HEADINGS, Command, folder_mib, lakegate, print_table, run

ROWS_IN_A_FILE = 20_000
PARTITIONS = 4

WRITE = f"""
import sys, deltalake, pyarrow as pa, pyarrow.compute as pc
for file in range(int(sys.argv[2])):
    ids = pa.array(range(file * {ROWS_IN_A_FILE}, (file + 1) * {ROWS_IN_A_FILE}))
    amounts = pc.random(len(ids), initializer=file)
    day = pa.repeat(file % {PARTITIONS}, len(ids))
    rows = pa.table({{"id": ids, "amount": amounts, "note": amounts.cast("string"), "day": day}})
    deltalake.write_deltalake(sys.argv[1], rows, mode="append", partition_by="day")
"""
COMPACT = "import sys, deltalake; deltalake.DeltaTable(sys.argv[1]).optimize.compact()"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100, 400, 1600], help="the sizes of the tables")
    binary, lines = lakegate(), []
    for files in parser.parse_args().files:
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
            run([sys.executable, "-c", WRITE, ours, str(files)])
            shutil.copytree(ours, theirs)
            size = f"{folder_mib(ours):.0f}"
            steps: dict[str, Command] = {
                "lakegate optimize": [binary, "optimize", ours],
                "delta-rs compact": [sys.executable, "-c", COMPACT, theirs],
                "lakegate vacuum": [binary, "vacuum", ours, "--retain", "0 hours", "--force"],
            }
            lines += [[str(files), size, name, *run(command).cells()] for name, command in steps.items()]
            run([binary, "verify", ours])
    print_table(["files", "MiB", "step", *COST_HEADINGS], lines)


if __name__ == "__main__":
    main()
