"""The gateway after a crash, and what it publishes about itself, checked by other people's tools."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import requests
from deltalake import Field
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from watching import eventually


def post(server, route, body=None, **options):
    return server.call(f"/v1/tables/{route}", method="POST", json=body, **options)


def test_acknowledged_records_survive_kill_9_and_retries_write_once(lake, watcher):
    lake.run("create", "lake/ods/events", "--schema", "request BIGINT, n BIGINT")
    numbers, acknowledged, in_doubt = itertools.count(), set(), []

    def send(number):
        records = [{"request": number, "n": n} for n in range(10)]
        answer = post(watcher, "ods.events/records", records, headers={"Idempotency-Key": str(number)})
        assert answer.status_code == 200, answer.text
        acknowledged.add(number)

    def send_until_killed():
        for number in numbers:
            try:
                send(number)
            except requests.RequestException:
                return in_doubt.append(number)

    def committed():
        rows = lake.query("lake/ods/events", "SELECT request, count(*) AS n FROM t GROUP BY request")
        assert {row["n"] for row in rows} == {10}
        return {row["request"] for row in rows}

    for enough in (60, 150, 240):
        watcher.start()
        with ThreadPoolExecutor(12) as pool:
            clients = [pool.submit(send_until_killed) for _ in range(12)]
            try:
                eventually(lambda enough=enough: len(acknowledged) >= enough)
            finally:
                watcher.kill()
        assert [client.result() for client in clients] and acknowledged <= committed()
    watcher.start()
    for number in [*in_doubt, 0, 59]:
        send(number)
    assert committed() == acknowledged == set(range(next(numbers)))
    lake.run("verify", "lake/ods/events")


def test_every_answer_is_as_openapi_says(lake, watcher):
    lake.run("create", "lake/dwd/orders", "--schema", "id BIGINT, at TIMESTAMP", "--layer", "dwd")
    lake.delta("lake/dwd/orders").alter.add_columns([Field("theirs", "string")])
    watcher.start()
    document = watcher.call("/openapi.json").json()
    validate(document)
    table, called = "/v1/tables/{name}", set()
    records = [{"id": 1, "at": "2026-01-05T00:00:00.1234567", "u": None}, {"id": 2, "x": 1}, {"id": "a"}, 7]
    quarantined = {"params": {"on_violation": "quarantine"}}
    for path, status, options in [
        ("/v1/tables", 200, {}),
        (f"{table}/check", 422, {"json": records}),
        (f"{table}/records", 422, {"json": records}),
        (f"{table}/records", 200, {"json": records, "headers": {"Idempotency-Key": "k"}, **quarantined}),
        (f"{table}/records", 200, {"json": records, "headers": {"Idempotency-Key": "k"}}),
        (f"{table}/records", 409, {"json": [], "headers": {"Idempotency-Key": "k"}}),
        (f"{table}/records", 200, {"data": "id,\n1,2,3\n", "params": {"format": "csv", **quarantined["params"]}}),
        (f"{table}/records", 415, {"data": "<a/>", "headers": {"Content-Type": "text/xml"}}),
        (f"{table}/records", 403, {"token": "ods"}),
        (table, 200, {}),
        (table, 401, {"token": "nobody"}),
        (f"{table}/json-schema", 200, {}),
        (f"{table}/quarantine", 200, {"params": {"newest_first": True, "limit": 10}}),
        (f"{table}/quarantine", 400, {"params": {"limit": -1}}),
        (f"{table}/quarantine/counts", 200, {"params": {"last_batch": 9}}),
        (f"{table}/proposals/{{id}}/approve", 409, {"id": 1, "json": {"ticket": "T-1", "expect": "0"}}),
        (f"{table}/proposals/{{id}}/approve", 200, {"id": 1, "json": {"ticket": "T-1", "only": ["x"]}}),
        (f"{table}/proposals/{{id}}/reject", 200, {"id": 2, "json": {"reason": "no", "ignore": False}}),
        (f"{table}/proposals/{{id}}/reject", 404, {"id": 9, "json": {"reason": "no"}}),
        (f"{table}/proposals", 200, {}),
        (f"{table}/quarantine/discard", 200, {"json": {"ids": ["2-1"]}}),
        (f"{table}/quarantine/replay", 200, {"json": {"without": ["id"]}}),
        (f"{table}/acknowledge", 200, {"json": {"through": 1}}),
        (f"{table}/history", 200, {}),
        (f"{table}/history", 200, {"headers": {"Accept": "application/x-ndjson"}}),
        *((path, 200, {}) for path in ("/v1/token", "/metrics", "/openapi.json", "/healthz")),
    ]:
        [(method, operation)] = document["paths"][path].items()
        assert options.get("params", {}).keys() <= {parameter["name"] for parameter in operation["parameters"]}
        answer = watcher.call(path.format(name="dwd.orders", id=options.pop("id", None)), method=method, **options)
        assert answer.status_code == status, (path, answer.text)
        media_type = answer.headers["Content-Type"].split(";")[0]
        schema = operation["responses"][str(status)]["content"][media_type]["schema"]
        validator = Draft202012Validator({**schema, "components": document["components"]})
        values = [answer.text] if media_type == "text/plain" else map(json.loads, answer.text.splitlines())
        if "json" in options and status == 200:
            body = operation["requestBody"]["content"]["application/json"]["schema"]
            sent = [it for it in options["json"] if it != 7] if options["json"] is records else options["json"]
            Draft202012Validator({**body, "components": document["components"]}).validate(sent)
        for value in values:
            assert value, path
            validator.validate(value)
        called.add(path)
    assert called == document["paths"].keys()
    assert {"ticket_required", "server_busy"} <= set(document["components"]["schemas"]["Code"]["enum"])


COLUMNS = """
    b BOOLEAN, tiny TINYINT, i INT, l BIGINT, f FLOAT, d DOUBLE, money DECIMAL(5, 2), whole DECIMAL(3, 0), s STRING,
    short VARCHAR(3), bytes BINARY, day DATE, at TIMESTAMP, local TIMESTAMP_NTZ, list ARRAY<INT>,
    counts MAP<STRING, INT>, by_id MAP<INT, STRING>, geo STRUCT<lat: DOUBLE NOT NULL, name: STRING>,
    items ARRAY<STRUCT<sku: STRING>>
