"""Apache Kafka on loopback, in KRaft mode. Each node is a broker and a controller."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import maven
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from services import Kafka, eventually, free_port

VERSION = "4.1.0"
CLUSTER_ID = "bGFrZWdhdGUtdGVzdHMtMQ"


class Cluster:
    """Nodes are numbered from 0. `listeners` gives the protocol of each one besides the plain one, by name."""

    def __init__(self, folder, nodes=1, listeners=None, settings=None, java_options=(), version=VERSION):
        self.folder, self.running = Path(folder), {}
        jars = maven.jars(f"org.apache.kafka:kafka_2.13:{version}")
        self.class_path = f"{jars}/*:{self.folder}"
        self.java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", self.class_path]
        self.java += java_options
        protocols = {"CONTROLLER": "PLAINTEXT", "PLAIN": "PLAINTEXT"} | (listeners or {})
        self.addresses = [{name: f"127.0.0.1:{free_port()}" for name in protocols} for _ in range(nodes)]
        self.address = ",".join(node["PLAIN"] for node in self.addresses)
        voters = ",".join(f"{number}@{node['CONTROLLER']}" for number, node in enumerate(self.addresses))
        for number, node in enumerate(self.addresses):
            own = {
                "node.id": number,
                "process.roles": "broker,controller",
                "controller.quorum.voters": voters,
                "controller.listener.names": "CONTROLLER",
                "inter.broker.listener.name": "PLAIN",
                "listeners": ",".join(f"{name}://{address}" for name, address in node.items()),
                "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
                "log.dirs": self.folder / f"data-{number}",
                "auto.create.topics.enable": "false",
                "default.replication.factor": nodes,
                "offsets.topic.replication.factor": nodes,
                "offsets.topic.num.partitions": 1,
                "transaction.state.log.replication.factor": nodes,
                "transaction.state.log.min.isr": 1,
                "transaction.state.log.num.partitions": 1,
                "group.initial.rebalance.delay.ms": 0,
                "log.cleaner.backoff.ms": 200,
                "log.cleaner.dedupe.buffer.size": 4 << 20,
            }
            self.config(number).write_text("".join(f"{k}={v}\n" for k, v in (own | (settings or {})).items()))

    def config(self, node):
        return self.folder / f"{node}.properties"

    def __enter__(self):
        with contextlib.ExitStack() as unless_started:
            unless_started.push(self)
            for node in range(len(self.addresses)):
                formatting = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self.config(node)]
                subprocess.run([*self.java, *formatting], check=True)
            self.start(*range(len(self.addresses)))
            unless_started.pop_all()
        return self

    def __exit__(self, *_):
        for process in self.running.values():
            process.kill()
            process.wait()

    def admin(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500})

    def start(self, *nodes):
        """Returns once every running node is a broker of the cluster."""
        for node in nodes:
            self.running[node] = subprocess.Popen([*self.java, "kafka.Kafka", self.config(node)])
        admin = self.admin()

        def is_ready():
            assert all(process.poll() is None for process in self.running.values()), "Kafka did not start"
            with contextlib.suppress(KafkaException):
                return admin.list_topics(timeout=2).brokers.keys() == self.running.keys()

        eventually(is_ready, 300)

    def stop(self, node):
        """A controlled shutdown, which hands the node's partitions over first."""
        process = self.running.pop(node)
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def apache_kafka(tmp_path_factory):
    """One plain broker, at `.address`. `services.Kafka(address)` makes a topic there and sends to it."""
    with Cluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


if __name__ == "__main__":
    # For the benchmarks: a broker with the topic `events`, until standard input ends.
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as started:
        Kafka(started.address).create_topic("events")
        print(f"address {started.address}", flush=True)
        sys.stdin.read()
