"""Failures as data: codes, fields and remedies, in Python and beside the other front ends."""

import pickle
from contextlib import contextmanager

import lakegate
import pytest
from services import free_port


@contextmanager
def fails(code, kind=lakegate.Refused):
    with pytest.raises(kind) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def test_a_refusal_has_one_code_through_the_command_sql_and_python(lake):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT")
    insert = "INSERT INTO t BY NAME SELECT 1 AS id, 2 AS n"
    by_command = lake.fails("schema_violation", "load", "t", lake.write("in.jsonl", [{"id": 1, "n": 2}]))
    by_sql = lake.fails("schema_violation", "sql", "-e", insert)
    with fails("schema_violation") as by_python:
        lakegate.write(table, [{"id": 1, "n": 2}])
    with fails("schema_violation") as by_python_sql:
        lakegate.sql(insert, warehouse=lake.folder)
    merge = {"action": "set", "option": "merge_schema", "value": True}
    for failure, spelling in [
        (by_command, "--merge-schema"),
        (by_sql, "SET mergeSchema = true"),
        (vars(by_python.value), "merge_schema=True"),
        (vars(by_python_sql.value), "SET mergeSchema = true"),
    ]:
        assert merge in failure["remedies"] and spelling in failure["hint"] and not failure["transient"]


@pytest.mark.parametrize(
    ("flags", "options", "option"),
    [
        (["--on-violation", "drop"], {"on_violation": "drop"}, "on_violation"),
        (["--threads", "0"], {"threads": 0}, "threads"),
        (["--id", " "], {"id": " "}, "id"),
        (["--overwrite-schema"], {"overwrite_schema": True}, "overwrite_schema"),
        (["--mode=append", "--replace-where=id = 1"], {"mode": "append", "replace_where": "id = 1"}, "replace_where"),
        (["--alert-language", "fr"], {"alert_language": "fr"}, "alert_language"),
    ],
)
def test_the_command_and_python_name_the_same_wrong_option(lake, flags, options, option):
    source = lake.write("in.jsonl", [{"id": 1}])
    failure = lake.fails("invalid_option", "load", "t", source, *flags, status=2)
    with fails("invalid_option", lakegate.InvalidRequest) as caught:
        lakegate.write(lake.path("t"), lake.path(source), **options)
    assert failure["fields"] == caught.value.fields and caught.value.fields.option == option
    assert not lake.path("t").exists()


def test_every_failure_of_a_command_has_a_code(lake):
    lakegate.write(lake.path("w/t"), [{"id": 1}, {"id": "x"}], schema="id INT", on_violation="quarantine")
    for usage in (["load", "--no-such-flag"], ["lod"], ["alter", "w/t"], ["status", "w", "--max-held", "1"]):
        lake.fails("invalid_option", *usage, status=2)
    assert lake.fails("backlog_found", "status", "w/t", "--check")["quarantined"] == 1
    assert "code" not in lake.json("status", "w", "--check", "--max-held", "1")
    lake.write("w/broken/_delta_log/00000000000000000000.json", "{")
    for command in ("status", "repair"):
        report = lake.fails("damaged", command, "w", status=2)
        assert (len(report["tables"]), report["errors"]) == (1, [report["failures"][0]["error"]])


def test_a_proposal_and_a_failed_verification_are_refusals_with_codes(lake):
    lakegate.write(lake.path("t"), [{"id": 1}], layer="dwd")
    table = lakegate.Table(lake.path("t"))
    with fails("approval_required") as waiting:
        table.alter(add="n INT")
    assert waiting.value.fields.proposal == waiting.value.report.proposal == 1
    assert [(remedy.command, remedy.proposal) for remedy in waiting.value.remedies] == [("approve", 1)]
    assert f'lakegate.Table("{table.location}").approve(1)' in waiting.value.hint
    next(lake.path("t").glob("*.parquet")).unlink()
    with fails("verification_failed") as damaged:
        table.verify()
    assert damaged.value.report.problems == lake.fails("verification_failed", "verify", table.location)["problems"]


def test_a_value_that_looks_like_a_flag_is_not_respelled(lake):
    with fails("no_such_table", lakegate.InvalidRequest) as caught:
        lakegate.Table(lake.path("a --again b"))
    assert "a --again b" in str(caught.value)


def unreachable():
    endpoint = f"http://127.0.0.1:{free_port()}"
    return {"endpoint": endpoint, "region": "us-east-1", "access_key_id": "key", "secret_access_key": "s3cr3t"}


def test_every_exception_keeps_its_details_through_pickle(lake):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT")
    calls = {
        lakegate.Refused: lambda: lakegate.write(table, [{"id": "x"}]),
        lakegate.InvalidRequest: lambda: table.approve(7),
        lakegate.Unsupported: lambda: lakegate.sql("DROP TABLE t", lake.folder),
        lakegate.Unavailable: lambda: lakegate.Table("s3://bucket/t", storage_options=unreachable()),
    }
    for kind, call in calls.items():
        with pytest.raises(kind) as caught:
            call()
        error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
        assert (type(copy), str(copy), vars(copy)) == (kind, str(error), vars(error))
        assert copy.transient == (kind is lakegate.Unavailable) == isinstance(copy, lakegate.StorageError)
        assert "s3cr3t" not in repr(error) + repr(vars(error))


def test_erasing_and_breaking_a_consumer_ask_for_consent_in_pythons_words(lake):
    lakegate.write(lake.path("t"), [{"id": 1, "zip": "a"}, {"id": 2, "zip": "b"}])
    table = lakegate.Table(lake.path("t"))
    assert [consumer.name for consumer in table.consumers(add="mailing", reads="zip")] == ["mailing"]
    with pytest.raises(lakegate.Refused, match='break_="mailing"'):
        table.alter(drop="zip", rewrite=True)
    table.alter(drop="zip", rewrite=True, break_="mailing")
    assert table.erase("id = 1").outcome == "would_erase"
    assert table.erase("id = 1", yes=True).rows == 1
    assert table.to_arrow().to_pylist() == [{"id": 2}]