"""
NUMBERS = [0, 3.0, -129, 127, 999, 1000, 19.99, 2**31, -(2**40), 1e39]
TEXTS = ["", "abc", "四个汉字", "19.99", "19.999", "019", "1000", "true", "aGk=", "aGl=", "2026-01-05", "2026-13-05"]
TIMES = ["2026-01-05T08:00", "2026-01-05 08:00:00.5+08:00", "2026-01-05T08:00:00Z", "2026-01-05T24:00", "05/01/2026"]
NESTED = [[], [1, None], ["a"], {}, {"7": "a"}, {"k": 1}, {"lat": 1.5}, {"lat": None}, {"lat": 1, "secret": [1]}]


def test_the_json_schema_takes_what_the_table_takes(lake, watcher):
    policy = ["ignore=debug,geo.secret,items.cost", "aliases=uid=id,text=s", "evolution=frozen"]
    lake.run(
        "create", "lake/t", "--schema", f"id BIGINT NOT NULL, {COLUMNS}", *(f"--set=lakegate.{it}" for it in policy)
    )
    watcher.start()
    schema = watcher.call("/v1/tables/t/json-schema").json()
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    names = [field["name"] for field in lake.json("schema", "lake/t")["fields"]] + ["debug", "text", "uid"]
    values = [None, True, *NUMBERS, *TEXTS, *TIMES, *NESTED, [{"sku": "a", "cost": 1}], [{"size": 1}]]
    records = [{"id": 1, name: value} for name in names for value in values]
    records += [{}, {"id": 1, "secret": 1}, {"uid": 1}, {"id": 1, "s": "a", "text": "b"}]
    lines = "\n".join(json.dumps(record) for record in records)
    assert post(watcher, "t/records?on_violation=quarantine", data=lines).json()["written"] > 100
    quarantined = {record["line"] for record in lake.lines("quarantine", "list", "lake/t")}
    assert [
        record for line, record in enumerate(records, 1) if validator.is_valid(record) == (line in quarantined)
    ] == []


def test_a_warehouse_on_s3(lake, s3, watcher):
    watcher.start(warehouse=s3.url("lake"))
    assert post(watcher, "dwd.orders/records?layer=dwd", [{"id": 0}]).status_code == 200

    def send(number):
        record, key = {"id": number % 8 + 1, "x": 1}, {"Idempotency-Key": str(number % 8)}
        return post(watcher, "dwd.orders/records?on_violation=quarantine", [record], headers=key)

    with ThreadPoolExecutor(8) as pool:
        answers = [*pool.map(send, range(16)), post(watcher, "dwd.orders/proposals/1/approve")]
    assert all(answer.ok and s3.name not in answer.text for answer in answers)
    assert sorted(row["id"] for row in s3.query("lake/dwd/orders")) == list(range(9))
    assert [table["rows"] for table in watcher.call("/v1/tables").json()["tables"]] == [9]
    assert post(watcher, "dwd/records", [{"id": 1}]).status_code == 409


def test_a_failed_compaction_is_reported_and_its_cause_only_logged(lake, watcher):
    lake.run("create", "lake/t", "--schema", "id BIGINT", "--set", "delta.autoOptimize.autoCompact=true")
    lake.load("lake/t", [{"id": 0}])
    (damaged,) = lake.path("lake/t").glob("*.parquet")
    damaged.write_bytes(b"damaged")
    watcher.start()
    answers = [watcher.call("/v1/tables/t/records", method="POST", json={"id": n}) for n in range(60)]
    assert {answer.status_code for answer in answers} == {200}
    (note,) = [note for answer in answers for note in answer.json()["notes"]]
    assert damaged.name not in note
    (logged,) = [line for line in watcher.log().splitlines() if note.split()[-1] in line]
    assert damaged.name in logged


def test_a_constraint_in_a_column_list_is_applied(lake, watcher):
    watcher.start()
    for option in ["schema", "hint"]:
        params = {option: "n BIGINT, CONSTRAINT positive CHECK (n > 0)"}
        assert post(watcher, f"ods.{option}/records", [{"n": 1}], params=params).status_code == 200
        assert post(watcher, f"ods.{option}/records", [{"n": -1}]).json()["violations"][0]["kind"] == "constraint"
        assert lake.query(f"lake/ods/{option}") == [{"n": 1}]
    params = {"schema": "n BIGINT, CONSTRAINT small CHECK (n < 9)"}
    assert post(watcher, "ods.schema/records", [{"n": 10}], params=params).json()["code"] == "definition_mismatch"
    assert lake.query("lake/ods/schema") == [{"n": 1}]
