"""`schema --ddl` carries all that a column list can say."""

import json

import pytest

COLUMNS = """at TIMESTAMP NOT NULL COMMENT 'it''s (local)', code VARCHAR(3),
    `the day` DATE GENERATED ALWAYS AS (CAST(at AS DATE)) COMMENT '分区',
    CONSTRAINT known CHECK (code IN (')', 'a,b'))"""


@pytest.fixture
def saved(lake):
    lake.run("sql", "-e", f"CREATE TABLE a ({COLUMNS})")
    return "@" + lake.write("a.sql", lake.run("schema", "a", "--ddl").stdout)


def described(lake, table):
    return json.loads(lake.delta(table).schema().to_json()), lake.delta(table).metadata().configuration


def test_create_and_create_table_read_it_back(lake, saved):
    lake.run("create", "b", "--schema", saved)
    lake.run("sql", "-e", f"CREATE TABLE c ({lake.path('a.sql').read_text()})")
    assert described(lake, "a") == described(lake, "b") == described(lake, "c")
    records = [{"at": "2026-01-05T08:00:00Z", "code": code} for code in ("a,b", "no")]
    assert lake.load("b", records, "--on-violation", "quarantine")["quarantined"] == 1
    assert [str(row["the day"]) for row in lake.query("b")] == ["2026-01-05"]


def test_apply_adds_no_expression_that_stored_rows_never_met(lake, saved):
    lake.run("apply", "a", "--schema", saved)
    assert lake.delta("a").version() == 0
    lake.run("create", "b", "--schema", "at TIMESTAMP NOT NULL, code VARCHAR(3)")
    lake.fails("definition_mismatch", "apply", "b", "--schema", saved).names("the day")
    constrained = "at TIMESTAMP NOT NULL, code VARCHAR(3), CONSTRAINT c CHECK (code > '')"
    lake.fails("definition_mismatch", "apply", "b", "--schema", constrained).names("ADD CONSTRAINT")


def test_a_load_takes_the_list_of_its_table_and_gives_a_new_one_its_constraints(lake, saved):
    assert lake.load("a", [{"at": "2026-01-05T08:00:00Z", "code": ")"}], "--schema", saved)["written"] == 1
    lake.load("b", [{"n": 1}], "--schema", "n INT, CONSTRAINT positive CHECK (n > 0)")
    assert lake.load("b", [{"n": 0}], status=1)["outcome"] == "refused"
