"""Tables and inputs on an S3 server."""

import gzip
import io
import json
import random
import socket
import struct
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from copies import download, upload
from services import MINIO, Relayed


def ids(lake, table="t"):
    return sorted(row["id"] for row in lake.lines("read", table))


def lines(*numbers):
    return "".join(json.dumps({"id": number}) + "\n" for number in numbers).encode()


def is_commit(request):
    return request.command == "PUT" and "_delta_log/0" in request.path


def test_a_table_is_governed_on_s3_as_on_disk(lake, s3):
    key = "dwd/订单 a+b"
    table = s3.url(key)
    schema = ["--schema", "id INT, city STRING", "--partition-by", "city", "--set", "delta.checkpointInterval=2"]
    lake.run("create", table + "/", "--layer", "dwd", *schema)
    records = [{"id": 1, "city": "a/b %20=+"}, {"id": 2, "city": "上海", "x": True}, {"id": "bad"}]
    assert lake.load(table, records, "--on-violation", "quarantine")["quarantined"] == 2
    lake.run("approve", table.replace("s3:", "s3a:"), 1)
    assert s3.query(key, "SELECT * FROM t ORDER BY id") == [{**records[0], "x": None}, records[1]]
    assert [it["record"] for it in lake.lines("quarantine", "list", table)] == ['{"id": "bad"}']
    lake.run("verify", table)
    lake.run("restore", table, "--to", 3)
    assert ids(lake, table) == [1, 2]
    assert "订单" in lake.run("status", s3.url("")).stdout


def test_maintenance_on_s3_deletes_only_what_is_no_longer_needed(lake, s3):
    table = s3.url("t")
    s3.put("t-other/part-1.parquet", b"a neighbour")
    for number in range(3):
        lake.load(table, [{"id": number}], "--set", "delta.deletedFileRetentionDuration=interval 0 seconds")
    lake.run("optimize", table)
    lake.run("vacuum", table)
    assert [key.split("/")[0] for key in s3.paths() if "/part-" in key] == ["t-other", "t"]
    assert ids(lake, table) == [0, 1, 2]
    lake.run("verify", table)


def test_a_large_file_goes_up_in_parts_and_is_read_in_ranges(lake, s3, relay):
    generator = random.Random(1)
    rows = pa.table({"id": range(1200), "blob": [generator.randbytes(16_000) for _ in range(1200)]})
    pq.write_table(rows, content := io.BytesIO(), compression="none")
    s3.put("raw/big.parquet", content.getvalue())
    lake.run("load", s3.url("t"), s3.url("raw"), "--threads", 1)
    parts = [len(request.body) for request in relay.requests if "partNumber" in request.path]
    assert len(parts) == 3 and max(parts) == 8 << 20

    relay.requests.clear()
    lake.run("alter", s3.url("t"), "--rename", "id=n", "--rewrite")
    reads = [request for request in relay.requests if request.command == "GET" and "part-" in request.path]
    assert 0 < len(reads) <= 12
    assert s3.query("t", "SELECT blob FROM t ORDER BY n") == rows.select(["blob"]).to_pylist()


def test_racing_writers_lose_nothing(lake, s3, background):
    files = [lake.write(f"{number}.jsonl", [{"id": number, f"c{number}": 1}]) for number in range(5)]
    for writer in [background("load", s3.url("t"), file, "--layer", "ods") for file in files]:
        writer.report()
    rows = s3.query("t", "SELECT * FROM t ORDER BY id")
    assert [row[f"c{number}"] for number, row in enumerate(rows)] == [1] * 5


def test_the_folders_of_a_key_fill_columns(lake, s3):
    s3.put("raw/at=10%3A00/city=西湖/a.json", lines(1))
    lake.run("load", "t", s3.url("raw"))
    assert lake.lines("read", "t") == [{"id": 1, "at": "10:00", "city": "西湖"}]


