"""A value that is masked or erased is in no stored or printed byte."""

import csv
import hashlib
import hmac
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

PHONE, KEY = "13800138000", "0123456789abcdef"
DIGEST = hmac.new(KEY.encode(), PHONE.encode(), hashlib.sha256).hexdigest()
MASKS = "lakegate.mask=phone=hash,*mobile*=redact,card=last4,secret=drop,contacts=hash"
HELD = ("--layer", "dwd", "--set", "lakegate.onViolation=quarantine")
ERASE = ("--where", f"phone = '{PHONE}'", "--yes")
# Each is a record's other fields, for a value.
POSITIONS = [
    lambda it: {"phone": it},
    lambda it: {"PHONE": int(it)},
    lambda it: {"tel": it},
    lambda it: {"card": it, "secret": it},
    lambda it: {"secret": {"a": [it]}, "other": 1},
    lambda it: {"user": {"MobileNo": it, "age": 3}},
    lambda it: {"items": [{"mobile": [it, None]}]},
    lambda it: {"contacts": {it: "x", "home": [it]}},
    lambda it: {"phone": {"number": it}},
    lambda it: {"_rescued_data": json.dumps({"user.mobile": it})},
]


@pytest.fixture
def lake(lake):
    lake.env["LAKEGATE_MASK_KEY"] = KEY
    return lake


def copies(folder):
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if content.startswith(b"PAR1"):
            content += repr(pq.ParquetFile(io.BytesIO(content)).read().to_pylist()).encode()
        elif content.startswith(b"\x28\xb5\x2f\xfd"):
            content += pa.CompressedInputStream(pa.BufferReader(content), "zstd").read()
        found += [path] * (PHONE.encode() in content or PHONE in str(path))
    return found


def write_input(lake, form, chance):
    """Returns the arguments that load it, and how many records it has."""
    records = [{"id": chance.choice([n, n, "bad"]), **chance.choice(POSITIONS)(PHONE)} for n in range(12)]
    lines, path = [json.dumps(record) for record in records], lake.path(f"in.{form}")
    flat = [
        ["id", chance.choice(["Phone", "tel"]), "x_mobile", "card", "secret"],
        *([it["id"], *[PHONE] * 4] for it in records),
    ]
    typed = [{"id": n, "phone": int(PHONE), "user": {"mobile": [PHONE]}, "secret": PHONE} for n in range(12)]
    if form == "jsonl":
        lake.write(
            path,
            "\n".join(
                [*lines, f'"{PHONE}"', lines[0][:-2] + PHONE, json.dumps({"phone": PHONE, "a": "x" * 9999}) + "\n"]
            ),
        )
    elif form == "json":
        lake.write(path, json.dumps([*records, PHONE], indent=1))
    elif form == "debezium-json":
        source = {"table": "t", "query": f"INSERT {PHONE}"}
        lake.write(path, [{"op": "u", "before": it, "after": it, "source": source} for it in records])
    elif form == "csv":
        with path.open("w") as file:
            csv.writer(file, quoting=chance.choice([0, 1])).writerows([*flat[:6], [PHONE] * 9, *flat[6:]])
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for row in flat:
            book.active.append(row)
        book.save(path)
    elif form == "avro":
        user = {
            "type": "record",
            "name": "U",
            "fields": [{"name": "mobile", "type": {"type": "array", "items": "string"}}],
        }
        fields = [
            {"name": name, "type": it} for name, it in zip(typed[0], ["long", "long", user, "string"], strict=True)
        ]
        with path.open("wb") as file:
            fastavro.writer(file, {"type": "record", "name": "A", "fields": fields}, typed)
    else:
        labels = pa.array([[("mobile", PHONE), ("os", "ios")]] * 12, pa.map_(pa.string(), pa.string()))
        (pq if form == "parquet" else orc).write_table(pa.Table.from_pylist(typed).append_column("m", labels), path)
    return [path, "--format", form], 12 + {"jsonl": 3, "json": 1, "csv": 1}.get(form, 0)


