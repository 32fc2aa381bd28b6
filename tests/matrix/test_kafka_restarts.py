"""Streams from three brokers of Apache Kafka that stop and start."""

import contextlib

import pytest
from kafka_cluster import Cluster
from services import Kafka, eventually
from test_stream_faults import COUNT, records, rows

NODES = 3


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("kafka"), NODES) as started:
        yield started


@pytest.fixture
def kafka(cluster):
    with contextlib.closing(Kafka(cluster.address)) as started:
        yield started


def test_a_rolling_restart_loses_and_repeats_nothing(lake, cluster, kafka, background):
    def send_and_await_commit():
        total = rows(lake) + 200
        kafka.send(*records(total - 200, total))
        eventually(lambda: rows(lake) >= total or any(member.poll() is not None for member in members))

    def is_in_sync():
        topics = cluster.admin().list_topics(timeout=30).topics.values()
        return all(len(partition.isrs) == NODES for topic in topics for partition in topic.partitions.values())

    lake.run("create", "t", "--schema", "id BIGINT")
    members = [background(*kafka.stream("-g", kafka.topic)) for _ in range(2)]
    send_and_await_commit()
    for node in range(NODES):
        cluster.stop(node)
        send_and_await_commit()
        cluster.start(node)
        send_and_await_commit()
        eventually(is_in_sync)
    assert sum(member.stop()["written"] for member in members) == 1400
    assert lake.query("t", COUNT) == [{"n": 1400, "ids": 1400}]


def test_a_broker_that_is_down_delays_only_its_own_partitions(lake, cluster, kafka, background):
    kafka.topic = kafka.create_topic(replica_assignment=[[0], [1], [2], [0]])
    kafka.send(*records(0, 4))
    lake.run(*kafka.stream("--until-end"))
    kafka.send(*records(4, 8))
    cluster.stop(2)
    assert f"{kafka.topic}/2" in lake.run(*kafka.stream("--until-end"), status=2).stderr
    assert rows(lake) == 7
    stream = background(*kafka.stream())
    stream.says("3 of 4 partitions")
    cluster.start(2)
    eventually(lambda: rows(lake) == 8)
    assert stream.stop()["written"] == 1
