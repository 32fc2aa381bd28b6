"""A JobManager and a TaskManager of Apache Flink as processes on loopback."""

import contextlib
import subprocess

import maven
import requests
from flink import Flink, connector, java
from services import eventually, free_port

KAFKA_CONNECTORS = {"2.3.0": "5.0.0-2.2", "1.20.3": "3.4.0-1.20"}
MEMORY = {
    "taskmanager.cpu.cores": 2,
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.task.heap.size": "512m",
    "taskmanager.memory.task.off-heap.size": "0m",
    "taskmanager.memory.managed.size": "256m",
    "taskmanager.memory.network.min": "128m",
    "taskmanager.memory.network.max": "128m",
    "taskmanager.memory.jvm-metaspace.size": "256m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
}
LOG = """rootLogger.level = WARN
rootLogger.appenderRef.out.ref = out
appender.out.name = out
appender.out.type = CONSOLE
"""


class Cluster(contextlib.ExitStack):
    """lakegate's jar comes with each job, and so has a new class loader each time."""

    def __init__(self, folder, version):
        super().__init__()
        self.folder, self.version, port = folder, version, free_port()
        self.url, self.log = f"http://127.0.0.1:{port}", folder / "log"
        self.kafka = [maven.jars(f"org.apache.flink:flink-connector-kafka:{KAFKA_CONNECTORS[version]}") / "*"]
        hosts = ["rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host"]
        self.settings = dict.fromkeys([*hosts, "taskmanager.host", "taskmanager.bind-host"], "127.0.0.1") | {
            "rest.port": port,
            "jobmanager.rpc.port": free_port(),
            "taskmanager.numberOfTaskSlots": 4,
            "heartbeat.interval": "1s",
            "heartbeat.timeout": "15s",
            "metrics.fetcher.update-interval": "200ms",
            "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
        }
        (folder / "config.yaml").write_text("".join(f"{k}: {v}\n" for k, v in (self.settings | MEMORY).items()))
        (folder / "log4j.properties").write_text(LOG)

    def __enter__(self):
        with contextlib.ExitStack() as unless_started:
            unless_started.push(self)
            self.start("org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint")
            self.start_task_manager()
            eventually(self.has_slots, 180)
            unless_started.pop_all()
        return self

    def session(self, more=None):
        settings = self.settings | {
            "execution.target": "remote",
            "execution.runtime-mode": "streaming",
            "execution.checkpointing.interval": "500ms",
            "restart-strategy.type": "none",
            "parallelism.default": 2,
            "pipeline.jars": connector(self.version).as_uri(),
        }
        return Flink(self.folder, self.version, settings | (more or {}), [*self.kafka, connector(self.version)])

    def start(self, main):
        program, *options = java(self.version, self.kafka)
        logging = f"-Dlog4j.configurationFile={self.folder}/log4j.properties"
        with self.log.open("a") as log:
            command = [program, logging, *options, main, "--configDir", self.folder]
            process = self.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        self.callback(process.kill)
        return process

    def start_task_manager(self):
        self.task_manager = self.start("org.apache.flink.runtime.taskexecutor.TaskManagerRunner")

    def has_slots(self):
        with contextlib.suppress(requests.ConnectionError):
            return self.call("/overview").get("slots-total")

    def call(self, path, method="GET", **options):
        return requests.request(method, self.url + path, timeout=60, **options).json()

    def state(self, job):
        return self.call(f"/jobs/{job}")["state"]

    def cancel(self, job):
        self.call(f"/jobs/{job}", "PATCH")
        eventually(lambda: self.state(job) == "CANCELED")

    def savepoint(self, job, stop):
        folder = (self.folder / "savepoints").as_uri()
        route, body = ("stop", {"targetDirectory": folder}) if stop else ("savepoints", {"target-directory": folder})
        request = self.call(f"/jobs/{job}/{route}", "POST", json=body)["request-id"]
        return eventually(lambda: self.call(f"/jobs/{job}/savepoints/{request}").get("operation"))["location"]

    def failure(self, job):
        eventually(lambda: self.state(job) == "FAILED")
        return self.call(f"/jobs/{job}/exceptions")["exceptionHistory"]["entries"][0]["stacktrace"]

    def metric(self, job, name):
        """One of the committer's."""
        (vertex,) = [it["id"] for it in self.call(f"/jobs/{job}")["vertices"] if "committer" in it["name"]]
        route = f"/jobs/{job}/vertices/{vertex}/metrics"
        names = [it["id"] for it in self.call(route) if it["id"].endswith(f".{name}")]
        return sum(int(it["value"]) for it in self.call(route, params={"get": ",".join(names)})) if names else None