@pytest.mark.parametrize("form", ["jsonl", "json", "debezium-json", "csv", "xlsx", "avro", "parquet", "orc"])
@pytest.mark.parametrize("seed", range(2))
def test_a_masked_value_is_nowhere(lake, form, seed):
    settings = [MASKS, "lakegate.aliases=tel=phone", "lakegate.maxRecordSize=4KiB", "delta.enableChangeDataFeed=true"]
    flags = [*(HELD, ("--layer", "ods"))[seed % 2], *(f"--set={it}" for it in settings), "--partition-by", "phone"]
    lake.run("create", "t", "--schema", "id BIGINT, phone STRING", *flags, *["--key", "id"] * ("debezium" in form))
    arguments, count = write_input(lake, form, random.Random(f"{form} {seed}"))
    done = [lake.run("load", "t", *arguments, "--json")]
    report = json.loads(done[0].stdout)
    assert report["written"] + report["quarantined"] == count
    done += [lake.run(*command, "t", "--json") for command in (["quarantine", "list"], ["proposals"], ["read"])]
    for proposal in lake.lines("proposals", "t"):
        if proposal["changes"][0]["kind"] == "add":
            done.append(lake.run("approve", "t", proposal["id"]))
    assert (PHONE in "".join(it.stdout + it.stderr for it in done), copies(lake.path("t"))) == (False, [])
    phones = {row["phone"] for row in lake.lines("read", "t")}
    assert phones <= {DIGEST, None} and phones


def test_each_method_and_no_second_hash(lake):
    lake.load("a", [{"id": 1, "phone": int(PHONE), "card": 'a"b西湖12', "mobile": "x", "secret": 1}], "--set", MASKS)
    lake.run("create", "b", "--schema", "id BIGINT, phone STRING", "--set", MASKS)
    script = "UPDATE a SET id = 2; INSERT INTO b SELECT id, phone FROM a; INSERT INTO b VALUES (3, '%s')"
    lake.run("sql", "-e", script % PHONE)
    assert lake.lines("read", "a") == [{"id": 2, "phone": DIGEST, "card": "***西湖12", "mobile": "***"}]
    assert [row["phone"] for row in lake.lines("read", "b")] == [DIGEST] * 2
    lake.load("b", [{"id": 4, "phone": DIGEST}])
    assert [row["phone"] for row in lake.lines("read", "b")].count(DIGEST) == 2


def test_a_flink_query_is_masked_by_its_targets_names(lake):
    lake.run("create", "t", "--schema", "id BIGINT NOT NULL, phone STRING", "--set", MASKS)
    lake.write("in.jsonl", [{"id": it, "number": PHONE} for it in (1, "bad", None)])
    options = "'connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json', 'json.ignore-parse-errors' = 'true'"
    lake.run("sql", "-e", f"CREATE TABLE s (id BIGINT, number STRING) WITH ({options}); INSERT INTO t SELECT * FROM s")
    lake.run("quarantine", "replay", "t")
    assert (lake.lines("read", "t"), copies(lake.path("t"))) == ([{"id": 1, "phone": DIGEST}], [])
    assert [PHONE in it["record"] for it in lake.lines("quarantine", "list", "t", "--reveal")] == [True] * 2


def test_a_stream_masks_keys_and_its_log(lake, kafka):
    columns = "id BIGINT, _topic STRING, _partition INT, _offset BIGINT, _key BINARY, _timestamp TIMESTAMP"
    lake.run("create", "t", "--schema", columns, *HELD, "--set", MASKS + ",_key=hash")
    kafka.send({"id": 1, "mobile": PHONE}, f'{{"phone": "{PHONE}'.encode(), {"id": "x"}, key=PHONE)
    done = lake.run(*kafka.stream("--until-end", "--kafka-columns"), "--json")
    assert (json.loads(done.stdout)["quarantined"], PHONE in done.stderr, copies(lake.path("t"))) == (3, False, [])