def test_a_folder_or_a_glob_names_only_input(lake, s3):
    for key in ["raw/_SUCCESS", "raw/_temporary/a.json", "raw/a.json.tmp", "rawer/a.json"]:
        s3.put(key, lines(99))
    s3.put("raw/day=1/", b"")
    s3.put("raw/day=1/a b[1].json.gz", gzip.compress(lines(1)))
    s3.put("raw/day=2/no-ending", lines(2))
    s3.put("raw/top.csv", b"id\n3\n")
    cases = {"raw": [1, 2, 3], "raw/*/*.json*": [1], "raw/day=*": [1, 2], "raw/day=1/a b[1].json.gz": [1]}
    for number, (key, expected) in enumerate(cases.items()):
        lake.run("load", f"t{number}", s3.url(key))
        assert ids(lake, f"t{number}") == expected, key
    assert lake.json("load", "t", s3.url("raw/*.xml"), status=2)["code"] == "no_such_file"

    for table in ("", "raw"):
        assert lake.json("load", s3.url(table), s3.url("raw/"), status=2)["code"] == "invalid_input"
    for _ in range(2):
        lake.run("load", s3.url("raw/table"), s3.url("raw/"))
    assert ids(lake, s3.url("raw/table")) == [1, 2, 3]
    assert lake.json("load", "t", s3.url("raw"), status=2)["code"] == "invalid_input"


def test_an_unchanged_object_is_not_downloaded_and_a_grown_one_adds_its_tail(lake, s3, relay):
    for number in range(40):
        s3.put(f"raw/{number}.jsonl", lines(number))
    lake.run("load", "t", s3.url("raw"))
    s3.put("raw/7.jsonl", lines(7, 40))
    relay.requests.clear()
    assert lake.json("load", "t", s3.url("raw").replace("s3:", "s3a:"))["skipped_files"] == 39
    assert [request.path for request in relay.requests if ".jsonl" in request.path] == [f"/{s3.name}/raw/7.jsonl"]
    assert ids(lake) == list(range(41))


def test_an_object_that_changes_during_a_load_is_not_taken_for_what_was_listed(lake, s3, relay):
    def rewrite_first(request):
        if request.path.endswith("a.jsonl"):
            s3.put("raw/a.jsonl", lines(2))
        return request.forward()

    s3.put("raw/a.jsonl", lines(1))
    relay.handle = rewrite_first
    assert lake.json("load", "t", s3.url("raw"), status=2)["code"] == "input_changed"


@pytest.mark.parametrize("answer", [None, (503, {}, b"")], ids=["no answer", "an error"])
def test_a_commit_whose_answer_is_lost_is_committed_once(lake, s3, relay, answer):
    def lose_the_answer(request):
        forwarded = request.forward()
        return answer if is_commit(request) and forwarded[0] == 200 else forwarded

    relay.handle = lose_the_answer
    assert [lake.load(s3.url("t"), [{"id": number}])["version"] for number in (1, 2)] == [0, 1]
    assert s3.query("t", "SELECT id FROM t ORDER BY id") == [{"id": 1}, {"id": 2}]


def test_a_put_if_absent_whose_connection_is_reset_is_sent_again(lake, s3, relay):
    seen = set()

    def reset_each_first_try(request):
        if "If-None-Match" not in request.headers or request.path in seen:
            return request.forward()
        seen.add(request.path)
        request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        request.rfile.close()
        request.connection.close()

    relay.handle = reset_each_first_try
    lake.load(s3.url("t"), [{"id": 1}])
    assert any("/heads/" in path for path in seen) and s3.query("t") == [{"id": 1}]


def test_a_commit_that_arrives_after_the_writer_gave_up_still_has_its_files(lake, s3, relay):
    # An answer that makes no sense is not retried, which keeps the test short.
    relay.handle = lambda request: (42, {}, b"") if is_commit(request) else request.forward()
    assert lake.load(s3.url("t"), [{"id": 1}], status=2)["code"] == "commit_unknown"
    next(filter(is_commit, relay.requests)).forward()
    assert s3.query("t") == [{"id": 1}]
    lake.run("verify", s3.url("t"))


def test_a_server_that_ignores_put_if_absent_is_not_written_to(lake, s3, relay):
    def overwrite(request):
        forwarded = request.forward()
        return (200, {"ETag": '"1"'}, b"") if forwarded[0] == 412 else forwarded

    relay.handle = overwrite
    assert lake.load(s3.url("t"), [{"id": 1}], status=2)["code"] == "unsupported_storage"
    assert s3.paths() == []


