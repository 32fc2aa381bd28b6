"""A stand-in for Kafka, for trying `lakegate stream` without Docker. It needs `pip install confluent-kafka`.

    python demo_broker.py TOPIC FILE...

Prints the broker's address once each line of the files is a message in the topic, and serves until it is stopped.
"""

import signal
import sys
from pathlib import Path

from confluent_kafka import Producer

topic, *files = sys.argv[1:]
producer = Producer({"test.mock.num.brokers": 1, "log_level": 3})
for file in files:
    for line in Path(file).read_bytes().splitlines():
        producer.produce(topic, line, partition=0)
producer.flush()
(broker,) = producer.list_topics(topic).brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
signal.pause()