def test_what_would_undo_a_mask_is_refused(lake):
    lake.fails("invalid_property", "create", "n", "--schema", "phone BIGINT", "--set", MASKS, status=2)
    lake.run("create", "t", "--schema", "id BIGINT, phone STRING", "--set", MASKS)
    lake.fails("field_in_use", "alter", "t", "--rename", "phone=number", "--rewrite")
    lake.run("policy", "t", "--layer", "dwd")
    lake.fails("approval_required", "policy", "t", "--unset", "lakegate.mask")
    lake.env["LAKEGATE_MASK_KEY"] = KEY[::-1]
    lake.fails("mask_key_required", "load", "t", lake.write("a.jsonl", [{"id": 1}]), status=2)


def test_a_new_mask_reaches_stored_values_on_request(lake):
    lake.run("create", "t", "--schema", "id BIGINT, phone STRING", "--layer", "ods", "--partition-by", "phone")
    lake.load("t", [{"id": 1, "phone": PHONE, "card": 1}])
    lake.run("alter", "t", "--type", "card STRING", "--rewrite")
    lake.write("in.jsonl", f'{{"id": 2, "phone": [{PHONE}]}}\n{{"phone": "{PHONE}\n')
    lake.run("load", "t", "in.jsonl")
    assert "--unmasked" in lake.run("policy", "t", "--set", MASKS).stderr
    lake.load("t", [{"id": 3, "phone": PHONE}])
    lake.run("erase", "t", "--unmasked", "--yes")
    assert copies(lake.path("t")) == []
    assert [row["phone"] for row in lake.query("t", "SELECT * FROM t ORDER BY id")] == [DIGEST, None, DIGEST]


@pytest.mark.parametrize("form", ["jsonl", "csv", "avro", "parquet"])
def test_an_ignored_field_is_not_quarantined_and_the_rest_replays(lake, form):
    del lake.env["LAKEGATE_MASK_KEY"]
    lake.run("create", "t", "--schema", "id BIGINT", *HELD, "--set", "lakegate.ignore=phone")
    record, path = {"phone": PHONE, "id": 1, "new": "x"}, lake.path(f"in.{form}")
    if form == "avro":
        fields = [{"name": name, "type": "long" if name == "id" else "string"} for name in record]
        with path.open("wb") as file:
            fastavro.writer(file, {"type": "record", "name": "A", "fields": fields}, [record])
    elif form == "parquet":
        pq.write_table(pa.Table.from_pylist([record]), path)
    else:
        lake.write(path, [record] if form == "jsonl" else f'phone,id,new\n"{PHONE}",1,x\n')
    lake.run("load", "t", path)
    lake.run("approve", "t", 1)
    assert (lake.lines("read", "t"), copies(lake.path("t"))) == ([{"id": 1, "new": "x"}], [])


def test_an_alert_has_no_key_that_is_data(lake):
    lake.run("create", "t", "--schema", "id BIGINT, calls STRUCT<total: INT>", *HELD)
    lake.load("t", [{"id": 1, "calls": {PHONE: 1, "ann@example.com": 2}, "more": {PHONE: 1}}])
    commit = json.loads(lake.path("t/_delta_log/00000000000000000001.json").read_text().splitlines()[0])
    events = json.dumps(commit["commitInfo"]["lakegate"]["events"])
    assert "calls.*" in events and PHONE not in events and "example" not in events


@pytest.mark.parametrize(
    "flags",
    [
        ("--partition-by", "phone"),
        ("--key", "phone", "--set", "delta.enableChangeDataFeed=true"),
        ("--set", "delta.enableDeletionVectors=true", "--set", "delta.checkpointInterval=1"),
        ("--set", "lakegate.mask=phone=hash"),
    ],
)
def test_erasing_leaves_no_copy_and_the_rest(lake, flags):
    lake.run("create", "t", "--schema", "id BIGINT, phone STRING", *HELD, *flags)
    lake.load("t", [{"id": 1, "phone": PHONE}, {"id": 2, "phone": "139"}, {"id": 3, "phone": PHONE, "new": 1}])
    lake.run("load", "t", lake.write("cut.jsonl", f'{{"phone": "{PHONE}\n{{"phone": "7\n'))
    lake.run("sql", "-e", f"DELETE FROM t WHERE id = 1 AND phone = '{PHONE}'")
    lake.load("t", [{"id": 4, "phone": PHONE}])
    lake.run("erase", "t", *ERASE)
    assert copies(lake.path("t")) == []
    assert (lake.query("t", "SELECT id FROM t"), len(lake.lines("quarantine", "list", "t"))) == ([{"id": 2}], 1)
    lake.load("t", [{"id": 5, "phone": "137"}])
    lake.run("verify", "t")


