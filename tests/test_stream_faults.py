"""Streams that are killed, paused, rebalanced and cut off."""

import contextlib
import ctypes
import json
import random
import signal
import time

import pytest
from confluent_kafka import KafkaError, Producer
from services import Kafka, as_flags, eventually
from token_endpoint import CLIENT_SECRET, oidc_settings, token_endpoint

ACCEPT_GAP = {"action": "set", "option": "accept_gap", "value": True}
COUNT = "SELECT count(*) AS n, count(DISTINCT id) AS ids FROM t"


def records(start, end, **more):
    return [{"id": number, **more} for number in range(start, end)]


def rows(lake, table="t"):
    return lake.json("status", table)["rows"]


def drifting(generator, number):
    """A record, a tombstone or junk. New fields keep appearing, nested ones too."""
    age = number // 400
    record = {"id": number, f"f{generator.randint(0, age)}": number, "geo": {f"g{generator.randint(0, age)}": "x"}}
    return generator.choices([record, {**record, "geo": "none"}, b'{"id":', None], [90, 4, 3, 3])[0]


def in_group(kafka, strategy):
    # A real broker takes no session shorter than six seconds.
    settings = [f"session.timeout.ms={3000 if kafka.broker else 6000}", "heartbeat.interval.ms=200"]
    return ["-g", kafka.topic, *(f"-X{it}" for it in [*settings, f"partition.assignment.strategy={strategy}"])]


# With no group, both consumers read every partition and race for every commit. In a group, a kill costs a rebalance.
@pytest.mark.parametrize(("strategy", "kills"), [(None, 60), ("range", 3)])
def test_every_offset_lands_once_through_kills(lake, kafka, background, strategy, kills):
    generator, expected, sent = random.Random(20260105), set(), [0] * 4
    arguments = kafka.stream(
        "--layer", "ods", "--kafka-columns", "--set", "delta.checkpointInterval=10", latency="10ms"
    )
    arguments += ["-X", "fetch.wait.max.ms=5", *(in_group(kafka, strategy) if strategy else [])]
    consumers = [background(*arguments) for _ in range(2)]

    def send_some():
        partition = generator.randrange(4)
        values = [drifting(generator, sum(sent) + index) for index in range(25)]
        kafka.send(*values, partition=partition)
        expected.update((partition, sent[partition] + index) for index, value in enumerate(values) if value)
        sent[partition] += len(values)

    def commits():
        return len(list(lake.path("t/_delta_log").glob("*.json")))

    for _ in range(kills):
        before = commits()
        send_some()
        eventually(lambda before=before: commits() > before)
        for _ in range(3):
            send_some()
            time.sleep(generator.uniform(0, 0.04))
        victim = generator.randrange(2)
        assert consumers[victim].poll() is None
        consumers[victim].kill()
        consumers[victim] = background(*arguments)
    lake.run(*arguments, "--until-end")

    written = [(row["_partition"], row["_offset"]) for row in lake.query("t", "SELECT _partition, _offset FROM t")]
    quarantined = [(record["partition"], record["offset"]) for record in lake.lines("quarantine", "list", "t")]
    assert quarantined and sorted(written + quarantined) == sorted(expected)
    lake.run("verify", "t")


@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_a_group_shares_the_work_and_a_member_that_wakes_repeats_nothing(lake, kafka, background, strategy):
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "ods")
    sleeper = background(*kafka.stream(*in_group(kafka, strategy), "--log-every", "100ms", latency="1500ms"))
    other = background(*kafka.stream(*in_group(kafka, strategy)))
    for member in (sleeper, other):
        member.says("2 of 4 partitions")
    kafka.send(*({"id": number, f"p{number % 4}": 1} for number in range(400)))
    eventually(lambda: rows(lake) == 400)
    assert lake.query("t", "SELECT sum(p0) + sum(p1) + sum(p2) + sum(p3) AS n FROM t") == [{"n": 400}]

    kafka.send(*records(400, 500))
    sleeper.says("lag 50;")
    sleeper.send_signal(signal.SIGSTOP)
    eventually(lambda: rows(lake) == 500)
    sleeper.send_signal(signal.SIGCONT)
    kafka.send(*records(500, 600))
    eventually(lambda: rows(lake) >= 600)
    written = [member.stop()["written"] for member in (sleeper, other)]
    assert lake.query("t", COUNT) == [{"n": 600, "ids": 600}] and sum(written) == 600 and min(written) >= 200


