"""Streams from one broker of Apache Kafka: the mock's tests again, and what the mock cannot show."""

import contextlib
import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import KafkaError, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from confluent_kafka.cimpl import NewPartitions
from services import Kafka, eventually
from test_stream import *  # noqa: F403
from test_stream import ids, records
from test_stream_faults import (  # noqa: F401
    test_a_group_shares_the_work_and_a_member_that_wakes_repeats_nothing,
    test_every_offset_lands_once_through_kills,
)
from test_stream_flink import *  # noqa: F403


@pytest.fixture
def kafka(apache_kafka):
    with contextlib.closing(Kafka(apache_kafka.address)) as started:
        yield started


def test_only_committed_transactions_are_written(lake, kafka):
    kafka.transaction(*records(0)).commit_transaction(60)
    kafka.transaction(*records(90, 91)).abort_transaction(60)
    kafka.transaction(*records(92), partition=1).abort_transaction(60)
    still_open = kafka.transaction(*records(1))
    kafka.send({"id": 2}, partition=0)
    lake.run(*kafka.stream("--until-end"))
    assert ids(lake) == [0]
    still_open.commit_transaction(60)
    eventually(lambda: lake.json(*kafka.stream("--until-end"))["written"])
    assert ids(lake) == [0, 1, 2]


def test_retention_after_a_transaction_is_no_gap(lake, kafka, apache_kafka):
    kafka.transaction(*records(0, 1)).commit_transaction(60)
    with kafka.consumer() as monitor:
        eventually(lambda: monitor.get_watermark_offsets(TopicPartition(kafka.topic, 0), 30) == (0, 3))
    for number in range(10, 20):
        kafka.send({"id": number}, partition=1)
    # With one batch in each fetch, the first partition ends while the second is still being read.
    lake.run(*kafka.stream("--until-end", "-X", "max.partition.fetch.bytes=1"))
    admin = apache_kafka.admin()
    for deleted in admin.delete_records([TopicPartition(kafka.topic, 0, 3)]).values():
        deleted.result()
    kafka.send({"id": 2}, partition=0)
    assert lake.json(*kafka.stream("--until-end"))["written"] == 1


@pytest.mark.parametrize("ending", ["commit_transaction", "abort_transaction"])
@pytest.mark.parametrize("start", ["group", "0=4", "time"])
def test_a_start_inside_an_open_transaction_is_no_gap(lake, kafka, start, ending):
    """Flink reads uncommitted records unless it is told not to, so its group's offsets can lie there."""
    lake.run("create", "t", "--schema", "id BIGINT")
    kafka.send(*records(0, 1), partition=0)
    still_open = kafka.transaction(*records(2, 3))
    kafka.commit_offsets({0: 4})
    time.sleep(0.01)
    start = datetime.now(UTC).isoformat() if start == "time" else start
    arguments = kafka.stream("--until-end", "--start", start, "-g", kafka.topic)
    assert [lake.json(*arguments)["read"] for _ in range(2)] == [0, 0]
    still_open.produce(kafka.topic, '{"id": 4}', partition=0)
    assert still_open.flush(60) == 0
    getattr(still_open, ending)(60)
    kafka.send({"id": 5}, partition=0)
    eventually(lambda: lake.json(*arguments)["written"])
    assert ids(lake) == ([4, 5] if ending == "commit_transaction" else [5])


def test_a_start_by_time(lake, kafka):
    now = int(time.time())
    for number, seconds_ago in enumerate([30, 20, 10]):
        kafka.send({"id": number}, partition=0, timestamp=(now - seconds_ago) * 1000)
    kafka.send({"id": 9}, partition=1, timestamp=(now - 21) * 1000)
    lake.run(*kafka.stream("--until-end", "--start", datetime.fromtimestamp(now - 20, UTC).isoformat()))
    kafka.send({"id": 3}, partition=1)
    lake.run(*kafka.stream("--until-end"))
    assert ids(lake) == [1, 2, 3]


def readable_offsets(kafka):
    with kafka.consumer(**{"enable.partition.eof": True}) as consumer:
        consumer.assign([TopicPartition(kafka.topic, 0, 0)])
        offsets = []
        while not (message := consumer.poll(60)).error():
            offsets.append(message.offset())
        assert message.error().code() == KafkaError._PARTITION_EOF
        return offsets


def test_a_compacted_topic_whose_last_offsets_are_empty_ends(lake, kafka, apache_kafka, background):
    plain, kafka.topic = kafka.topic, kafka.create_topic(partitions=1, config={"segment.ms": 200})
    kafka.send(*records(10, 11), topic=plain, partition=0)
    kafka.send(*records(0, 1), partition=0, key="kept")
    # Compaction removes records that have no key in one pass, and a tombstone only in two.
    kafka.send(*records(8, 9), partition=0)
    time.sleep(0.5)
    # It begins another segment, so that the first can be compacted, and is not readable itself.
    still_open = kafka.transaction({"id": 3})
    compact = ConfigEntry("cleanup.policy", "compact", incremental_operation=AlterConfigOpType.SET)
    admin, topic = apache_kafka.admin(), ConfigResource("topic", kafka.topic, incremental_configs=[compact])
    admin.incremental_alter_configs([topic])[topic].result()
    eventually(lambda: readable_offsets(kafka) == [1])
    background(*kafka.stream("--until-end", "-t", plain, "-g", kafka.topic)).report()
    assert (ids(lake), kafka.committed_offset(0)) == ([1, 10, 11], 4)

    stream = background(*kafka.stream("--log-every", "100ms", table="endless"))
    stream.says("lag 0; so far 1 written")
    still_open.commit_transaction(60)
    stream.says("so far 2 written")


@pytest.mark.parametrize("protocol", [None, "classic", "consumer"])
def test_new_partitions_are_read_from_their_start(lake, kafka, apache_kafka, background, protocol):
    lake.run("create", "t", "--schema", "id BIGINT")
    group = ["-g", kafka.topic, "-X", f"group.protocol={protocol}"] if protocol else []
    stream = background(*kafka.stream("--start", "latest", *group))
    stream.says("4 of 4 partitions")
    admin = apache_kafka.admin()
    admin.create_partitions([NewPartitions(kafka.topic, 5)])[kafka.topic].result()
    eventually(lambda: len(kafka.producer.list_topics(kafka.topic, 30).topics[kafka.topic].partitions) == 5)
    kafka.send(*records(0, 1), partition=4)
    stream.says("5 of 5 partitions")
    kafka.send({"id": 2})
    eventually(lambda: ids(lake) == [0, 1, 2])
    assert stream.stop()["written"] == 3
