"""What a stream does with records, policies and options."""

import json
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer
from services import eventually


def ids(lake):
    return (
        sorted(row["id"] for row in lake.lines("read", "t")) if list(lake.path("t/_delta_log").glob("*.json")) else []
    )


def quarantined(lake):
    return lake.lines("quarantine", "list", "t")


def records(*numbers):
    return [{"id": number} for number in numbers]


def test_drift_stops_nothing_and_each_record_is_written_once(lake, kafka):
    kafka.send({"id": 0, "device": {"os": "ios"}})
    lake.run(*kafka.stream("--layer", "ods", "--until-end"))
    kafka.send({"id": 1, "device": {"screen": {"w": 390}}}, {"id": 2, "device": "none"})
    report = lake.json(*kafka.stream("--until-end"))
    assert (report["written"], report["rescued"], report["changes"][0]["path"]) == (2, 1, "device.screen")
    again = lake.json(*kafka.stream("--until-end", "-g", "a-new-group"))
    assert (again["outcome"], again["version"]) == ("skipped", report["version"])
    screens = [row["device"] and row["device"]["screen"] for row in lake.query("t", "SELECT * FROM t ORDER BY id")]
    assert screens == [None, {"w": 390}, None]


def test_what_is_not_json_is_quarantined_as_it_came_with_its_place(lake, kafka):
    lake.run("create", "t", "--schema", "id BIGINT")
    framed = b'\x00\x00\x00\x01\x02{"id":9}'
    kafka.send(b'\xef\xbb\xbf{"id":1}', None, b"\xff{", framed, b"", b'{"id":2}\n{"id":3}', partition=2)
    report = lake.json(*kafka.stream("--until-end"))
    assert [report[key] for key in ("read", "written", "quarantined", "tombstones")] == [5, 1, 4, 1]
    found = quarantined(lake)
    assert [(it["topic"], it["partition"], it["offset"]) for it in found] == [(kafka.topic, 2, n) for n in range(2, 6)]
    assert [it["record"] for it in found] == ["\\xff{", framed.decode(), "", '{"id":2}\n{"id":3}']
    assert "Schema Registry header (schema id 258)" in found[1]["reason"]


def test_an_array_is_a_record_for_each_element(lake, kafka):
    columns = "id BIGINT, _topic STRING, _partition INT, _offset BIGINT, _key BINARY, _timestamp TIMESTAMP"
    lake.run("create", "t", "--schema", columns, "--layer", "dwd", "--set", "lakegate.onViolation=quarantine")
    mixed = b'\xef\xbb\xbf [{"id": 1},\n {"id": 2, "note": "],["}, 7, {"id": 3}]\n'
    whole = [b"[1, 2]", b'[{"id": 8}, {"id":', b'[{"id": 9}] more']
    kafka.send(mixed, b"[ ]", *whole, {"id": 4}, partition=0, key=b"k")
    report = lake.json(*kafka.stream("--until-end", "--kafka-columns"))
    assert [report[key] for key in ("read", "written", "quarantined")] == [8, 3, 5]
    elements = [(0, '{"id": 2, "note": "],["}'), (0, "7")]
    assert [(it["offset"], it["record"]) for it in quarantined(lake)] == [
        *elements,
        *enumerate(map(bytes.decode, whole), 2),
    ]
    lake.run("approve", "t", 1)
    rows = lake.query("t", "SELECT id, _offset, _key FROM t ORDER BY id")
    assert [tuple(row.values()) for row in rows] == [(1, 0, b"k"), (2, 0, b"k"), (3, 0, b"k"), (4, 5, b"k")]


def test_kafka_columns_survive_the_quarantine(lake, kafka):
    kafka.send({"id": 1}, partition=1, timestamp=1_000)
    lake.run(*kafka.stream("--until-end", "--kafka-columns", "--layer", "dwd"))
    kafka.send({"id": 2, "new": 1}, partition=1, timestamp=2_500, key=b"\xffk")
    kafka.send({"id": 3, "_offset": 99}, partition=1)
    lake.run(*kafka.stream("--until-end", "--kafka-columns"))
    lake.run("approve", "t", 1)
    rows = lake.query("t", "SELECT _topic, _partition, _offset, _key, _timestamp FROM t ORDER BY id")
    assert [tuple(row.values()) for row in rows] == [
        (kafka.topic, 1, 0, None, datetime.fromtimestamp(1, UTC)),
        (kafka.topic, 1, 1, b"\xffk", datetime.fromtimestamp(2.5, UTC)),
    ]
    assert [it["kind"] for it in quarantined(lake)] == ["duplicate_key"]