def test_erasing_finds_a_rescued_value(lake):
    lake.run("create", "t", "--schema", "id BIGINT, phone STRING", "--layer", "ods")
    lake.load("t", [{"id": 1, "phone": [PHONE]}, {"id": 2, "phone": ["139"]}])
    assert lake.json("erase", "t", *ERASE)["rows"] == 1
    assert copies(lake.path("t")) == []


def test_writers_and_jobs_go_on_beside_an_erasure(lake):
    job = "INSERT INTO b SELECT id, phone FROM STREAM a"
    tables = "".join(f"CREATE TABLE {name} (id BIGINT, phone STRING);" for name in "abc")
    lake.run("sql", "--warehouse", "w", "--until-end", "-e", f"{tables} INSERT INTO a VALUES (0, '{PHONE}'); {job}")
    with ThreadPoolExecutor(2) as pool:
        loads = pool.map(lambda n: lake.load("w/c", [{"id": n}]), range(12))
        lake.run("erase", "w", *ERASE)
        list(loads)
    lake.run("sql", "--warehouse", "w", "--until-end", "-e", f"INSERT INTO a VALUES (1, 'x'); {job}")
    assert (lake.lines("read", "w/b"), copies(lake.path("w"))) == ([{"id": 1, "phone": "x"}], [])
    assert sorted(row["id"] for row in lake.lines("read", "w/c")) == list(range(12))


@pytest.mark.parametrize("policy", [HELD, ("--layer", "ods", "--set", "lakegate.evolution=review")])
def test_erasing_finds_a_field_that_is_no_column(lake, policy):
    lake.run("create", "t", "--schema", "id BIGINT", *policy)
    lake.load("t", [{"id": 1, "phone": PHONE}, {"id": 2, "phone": "139"}])
    log = lake.path("t/_delta_log/00000000000000000001.json")
    lake.write(f"{log}#1", log.read_bytes())
    report = lake.json("erase", "t", *ERASE)
    assert (report["rows"] + report["quarantined"], copies(lake.path("t"))) == (1, [])
    assert len(lake.lines("read", "t") + lake.lines("quarantine", "list", "t")) == 1


def test_a_plain_value_in_a_statement_is_neither_kept_nor_doubled(lake):
    lake.run("create", "t", "--schema", "id BIGINT, phone STRING", "--layer", "ods", "--set", MASKS + ",u.tel=hash")
    lake.load("t", [{"id": 1, "phone ": PHONE, "u.tel": PHONE}])
    lake.load("t", [{"id": 1, "phone": PHONE}], "--replace-where", f"phone = '{PHONE}'", status=1)
    merge = f"MERGE INTO t USING (SELECT '{PHONE}' AS phone) s ON t.phone = s.phone WHEN MATCHED THEN DELETE"
    lake.fails("query_failed", "sql", "-e", merge)
    assert copies(lake.path("t")) == []


def test_a_mask_covers_a_records_own_source_field_and_not_its_lineage(lake):
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "ods", "--set", "lakegate.mask=*source*=redact")
    for id in (1, 2):
        lake.run("load", "t", lake.write(f"{id}.jsonl", [{"id": id}]), "--lineage")
    lake.run("load", "t", lake.write("own.jsonl", [{"id": 3, "_source": PHONE}]))
    assert sorted((row["id"], row["_source"]) for row in lake.lines("read", "t")) == [
        (1, "1.jsonl"),
        (2, "2.jsonl"),
        (3, "***"),
    ]