def test_a_slow_upload_does_not_time_out(lake, s3, relay):
    class Slow(io.BufferedReader):
        def read(self, size):
            pieces = []
            for start in range(0, size, 20_000):
                time.sleep(0.1)
                pieces.append(super().read(min(20_000, size - start)))
            return b"".join(pieces)

    class OverSlowLink(Relayed):
        def setup(self):
            super().setup()
            self.rfile = Slow(self.rfile.detach())

    relay.RequestHandlerClass, lake.env["AWS_READ_TIMEOUT"] = OverSlowLink, "2s"
    noise = [{"text": random.Random(number).randbytes(1000).hex()} for number in range(700)]
    lake.load(s3.url("t"), noise, "--threads", 1)
    assert len([request for request in relay.requests if request.command == "PUT" and "part-" in request.path]) == 1
    assert s3.query("t", "SELECT count(*) AS n FROM t") == [{"n": 700}]


@pytest.mark.parametrize("sent", [b"", b"HTTP/1.1 200 OK\r\n%s\r\n{"], ids=["no answer", "half an answer"])
def test_a_silent_request_is_sent_again(lake, s3, relay, sent):
    silenced, finished = [], threading.Event()

    def fall_silent_once(request):
        answer = request.forward()
        if request.command == "GET" and request.path.endswith("a.jsonl") and not silenced:
            silenced.append(request)
            headers = "".join(f"{name}: {value}\r\n" for name, value in answer[1].items())
            request.wfile.write(sent.replace(b"%s", headers.encode()))
            finished.wait()
            return None
        return answer

    s3.put("a.jsonl", lines(1))
    relay.handle, lake.env["AWS_READ_TIMEOUT"] = fall_silent_once, "2s"
    try:
        lake.run("load", "t", s3.url("a.jsonl"))
    finally:
        finished.set()
    assert silenced and ids(lake) == [1]


def with_odd_keys(relay, spellings):
    """MinIO takes no odd key. So it keeps a plain one, which the relay shows in its odd spelling."""

    def respell(request):
        for plain, odd in spellings.items():
            request.path = request.path.replace(odd, plain)
        # The signature is of the odd key. The bucket is public.
        del request.headers["Authorization"]
        status, headers, body = request.forward()
        if "list-type" in request.path:
            for plain, odd in spellings.items():
                body = body.replace(plain.encode(), odd.encode())
            headers = {"Content-Type": "application/xml"}
        return status, headers, body

    relay.handle = respell


@pytest.fixture
def public(s3):
    resources = [f"arn:aws:s3:::{s3.name}", f"arn:aws:s3:::{s3.name}/*"]
    allowed = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:*"], "Resource": resources}
    s3.client.put_bucket_policy(Bucket=s3.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [allowed]}))


def test_an_object_with_two_slashes_in_its_key_is_input_like_any_other(lake, s3, relay, public):
    with_odd_keys(relay, {"/GAP/": "//", "TAB": "&#x9;"})
    for number, key in enumerate(["raw/a.json", "raw/GAP/b.json", "raw/c/GAP/d.json", "other/TAB.json"]):
        s3.put(key, lines(number))
    cases = {"raw": [0, 1, 2], "raw/*.json": [0], "raw/c//d.json": [2], "*/a.json": [0]}
    for number, (key, expected) in enumerate(cases.items()):
        for _ in range(2):
            lake.run("load", f"t{number}", s3.url(key))
        assert ids(lake, f"t{number}") == expected, key
    assert lake.json("load", "t", s3.url("other"), status=2)["code"] == "storage_failed"


def test_an_odd_key_beside_a_table_fails_no_listing(lake, s3, relay, public):
    with_odd_keys(relay, {"/GAP/": "//", "/DOTS/": "/../"})
    table, odd = s3.url("lake/t"), ["lake/GAP/a", "lake/t/DOTS/a", "lake/t/GAP/a.parquet", "lake/t/_delta_log/GAP/a"]
    lake.load(table, [{"id": 1}], "--set", "delta.deletedFileRetentionDuration=interval 0 seconds")
    for key in odd:
        s3.put(key, b"stray")
    lake.load(table, [{"id": 2}])
    for command in ("optimize", "vacuum", "verify"):
        lake.run(command, table)
    lake.run("status", s3.url("lake"))
    assert ids(lake, table) == [1, 2] and set(odd) < set(s3.paths())


CONFLICT = 409, {}, b"<Error><Code>ConditionalRequestConflict</Code></Error>"


