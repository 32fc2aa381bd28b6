"""The example and the load benchmark still run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def test_the_example_adds_a_nested_column_and_quarantines_a_record(lake):
    shutil.copytree(ROOT / "examples", lake.path("examples"))
    lake.path("lakegate").symlink_to(lake.binary)
    env = {**lake.env, "PATH": f"{lake.folder}{os.pathsep}{lake.env['PATH']}"}
    subprocess.run(["examples/drift.sh"], cwd=lake.folder, env=env, check=True)
    assert lake.query("lake/rides", "SELECT count(*) AS n, max(bike['battery']) AS most FROM t") == [
        {"n": 4, "most": 86}
    ]
    assert [record["path"] for record in lake.lines("quarantine", "list", "lake/rides")] == ["minutes"]


def test_the_load_benchmark_finds_every_row_and_column(lake):
    command = [sys.executable, ROOT / "bench" / "load.py", "--scale", "0.001", "--runs", "1", "--tools", "lakegate"]
    printed = subprocess.check_output(command, env={**lake.env, "LAKEGATE": str(lake.binary)}, text=True)
    assert "| drift " in printed