def test_bad_first_records_wait_for_one_that_makes_the_table(lake, kafka, background):
    kafka.send(None)
    assert lake.json(*kafka.stream("--until-end"))["tombstones"] == 1
    kafka.send(b"oops", b"[1]")
    assert lake.json(*kafka.stream("--until-end"), status=1)["code"] == "empty_input"
    stream = background(*kafka.stream())
    stream.says("waiting for more records")
    kafka.send({"id": 1})
    eventually(lambda: ids(lake) == [1])
    report = stream.stop()
    assert [report[key] for key in ("read", "written", "quarantined", "tombstones")] == [3, 1, 2, 1]


def test_a_policy_set_elsewhere_applies_at_once_and_fail_loses_nothing(lake, kafka, background):
    lake.run("create", "t", "--schema", "id BIGINT")
    stream = background(*kafka.stream())
    kafka.send({"id": 1, "a": 1})
    eventually(lambda: quarantined(lake))
    lake.run("policy", "t", "--set", "lakegate.evolution=auto", "--set", "lakegate.onViolation=fail")
    kafka.send({"id": 2, "a": 1})
    eventually(lambda: ids(lake) == [2])
    kafka.send(b"oops")
    assert stream.report(status=1)["outcome"] == "refused"
    assert lake.json(*kafka.stream("--until-end", "--on-violation", "quarantine"))["quarantined"] == 1


def test_a_share_of_bad_records_is_judged_with_the_batches_before(lake, kafka, background):
    lake.run("create", "t", "--schema", "id BIGINT", "--set", "lakegate.maxBad=5%")
    kafka.send(*records(*range(100)))
    stream = background(*kafka.stream())
    eventually(lambda: len(ids(lake)) == 100)
    kafka.send(b"oops")
    eventually(lambda: quarantined(lake))
    kafka.send(*[b"oops"] * 20)
    assert stream.report(status=1)["code"] == "too_many_bad_records"


def test_topics_and_pipelines_each_have_their_own_positions(lake, kafka):
    other = kafka.create_topic(partitions=1)
    kafka.send({"id": 1})
    kafka.send({"id": 2}, topic=other)
    lake.run(*kafka.stream("--until-end"))
    lake.run(*kafka.stream("--until-end", "-t", f"{other},{other}"))
    assert ids(lake) == [1, 2]
    lake.run(*kafka.stream("--until-end", "--pipeline", "again"))
    assert ids(lake) == [1, 1, 2]


def test_a_start_counts_only_the_first_time(lake, kafka):
    lake.run("create", "t", "--schema", "id BIGINT")
    kafka.send({"id": 1})
    lake.run(*kafka.stream("--until-end", "--start", "latest"))
    kafka.send(*records(2, 3))
    lake.run(*kafka.stream("--until-end", "--start", "latest"))
    assert ids(lake) == [2, 3]


@pytest.mark.parametrize("start", ["0=2", "group"])
def test_a_stream_takes_over_at_given_offsets_and_tells_its_group(lake, kafka, start):
    kafka.send(*records(0, 1, 2), partition=0)
    kafka.send({"id": 3}, partition=1)
    kafka.commit_offsets({0: 2})
    lake.run(*kafka.stream("--until-end", "--start", start, "-g", kafka.topic))
    assert ids(lake) == [2, 3]
    assert kafka.committed_offset(0) == 3


def test_members_that_end_have_passed_the_markers_of_transactions(lake, kafka, background):
    lake.run("create", "t", "--schema", "id BIGINT")
    for partition in (0, 2):
        kafka.transaction({"id": partition}, partition=partition).commit_transaction(60)
        for number in range(10):
            kafka.send({"id": number}, partition=partition + 1)
    # With one batch in each fetch, a member's first partition ends while its second is still being read.
    settings = ["-Xmax.partition.fetch.bytes=1", "-Xsession.timeout.ms=6000"]
    members = [background(*kafka.stream("--until-end", "-g", kafka.topic, *settings)) for _ in range(2)]
    assert sum(member.report()["written"] for member in members) == 22
    # A position that was short of a marker would move now.
    assert lake.json(*kafka.stream("--until-end"))["commits"] == 0


def test_a_topic_that_ends_with_a_transaction_ends(lake, kafka):
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": kafka.topic})
    other = kafka.create_topic()
    producer.init_transactions(30)
    producer.begin_transaction()
    for number, topic in enumerate([kafka.topic, other]):
        producer.produce(topic, json.dumps({"id": number}), partition=0)
    producer.commit_transaction(30)
    producer.close()
    assert [lake.json(*kafka.stream("--until-end", "-t", other))["written"] for _ in range(2)] == [2, 0]


def test_a_full_batch_commits_early_and_sigterm_commits_the_rest(lake, kafka, background):
    lake.run("create", "t", "--schema", "id BIGINT, pad STRING")
    kafka.send(*({"id": number, "pad": "x" * 100_000} for number in range(15)))
    stream = background(*kafka.stream("--max-batch", 1, "--log-every", "100ms", latency="1h"))
    stream.says("lag 4; so far 11 written")
    report = stream.stop()
    assert (report["commits"], report["written"]) == (2, 15)


