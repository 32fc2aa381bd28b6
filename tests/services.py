"""Fixtures that start an S3 server and a Kafka broker on loopback.

S3 is `minio`, from the PATH or from where scripts/setup put it, or else moto.
Kafka is librdkafka's mock broker, or your own if LAKEGATE_TEST_BROKERS names it.
"""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import botocore.config
import pyarrow as pa
import pytest
from broker import MockBroker
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from deltalake import DeltaTable, QueryBuilder

KEY, SECRET = "testkey", "testsecret"
MINIO = shutil.which("minio") or shutil.which("minio", path=f"{sys.prefix}/minio/bin")


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition was never met"
        time.sleep(0.05)
    return result


def as_flags(settings):
    return [f"-X{key}={value}" for key, value in settings.items()]


GIVEN_PORTS = set()


def free_port():
    """Never the same one twice, since the server that was given it may not have started yet."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        if port in GIVEN_PORTS:
            return free_port()
    GIVEN_PORTS.add(port)
    return port


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("s3")
    env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    minio = [MINIO, "server", folder / "data", "--address", f"127.0.0.1:{port}", "--certs-dir", folder, "--quiet"]
    moto = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]

    def is_ready():
        assert server.poll() is None, "the S3 server did not start: run `scripts/setup test`"
        with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as asking:
            asking.request("GET", "/minio/health/cluster" if MINIO else "/")
            return asking.getresponse().status == 200

    with subprocess.Popen(minio if MINIO else moto, env=os.environ | env, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(is_ready)
            yield port
        finally:
            server.kill()


class Bucket:
    def __init__(self, port, name=None):
        self.name, self.port = name or f"b-{uuid.uuid4().hex}", port
        self.settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=self.settings["AWS_ENDPOINT_URL"],
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            region_name="us-east-1",
            config=botocore.config.Config(defaults_mode="standard"),
        )
        self.client.create_bucket(Bucket=self.name)

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def paths(self):
        return [entry["Key"] for entry in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]

    def query(self, key, sql="SELECT * FROM t"):
        """Rows as delta-rs reads them."""
        options = self.settings | {"AWS_ALLOW_HTTP": "true", "AWS_EC2_METADATA_DISABLED": "true"}
        table = DeltaTable(self.url(key), storage_options=options)
        return pa.table(QueryBuilder().register("t", table).execute(sql).read_all()).to_pylist()


@pytest.fixture
def s3(lake, s3_port):
    """A new bucket. Commands reach it with its settings, and with none of the user's own."""
    bucket = Bucket(s3_port)
    lake.env = {name: value for name, value in lake.env.items() if not name.startswith("AWS_")} | bucket.settings
    lake.env |= {"AWS_CONFIG_FILE": str(lake.path("config")), "AWS_SHARED_CREDENTIALS_FILE": str(lake.path("keys"))}
    return bucket


class Relayed(BaseHTTPRequestHandler):
    def forward(self):
        """The S3 server's answer to this request: status, headers and body."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as connection:
            connection.request(self.command, self.path, self.body, dict(self.headers))
            answer = connection.getresponse()
            return answer.status, dict(answer.getheaders()), answer.read()

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        if answer := self.server.handle(self):
            status, headers, body = answer
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | headers | {"Connection": "close"}).items():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


@pytest.fixture
def relay(lake, s3):
    """Stands between commands and S3. Replace `handle` to change an answer, or to give none by returning None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relayed) as server:
        server.target, server.handle, server.requests = s3.port, Relayed.forward, []
        server.url = lake.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


class Kafka:
    """A broker with one new topic of four partitions."""

    def __init__(self, address=None):
        self.broker = None if address else MockBroker()
        self.address, self.topics = address or self.broker.address, []
        self.producer = Producer(
            {"bootstrap.servers": self.address, "log_level": 0, "linger.ms": 1, "enable.idempotence": bool(address)}
        )
        self.topic = self.create_topic()

    def create_topic(self, name=None, partitions=4, **details):
        """Only a real broker takes the details of a `NewTopic`."""
        self.topics.append(name := name or f"lakegate-test-{uuid.uuid4().hex[:8]}")
        if self.broker:
            self.broker.create_topic(name, partitions)
        else:
            admin = AdminClient({"bootstrap.servers": self.address})
            admin.create_topics([NewTopic(name, partitions, **details)])[name].result()
            eventually(lambda: admin.list_topics(timeout=30).topics.get(name))
        return name

    def send(self, *values, topic=None, partition=None, **details):
        """Send records, bytes or tombstones, to each partition in turn unless one is named."""
        for index, value in enumerate(values):
            value = json.dumps(value).encode() if isinstance(value, dict) else value
            place = index % 4 if partition is None else partition
            self.producer.produce(topic or self.topic, value, partition=place, **details)
        assert self.producer.flush(60) == 0

    def transaction(self, *values, partition=0):
        """Sends records in a transaction, and returns the producer that can commit or abort it."""
        settings = {"transactional.id": uuid.uuid4().hex, "transaction.timeout.ms": 600_000, "log_level": 0}
        producer = Producer({"bootstrap.servers": self.address, **settings})
        producer.init_transactions(60)
        producer.begin_transaction()
        for value in values:
            producer.produce(self.topic, json.dumps(value), key=uuid.uuid4().hex, partition=partition)
        assert producer.flush(60) == 0
        return producer

    def consumer(self, **settings):
        """A consumer of the group that is named after the topic."""
        return contextlib.closing(Consumer({"bootstrap.servers": self.address, "group.id": self.topic, **settings}))

    def commit_offsets(self, offsets):
        with self.consumer() as group:
            group.commit(offsets=[TopicPartition(self.topic, *it) for it in offsets.items()], asynchronous=False)

    def committed_offset(self, partition):
        with self.consumer() as group:
            return group.committed([TopicPartition(self.topic, partition)], 30)[0].offset

    def stream(self, *flags, table="t", latency="200ms"):
        """The arguments of a stream from the topic."""
        return ["stream", table, "-b", self.address, "-t", self.topic, "--max-latency", latency, *flags]

    def close(self):
        self.producer.close()
        if self.broker:
            self.broker.close()
        else:
            admin = AdminClient({"bootstrap.servers": self.address})
            for deleted in admin.delete_topics(self.topics).values():
                deleted.result()


@pytest.fixture
def kafka():
    with contextlib.closing(Kafka(os.environ.get("LAKEGATE_TEST_BROKERS"))) as started:
        yield started


@pytest.fixture
def mock_kafka():
    """Always the mock, for tests that break the broker."""
    with contextlib.closing(Kafka()) as started:
        yield started


class Background(subprocess.Popen):
    def __init__(self, lake, arguments):
        self.log_path = lake.path(f"{uuid.uuid4().hex}.log")
        with self.log_path.open("w") as log:
            command = [lake.binary, *map(str, arguments), "--json"]
            super().__init__(command, cwd=lake.folder, env=lake.env, stdout=subprocess.PIPE, stderr=log)

    def log(self):
        return self.log_path.read_text("utf-8")

    def says(self, text):
        eventually(lambda: text in self.log() or self.poll() is not None)
        assert text in self.log()

    def report(self, status=0):
        printed, _ = self.communicate(timeout=90)
        assert self.returncode == status, self.log()
        return json.loads(printed)

    def stop(self):
        self.terminate()
        return self.report()


@pytest.fixture
def background(lake):
    """Starts a command, and kills it when the test ends."""
    started = []

    def start(*arguments):
        started.append(Background(lake, arguments))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
        print(process.log()[-2000:])