def test_a_stream_waits_out_a_lasting_conflict(lake, s3, relay, kafka, background):
    lake.load(s3.url("t"), [{"id": 1}])
    relay.requests.clear()

    def conflict_for_long(request):
        # A commit is tried twice, each time with seven requests.
        is_early = sum(map(is_commit, relay.requests)) <= 14
        return CONFLICT if is_commit(request) and is_early else request.forward()

    relay.handle = conflict_for_long
    kafka.send({"id": 2})
    background(*kafka.stream("--until-end", table=s3.url("t"))).report()
    assert ids(lake, s3.url("t")) == [1, 2]


def test_an_empty_checkpoint_is_skipped_on_s3(lake, s3):
    for number in range(3):
        lake.load(s3.url("t"), [{"id": number}], "--set", "delta.checkpointInterval=2")
    s3.put(f"t/_delta_log/{2:020}.checkpoint.parquet", b"")
    lake.load(s3.url("t"), [{"id": 3}])
    assert ids(lake, s3.url("t")) == [0, 1, 2, 3]


def vacuum_as_trino_does(s3):
    """It spares the log's folder and the data, and nothing else."""
    for key in s3.paths():
        if key.startswith("t/_lakegate/"):
            s3.client.delete_object(Bucket=s3.name, Key=key)


def test_the_ledger_lies_where_trino_does_not_vacuum(lake, s3):
    lake.load(s3.url("t"), [{"id": 1}, "bad"], "--on-violation", "quarantine")
    vacuum_as_trino_does(s3)
    assert lake.json("verify", s3.url("t"))["quarantined"] == 1

    lake.run("quarantine", "discard", s3.url("t"))
    lake.run("vacuum", s3.url("t"), "--retain", "0 hours", "--force")
    assert not any("/held/" in key for key in s3.paths())


def test_a_table_goes_from_disk_to_s3_and_back(lake, s3):
    source = lake.write("a.jsonl", [{"id": 1}, "bad"])
    lake.run("load", "t", source, "--on-violation", "quarantine")
    table = upload(lake.path("t"), s3, "t")
    lake.load(table, [{"id": 2}, "worse"], "--on-violation", "quarantine")
    assert "lakegate repair" in lake.json("verify", table, status=1)["problems"][0]
    lake.run("repair", table)
    vacuum_as_trino_does(s3)
    for place in (table, download(s3, "t", lake.path("back"))):
        assert lake.json("load", place, source)["outcome"] == "skipped"
        assert lake.json("verify", place)["quarantined"] == 2


def test_a_ledger_that_lost_only_its_older_files_can_be_replaced(lake, s3):
    lake.load("t", [{"id": 1}, "bad"], "--on-violation", "quarantine")
    table = upload(lake.path("t"), s3, "t")
    lake.load(table, [{"id": 2}])
    vacuum_as_trino_does(s3)
    lake.run("verify", table, status=1)
    lake.run("repair", table, "--new-ledger")
    assert lake.json("verify", table)["rows"] == 2


def test_a_ledger_with_no_log_is_no_table_of_the_warehouse(lake, s3):
    lake.load(s3.url("lake/t"), [{"id": 1}])
    s3.put("lake/killed/_delta_log/.lakegate/heads/1.json", b"{}")
    status = lake.json("status", s3.url("lake"))
    assert (len(status["tables"]), status["errors"]) == (1, [])


def test_a_missing_bucket_is_named(lake, s3):
    for command in (["read", "s3://nowhere/t"], ["load", "t", "s3://nowhere/a.json"]):
        assert "NoSuchBucket" in lake.run(*command, status=2).stderr


@pytest.mark.skipif(not MINIO, reason="moto checks no signature")
def test_no_error_shows_a_secret(lake, s3):
    lake.env["AWS_SECRET_ACCESS_KEY"] = "hunter2"
    wrong_key = lake.run("read", s3.url("t"), status=2).stderr
    in_url = lake.run("read", f"s3a://key:hunter2/x@{s3.name}/t", status=2).stderr
    assert "SignatureDoesNotMatch" in wrong_key and "hunter2" not in wrong_key + in_url


def test_a_download_loads_once_and_its_token_is_not_kept(lake):
    lake.write("a.jsonl", [{"id": 1}])
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=lake.folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        for number in range(2):
            lake.run("load", "t", f"{site}/a.jsonl?token=hunter{number}", "--lineage")
        missing = lake.run("load", "t", f"{site}/b.jsonl?token=hunter", status=2).stderr
        server.shutdown()
    assert [row["_source"] for row in lake.query("t")] == [f"{site}/a.jsonl"]
    assert "404" in missing and "hunter" not in missing
