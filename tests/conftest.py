"""The `lake` fixture: run lakegate in a scratch folder, and read its tables with other engines.

The binary is the one that LAKEGATE names, or else the debug build.
"""

import json
import os
import subprocess
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from failures import Failure

ROOT = Path(__file__).resolve().parent.parent
pytest_plugins = ["package", "services", "watching", "pages", "registry", "clouds"]
# scripts/matrix runs these.
collect_ignore = ["matrix"]


class Lake:
    def __init__(self, binary, folder):
        self.binary = binary
        self.folder = folder
        # SQL refuses to guess a time zone on a machine that is not on UTC.
        self.env = os.environ | {"TZ": "UTC"}

    def path(self, name):
        return self.folder / name

    def write(self, name, content):
        """Save text, bytes, or a list of records as JSON Lines. Returns the name."""
        if isinstance(content, list):
            content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def run(self, *args, status=0, stdin=""):
        """Run one command, and require its exit status."""
        done = subprocess.run(
            [self.binary, *map(str, args)],
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert done.returncode == status, f"{args} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        """The one object that a command prints with --json."""
        return json.loads(self.run(*args, "--json", **options).stdout)

    def fails(self, code, *args, status=1, **options):
        """Run a command that must fail with this error code."""
        done = self.run(*args, "--json", status=status, **options)
        return Failure(code, done.stdout, done.stderr)

    def lines(self, *args, **options):
        """The objects that a listing command prints with --json."""
        return [json.loads(line) for line in self.run(*args, "--json", **options).stdout.split("\n") if line]

    def load(self, table, records, *flags, **options):
        """Load a list of records through standard input. Returns the report."""
        stdin = "".join(json.dumps(record) + "\n" for record in records)
        return self.json("load", table, "-", "--format", "jsonl", *flags, stdin=stdin, **options)

    def delta(self, table, version=None):
        return DeltaTable(self.path(table), version=version)

    def query(self, table, sql="SELECT * FROM t", version=None):
        """Rows as delta-rs reads them. The table is `t` in the query."""
        result = QueryBuilder().register("t", self.delta(table, version)).execute(sql)
        return pa.table(result.read_all()).to_pylist()

    def polars(self, table, version=None):
        """The table as a lazy Polars frame."""
        return pl.scan_delta(str(self.path(table)), version=version)


@pytest.fixture(scope="session")
def binary():
    debug_build = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug" / "lakegate"
    path = Path(os.environ.get("LAKEGATE", debug_build)).resolve()
    assert path.is_file(), f"{path} is missing: run `cargo build`, or set LAKEGATE"
    return path


@pytest.fixture
def lake(binary, tmp_path):
    return Lake(binary, tmp_path)


@pytest.fixture(scope="session")
def session_lake(binary, tmp_path_factory):
    """For tables that are written once and read by many tests."""
    return Lake(binary, tmp_path_factory.mktemp("lake"))