def overflow(kafka):
    """The mock drops a partition's oldest records once it holds 5 MiB."""
    for number in range(8):
        kafka.send({"id": 100 + number, "pad": "x" * 900_000}, partition=0)


@pytest.mark.parametrize("running", [False, True], ids=["at the start", "while running"])
def test_expired_offsets_stop_the_stream_until_someone_accepts_the_gap(lake, mock_kafka, background, running):
    kafka = mock_kafka
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "ods")
    kafka.send(*records(0, 2))
    stream = background(*kafka.stream())
    eventually(lambda: rows(lake) == 2)
    stream.send_signal(signal.SIGSTOP if running else signal.SIGKILL)
    time.sleep(0.5)  # The fetch that is on its way comes back empty.
    overflow(kafka)
    stream.send_signal(signal.SIGCONT)
    refusal = (stream if running else background(*kafka.stream())).report(status=1)
    assert refusal["code"] == "stream_gap" and f"1 to 3 of {kafka.topic}/0" in refusal["fields"]["gaps"]
    assert refusal["remedies"] == [ACCEPT_GAP]

    assert lake.json(*kafka.stream("--until-end", "--accept-gap", "--by", "ops"))["written"] == 5
    assert "have expired" in lake.run("history", "t", "--decisions").stdout
    assert lake.json(*kafka.stream("--until-end"))["read"] == 0


@pytest.mark.parametrize(("count", "cause"), [(4, "now ends at offset 1"), (12, "in another cluster")])
def test_another_topic_by_the_same_name_is_a_gap(lake, mock_kafka, count, cause):
    mock_kafka.send(*records(0, 8))
    lake.run(*mock_kafka.stream("--until-end"))
    with contextlib.closing(Kafka()) as other:
        other.topic = other.create_topic(mock_kafka.topic)
        other.send(*records(8, 8 + count))
        assert cause in lake.json(*other.stream("--until-end"), status=1)["error"]
        lake.run(*other.stream("--until-end", "--accept-gap"))
        assert lake.json(*other.stream("--until-end"))["read"] == 0
    assert lake.query("t", COUNT) == [{"n": 8 + count, "ids": 8 + count}]


def make_anew(kafka, count):
    """The same name in the same cluster, with `count` other records."""
    kafka.broker.call("topic_delete", kafka.topic.encode())
    kafka.create_topic(kafka.topic)
    kafka.producer.close()
    kafka.producer = Producer({"bootstrap.servers": kafka.address, "log_level": 0})
    kafka.send(*records(100, 100 + count))


@pytest.mark.parametrize("running", [False, True], ids=["at the start", "while running"])
@pytest.mark.parametrize("count", [40, 10], ids=["all grown past", "one still shorter"])
def test_a_topic_that_was_made_anew_and_has_grown_past_the_position_is_a_gap(
    lake, mock_kafka, background, running, count
):
    kafka = mock_kafka
    lake.run("create", "t", "--schema", "id BIGINT")
    kafka.send(*records(0, 11))
    stream = background(*kafka.stream())
    eventually(lambda: rows(lake) == 11)
    stream.send_signal(signal.SIGSTOP if running else signal.SIGKILL)
    time.sleep(0.5)
    make_anew(kafka, count)
    if count == 10:
        kafka.send({"id": 99}, partition=0)
    stream.send_signal(signal.SIGCONT)
    refusal = (stream if running else background(*kafka.stream())).report(status=1)
    assert f"{kafka.topic}/0 was read to offset 3, and now has other records" in refusal["error"]
    assert refusal["code"] == "stream_gap" and ACCEPT_GAP in refusal["remedies"] and rows(lake) == 11

    total = 11 + count + (count == 10)
    lake.run(*kafka.stream("--until-end", "--accept-gap"))
    assert lake.json(*kafka.stream("--until-end"))["read"] == 0
    assert lake.query("t", COUNT) == [{"n": total, "ids": total}]


