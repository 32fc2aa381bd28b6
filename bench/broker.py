"""librdkafka's mock broker, with the controls that confluent-kafka does not expose. The tests use it too.

It speaks Kafka's protocol on a loopback port, and keeps about 5 MiB a partition.
"""

import ctypes
from pathlib import Path

import confluent_kafka

POINTER = ctypes.c_void_p


def librdkafka() -> ctypes.CDLL:
    # Looking a symbol up in the extension finds the library that it is linked to.
    (extension,) = Path(confluent_kafka.__file__).parent.glob("cimpl*.so")
    library = ctypes.CDLL(str(extension))
    for name in ["rd_kafka_conf_new", "rd_kafka_new", "rd_kafka_mock_cluster_new"]:
        getattr(library, name).restype = POINTER
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return library


class MockBroker:
    def __init__(self) -> None:
        self.library = library = librdkafka()
        settings = POINTER(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"3", None, ctypes.c_size_t(0))
        self.client = POINTER(library.rd_kafka_new(0, settings, None, ctypes.c_size_t(0)))
        self.cluster = POINTER(library.rd_kafka_mock_cluster_new(self.client, 1))
        self.address: str = library.rd_kafka_mock_cluster_bootstraps(self.cluster).decode()

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self.library, f"rd_kafka_mock_{name}")(self.cluster, *arguments):
            raise RuntimeError(f"{name} failed with {code}")

    def create_topic(self, topic: str, partitions: int) -> None:
        self.call("topic_create", topic.encode(), partitions, 1)

    def fail_topic(self, topic: str, error: int) -> None:
        """Answer questions about the topic with this error code."""
        self.library.rd_kafka_mock_topic_set_error(self.cluster, topic.encode(), error)

    def down(self) -> None:
        self.call("broker_set_down", 1)

    def up(self) -> None:
        self.call("broker_set_up", 1)

    def close(self) -> None:
        self.library.rd_kafka_mock_cluster_destroy(self.cluster)
        self.library.rd_kafka_destroy(self.client)