def test_a_restore_rewinds_a_running_stream(lake, kafka, background):
    lake.run("create", "t", "--schema", "id BIGINT")
    stream = background(*kafka.stream())
    kafka.send(*records(*range(8)))
    eventually(lambda: len(ids(lake)) == 8)
    lake.run("restore", "t", "--to", 0)
    kafka.send({"id": 8})
    eventually(lambda: len(ids(lake)) >= 9)
    stream.stop()
    assert ids(lake) == list(range(9))


def test_a_long_stream_checkpoints_and_compacts(lake, kafka, background):
    keys = ["--set", "delta.autoOptimize.autoCompact=true", "--set", "delta.checkpointInterval=20"]
    lake.run("create", "t", "--schema", "id BIGINT", *keys)
    stream = background(*kafka.stream("-X", "fetch.wait.max.ms=5", latency="1ms"))
    for number in range(55):
        commits = len(list(lake.path("t/_delta_log").glob("*.json")))
        kafka.send({"id": number})
        eventually(lake.path(f"t/_delta_log/{commits:020}.json").exists)
    eventually(lambda: len(ids(lake)) == 55)
    stream.stop()
    assert len(lake.delta("t").file_uris()) < 10 and list(lake.path("t/_delta_log").glob("*.checkpoint.parquet"))
    assert lake.json(*kafka.stream("--until-end"))["read"] == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-X", "sasl.pasword=hunter2"], "sasl.pasword"),
        (["-X", "sasl.password:hunter2"], "KEY=VALUE"),
        (["-X", "sasl.jaas.config=x password=hunter2"], "JAAS"),
        (["-X", "security.protocol=SASL_SSL"], "Kerberos"),
        (["-X", "security.protocol=SASL_SSL", "-X", "sasl.mechanism=AWS_MSK_IAM"], "AWS_MSK_IAM is not built in"),
        (["-X", "security.protocol=SASL_SSL", "-X", "sasl.mechanism=OAUTHBEARER"], "token.endpoint.url"),
        (["-X", "ssl.truststore.location=settings", "-X", "ssl.truststore.password=hunter2"], "keytool"),
        (["-F", "settings"], "settings:3"),
        (["-t", "^click.*"], "--topic-pattern"),
        (["--start", "group"], "needs a group"),
        (["--start", "9=1"], "no partition 9"),
        (["--set", "lakegate.evolutoin=auto"], "lakegate.evolution"),
    ],
)
def test_a_mistake_is_named_at_once_and_shows_no_secret(lake, kafka, flags, cause):
    lake.write("settings", "# a comment\nclient.id = a\nsasl.password hunter2\n")
    message = lake.run(*kafka.stream(*flags), status=2).stderr
    assert cause in message and "hunter2" not in message


def test_settings_reach_neither_the_log_nor_the_table(lake, kafka):
    kafka.send({"id": 1}, b"oops")
    lake.write(
        "settings", "sasl.password = hunter2\r\ndebug=all\r\nmessage.max.bytes=9000000\r\nauto.offset.reset=latest\r\n"
    )
    log = lake.run(*kafka.stream("--until-end", "-F", "settings")).stderr
    assert ids(lake) == [1] and "auto.offset.reset" in log and "--start" in log and "Kafka:" in log
    stored = b"".join(path.read_bytes() for path in lake.path("t").rglob("*") if path.is_file())
    assert "hunter2" not in log and b"hunter2" not in stored


def test_a_json_log_has_one_object_a_line_and_gives_the_errors_code(lake, kafka, background):
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "ods")
    kafka.send({"id": 1, "extra": 1}, b"oops")
    stream = background(*kafka.stream("--log-format", "json", "--log-every", "100ms"))
    stream.says('"written":1,"quarantined":1')
    stream.stop()
    last = {line["event"]: line for line in map(json.loads, stream.log().splitlines())}
    assert all({"timestamp", "level", "message", "table"} <= set(line) for line in last.values())
    assert (last["reading"]["partitions"], last["schema"]["kind"], last["quarantined"]["records"]) == (4, "add", 1)
    assert last["progress"]["version"] >= 1

    kafka.send(b"oops")
    refused, invalid = ["--on-violation", "fail"], ["--start", "9=1", "--pipeline", "other"]
    for flags, status, code in [(refused, 1, "schema_violation"), (invalid, 2, "no_such_topic")]:
        log = lake.run(*kafka.stream("--until-end", "--log-format", "json", *flags), status=status).stderr
        assert [line["code"] for line in map(json.loads, log.splitlines()) if line["level"] == "ERROR"] == [code]