def test_marked_records_that_retention_removes_are_no_gap(lake, mock_kafka, background):
    def remove_before(offset):
        for partition in range(4):
            kafka.broker.call("partition_delete_records", kafka.topic.encode(), partition, ctypes.c_int64(offset))

    kafka = mock_kafka
    kafka.send(*records(0, 8))
    lake.run(*kafka.stream("--until-end"))
    remove_before(2)
    kafka.send(*records(8, 12))
    stream = background(*kafka.stream())
    eventually(lambda: rows(lake) == 12)
    remove_before(3)
    kafka.send(*records(12, 16))
    eventually(lambda: rows(lake) == 16)
    assert stream.stop()["written"] == 8


def rewrite_marks(lake, mark):
    for path in lake.path("t/_lakegate/heads").glob("0*.json"):
        head = json.loads(path.read_text())
        for topic in head["ledger"]["intake"]["streams"]["default"]["topics"].values():
            for position in topic["partitions"].values():
                position["mark"] = position.get("mark") and mark
        path.write_text(json.dumps(head))


def test_a_marked_offset_that_now_has_no_record_is_no_gap(lake, mock_kafka):
    """The mock does not compact, but a transaction's marker is an offset with no record too."""
    kafka = mock_kafka
    for number in range(2):
        kafka.transaction({"id": number}).commit_transaction(60)
    assert lake.json(*kafka.stream("--until-end", "--kafka-columns"))["written"] == 2
    assert sorted(row["_offset"] for row in lake.lines("read", "t")) == [0, 2]
    rewrite_marks(lake, {"offset": 1, "hash": 0})
    kafka.send({"id": 2}, partition=0)
    assert lake.json(*kafka.stream("--until-end", "--kafka-columns"))["written"] == 1


def test_positions_with_no_marks_go_on_and_gain_them(lake, mock_kafka):
    """As in a table that release 0.1.0 wrote. One partition's mark then answers for the others."""
    kafka = mock_kafka
    kafka.send(*records(0, 8))
    lake.run(*kafka.stream("--until-end"))
    rewrite_marks(lake, None)
    kafka.send({"id": 8}, partition=1)
    assert lake.json(*kafka.stream("--until-end"))["written"] == 1
    make_anew(kafka, 40)
    lake.run(*kafka.stream("--until-end"), status=1)
    assert lake.json(*kafka.stream("--until-end", "--accept-gap"))["written"] == 40


def test_what_was_read_is_committed_though_the_broker_has_gone(lake, mock_kafka, background):
    kafka = mock_kafka
    kafka.send(*records(0, 4))
    lake.run(*kafka.stream("--until-end"))
    stream = background(*kafka.stream("--log-every", "100ms", latency="1h"))
    stream.says("lag 0;")
    kafka.send(*records(4, 8))
    stream.says("lag 4;")
    kafka.broker.down()
    assert stream.stop()["written"] == 4


def test_the_stream_waits_for_the_broker(lake, mock_kafka, background):
    kafka = mock_kafka
    lake.run("create", "t", "--schema", "id BIGINT")
    kafka.send(*records(0, 4))
    kafka.broker.down()
    stream = background(*kafka.stream("-X", "reconnect.backoff.max.ms=200"))
    stream.says("waiting: cannot read from Kafka")
    kafka.broker.up()
    eventually(lambda: rows(lake) == 4)
    kafka.broker.down()
    time.sleep(1)
    kafka.broker.up()
    kafka.send(*records(4, 8))
    eventually(lambda: rows(lake) == 8)
    kafka.broker.down()
    assert stream.stop()["written"] == 8


@pytest.mark.parametrize(
    ("code", "cause"),
    [(KafkaError.UNKNOWN_TOPIC_OR_PART, "has no topic"), (KafkaError.TOPIC_AUTHORIZATION_FAILED, "needs the rights")],
)
def test_waiting_does_not_hide_a_refusal(lake, mock_kafka, code, cause):
    mock_kafka.broker.fail_topic(mock_kafka.topic, code)
    assert cause in lake.run(*mock_kafka.stream(), status=2).stderr


