"""Flink's connectors: where a job starts, whose positions it takes, and the options that real scripts have."""

import signal

import pytest
from services import eventually
from test_stream import ids, records


def job(kafka, options=None, where="TRUE"):
    given = {"topic": kafka.topic, "properties.bootstrap.servers": kafka.address, "format": "json", **(options or {})}
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in given.items())
    script = f"""
        SET 'execution.checkpointing.interval' = '200 ms';
        CREATE TABLE k (id BIGINT) WITH ('connector' = 'kafka', {listed});
        CREATE TABLE out (id BIGINT) WITH ('connector' = 'delta', 'table-path' = 't');
        INSERT INTO out SELECT id FROM k WHERE {where}"""
    return ["sql", "-e", script]


def in_group(kafka, suffix=""):
    # The mock takes a session's time over each rebalance.
    return {"properties.group.id": kafka.topic + suffix, "properties.session.timeout.ms": 6000}


SPECIFIC = {"scan.startup.mode": "specific-offsets", "scan.startup.specific-offsets": "partition:0,offset:1"}
LATEST = {"properties.auto.offset.reset": "latest"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [2, 3, 5, 6, 7]), (LATEST, [5]), (SPECIFIC, [2, 3, 4, 5, 6, 7]), (SPECIFIC | LATEST, [2, 3, 4, 5, 6, 7])],
)
def test_a_job_starts_where_flink_does(lake, kafka, options, expected):
    kafka.send(*records(*range(8)))
    kafka.commit_offsets({0: 2, 1: 1})
    lake.run(*job(kafka, in_group(kafka) | options), "--until-end")
    assert ids(lake) == expected


def test_a_job_may_insist_on_its_groups_offsets(lake, kafka):
    kafka.commit_offsets({0: 0, 1: 0, 2: 0})
    refusal = lake.lines(*job(kafka, in_group(kafka) | {"properties.auto.offset.reset": "none"}), status=1)[-1]
    assert (refusal["code"], refusal["fields"]["unread"]) == ("no_start_offset", f"{kafka.topic}/3")


@pytest.mark.parametrize("has_groups", [True, False])
def test_a_second_job_needs_a_pipeline_of_its_own(lake, kafka, has_groups):
    low, high = (in_group(kafka, name) if has_groups else {} for name in ("low", "high"))
    kafka.send(*records(*range(8)))
    lake.run(*job(kafka, low, "id < 4"), "--until-end")
    assert "'pipeline' = 'NAME'" in lake.run(*job(kafka, high, "id >= 4"), "--until-end", status=1).stderr
    assert lake.json(*kafka.stream("--until-end"), status=1)["code"] == "pipeline_in_use"
    lake.run(*job(kafka, high | {"pipeline": "high"}, "id >= 4"), "--until-end")
    assert ids(lake) == list(range(8))


def test_a_job_that_was_edited_goes_on(lake, kafka):
    named = {"pipeline": "default"}
    edits = [({}, "id < 10"), (named, "id < 20"), (in_group(kafka), "id\n  <   20"), (in_group(kafka), "id < 30")]
    for number, (options, where) in enumerate(edits):
        kafka.send({"id": number})
        log = lake.run(*job(kafka, options, where), "--until-end").stderr
        assert ("the query has changed" in log) == (number in (1, 3))
    assert ids(lake) == [0, 1, 2, 3]


def test_two_queries_do_not_share_out_a_topic(lake, kafka, background):
    kafka.send({"id": 0})
    first = background(*job(kafka, {"pipeline": "p"}, "id < 10"))
    eventually(lambda: ids(lake) == [0])
    first.send_signal(signal.SIGSTOP)
    kafka.send({"id": 10})
    lake.run(*job(kafka, {"pipeline": "p"}, "id >= 10"), "--until-end")
    first.send_signal(signal.SIGCONT)
    assert first.wait(60) == 1 and "another query has begun" in first.log()


def test_ordinary_options_are_taken(lake, kafka):
    kafka.send({"id": 1}, b'[{"id": 2}, {"id": 0}, {"id": 3}]')
    options = {
        "scan.topic-partition-discovery.interval": "1 min",
        "scan.watermark.idle-timeout": "30s",
        "sink.partitioner": "fixed",
        "key.format": "raw",
        "value.fields-include": "ALL",
        "json.encode.decimal-as-plain-number": "true",
        "properties.fetch.max.wait.ms": "50",
        "properties.fetch.max.bytes": "500000",
        "properties.max.poll.records": "5000",
        "properties.receive.buffer.bytes": "-1",
        "properties.request.timeout.ms": "60000",
        "properties.ssl.endpoint.identification.algorithm": "",
        "properties.partition.assignment.strategy": "org.apache.kafka.clients.consumer.RangeAssignor",
        "properties.value.deserializer": "org.apache.kafka.common.serialization.ByteArrayDeserializer",
    }
    lake.run(*job(kafka, options, "id > 0"), "--until-end")
    assert ids(lake) == [1, 2, 3]
    assert "EXCEPT_KEY" in lake.run(*job(kafka, {"value.fields-include": "EXCEPT_KEY"}), status=2).stderr


@pytest.mark.parametrize(("kind", "text"), [("json", '{"id": 1, "n": 2}\n'), ("csv", "1,2\n")])
def test_a_file_source_may_be_partitioned(lake, kind, text):
    lake.write("in/dt=2026-03-02/part-0", text)
    script = f"""
        CREATE TABLE f (id INT, dt STRING, n INT) PARTITIONED BY (dt) WITH ('connector' = 'filesystem', 'path' = 'in',
          'format' = '{kind}', 'partition.default-name' = '__DEFAULT_PARTITION__', 'sink.parallelism' = '2');
        SELECT * FROM f"""
    assert lake.lines("sql", "-e", script) == [{"id": 1, "dt": "2026-03-02", "n": 2}]
