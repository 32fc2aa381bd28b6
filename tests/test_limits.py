"""Input far past each stated limit is refused by name, within a cap on memory and on temporary files."""

import gzip
import resource
import subprocess

import pytest
from failures import Failure

MIB = 1 << 20
CAPS = {resource.RLIMIT_DATA: 512 * MIB, resource.RLIMIT_FSIZE: 32 * MIB, resource.RLIMIT_CPU: 30}


def refusal(lake, code, *args):
    def cap():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    # Each thread's stack counts against the cap.
    threads = ["--threads", "2"] if args[0] == "load" else []
    done = subprocess.run(
        [lake.binary, *args, *threads, "--json"], cwd=lake.folder, capture_output=True, text=True, preexec_fn=cap
    )
    assert done.returncode in (1, 2) and len(done.stderr) < 20_000, done.stderr[:2000]
    return Failure(code, done.stdout, done.stderr)


def bomb(start, filler):
    """4 MiB that decompress to 4 GiB."""
    return gzip.compress(start) + gzip.compress(filler * (4 * MIB // len(filler))) * 1024


def names(count):
    return (f"c{number}" for number in range(count))


INPUTS = {
    "record.jsonl.gz": ("unreadable_input", "maxRecordSize", lambda: bomb(b'{"id":1}\n{"s":"', b"x")),
    "array.json.gz": ("unreadable_input", "maxRecordSize", lambda: bomb(b'[{"s":[', b"1,")),
    "unclosed.csv.gz": ("unreadable_input", "maxRecordSize", lambda: bomb(b'id,s\n1,a\n2,"open\n', b"prose\n")),
    "header.csv.gz": ("unreadable_input", "header", lambda: bomb(b"id,", b"x")),
    "objects.jsonl": ("schema_violation", "maxDepth", lambda: '{"a":' * 100_000 + "1" + "}" * 100_000),
    "arrays.jsonl": ("schema_violation", "maxDepth", lambda: '{"a":' + "[" * 400_000 + "]" * 400_000 + "}"),
    "keys.jsonl": (
        "schema_violation",
        "maxColumns",
        lambda: "{" + ",".join(f'"{name}":1' for name in names(80_000)) + "}",
    ),
    "columns.csv": (
        "unreadable_input",
        "header",
        lambda: ",".join(names(1_000_000)) + "\n" + ",".join("1" * 1_000_000) + "\n",
    ),
    "some-columns.csv": (
        "schema_violation",
        "maxColumns",
        lambda: ",".join(names(50_000)) + "\n" + ",".join("1" * 50_000) + "\n",
    ),
}
SCHEMAS = {
    "depth": ("invalid_schema", "deep", lambda: "a " + "STRUCT<a: " * 200_000 + "INT" + ">" * 200_000),
    "suffixes": ("invalid_schema", "deep", lambda: "a INT" + " ARRAY" * 200_000),
    "columns": ("schema_too_large", "maxColumns", lambda: ",".join(f"{name} INT" for name in names(50_000))),
}
SCRIPTS = {
    "parentheses": lambda: "SELECT " + "(" * 20_000 + "1" + ")" * 20_000,
    "subqueries": lambda: "SELECT * FROM (" * 20_000 + "SELECT 1" + ")" * 20_000,
    "operators": lambda: "SELECT 1" + " + 1" * 20_000,
    "unions": lambda: "SELECT 1" + " UNION ALL SELECT 1" * 30_000,
    "cast": lambda: "SELECT CAST(NULL AS " + "ARRAY<" * 50_000 + "INT" + ">" * 50_000 + ")",
    "check": lambda: "ALTER TABLE t ADD CONSTRAINT c CHECK (id > 0" + " + 1" * 20_000 + ")",
}


@pytest.fixture
def table(lake):
    lake.run("create", "t", "--schema", "id BIGINT", "--env", "dev", "--set", "lakegate.maxRecordSize=1MiB")
    yield
    assert lake.json("status", "t")["version"] == 0


@pytest.mark.parametrize("name", INPUTS)
def test_input_past_a_limit_is_refused(lake, table, name):
    code, limit, content = INPUTS[name]
    refusal(lake, code, "load", "t", lake.write(name, content())).names(limit)


def test_a_record_that_is_too_large_to_quarantine_refuses_the_load(lake, table):
    name = lake.write("a.jsonl.gz", bomb(b'{"id":1}\n{"s":"', b"x"))
    (violation,) = refusal(lake, "unreadable_input", "load", "t", name, "--on-violation", "quarantine")["violations"]
    assert (violation["kind"], violation["examples"][0]["line"]) == ("too_large", 2)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_past_a_limit_is_refused(lake, name):
    code, limit, content = SCHEMAS[name]
    refusal(lake, code, "create", "t", "--schema", "@" + lake.write("schema", content())).names(limit)


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_statement_that_is_too_deep_is_refused(lake, table, name):
    refusal(lake, "invalid_statement", "sql", "-f", lake.write("script.sql", SCRIPTS[name]())).names("deep")