def test_a_topic_that_is_unknown_for_a_moment_ends_nothing(lake, mock_kafka, background):
    kafka = mock_kafka
    lake.run("create", "t", "--schema", "id BIGINT")
    kafka.send(*records(0, 4))
    lake.run(*kafka.stream("--until-end"))
    kafka.broker.fail_topic(kafka.topic, KafkaError.UNKNOWN_TOPIC_OR_PART)
    stream = background(*kafka.stream("--log-every", "100ms"))
    stream.says("has no topic")
    kafka.broker.fail_topic(kafka.topic, 0)
    stream.says("lag 0")
    kafka.broker.fail_topic(kafka.topic, KafkaError.UNKNOWN_TOPIC_OR_PART)
    seen = len(stream.log())
    eventually(lambda: "lag unknown" in stream.log()[seen:] or stream.poll() is not None)
    kafka.broker.fail_topic(kafka.topic, 0)
    kafka.send(*records(4, 8))
    eventually(lambda: rows(lake) == 8 or stream.poll() is not None)
    assert stream.stop()["written"] == 4


@pytest.mark.parametrize("flags", [[], ["--until-end"]])
def test_a_partition_with_no_leader_holds_up_no_other(lake, mock_kafka, background, flags):
    kafka = mock_kafka
    kafka.send(*records(0, 4))
    lake.run(*kafka.stream("--until-end"))
    kafka.send(*records(4, 8))
    kafka.broker.call("partition_set_leader", kafka.topic.encode(), 3, -1)
    stream = background(*kafka.stream(*flags))
    stream.says(f"{kafka.topic}/3: the service is unavailable: no leader")
    eventually(lambda: rows(lake) == 7)
    kafka.broker.call("partition_set_leader", kafka.topic.encode(), 3, 1)
    eventually(lambda: rows(lake) == 8)
    assert (stream.report() if flags else stream.stop())["written"] == 4


def test_a_start_at_the_end_waits_for_every_leader(lake, mock_kafka, background):
    kafka = mock_kafka
    lake.run("create", "t", "--schema", "id BIGINT")
    kafka.send(*records(0, 4))
    kafka.broker.call("partition_set_leader", kafka.topic.encode(), 3, -1)
    stream = background(*kafka.stream("--start", "latest", "--until-end"))
    stream.says("no leader")
    kafka.broker.call("partition_set_leader", kafka.topic.encode(), 3, 1)
    stream.report()
    kafka.send(*records(4, 8))
    assert lake.json(*kafka.stream("--until-end"))["written"] == 4


def test_a_token_endpoint_is_waited_for_and_its_refusal_shows_no_secret(lake, mock_kafka, background):
    with token_endpoint(lambda _: {"access_token": "hush-token", "expires_in": 60}) as endpoint:
        refused = lake.run(*mock_kafka.stream(*as_flags(oidc_settings(endpoint.url, "hush-wrong"))), status=2).stderr
        assert "401 Unauthorized, invalid_client" in refused
        assert endpoint.forms[0] == {"grant_type": "client_credentials", "scope": "kafka read"}

        endpoint.is_down = True
        stream = background(*mock_kafka.stream(*as_flags(oidc_settings(endpoint.url, CLIENT_SECRET))))
        stream.says("503 Service Unavailable")
        endpoint.is_down = False
        # The mock has no SASL, so this is as far as a token gets.
        stream.says("SASL Handshake not supported")
    assert "hush" not in refused + stream.log()


def test_a_failure_to_sign_in_ends_the_stream_and_shows_no_password(lake, mock_kafka):
    settings = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "sasl.username=u", "sasl.password=hunter2"]
    message = lake.run(*mock_kafka.stream(*(f"-X{setting}" for setting in settings)), status=2).stderr
    assert "SASL Handshake not supported" in message and "hunter2" not in message


def test_the_stream_waits_for_s3_and_settles_a_commit_in_doubt(lake, kafka, s3, relay, background):
    def fail_from_the_commit_on(request):
        if request.command != "PUT" or "_delta_log/0" not in request.path:
            return request.forward()
        request.forward()
        relay.handle = lambda _: (503, {}, b"")
        return None

    table, working = s3.url("t"), relay.handle
    lake.run("create", table, "--schema", "id BIGINT")
    relay.handle = fail_from_the_commit_on
    kafka.send(*records(0, 4))
    stream = background(*kafka.stream(table=table))
    stream.says("waiting: cannot")
    kafka.send(*records(4, 8))
    relay.handle = working
    eventually(lambda: rows(lake, table) >= 8)
    stream.stop()
    assert s3.query("t", COUNT) == [{"n": 8, "ids": 8}]
    lake.run("verify", table)
