"""PostgreSQL and MySQL on loopback, set up for Debezium, and Kafka Connect to run it."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import maven
from services import eventually, free_port

IS_ROOT = os.geteuid() == 0
PROGRAMS = (Path("/var/cache/lakegate") if IS_ROOT else maven.CACHE) / "databases"
DEBEZIUM = "io.debezium:debezium-connector-{}:3.7.1.Final"
CONNECT = ["org.apache.kafka:connect-runtime:4.3.1", DEBEZIUM.format("postgres"), DEBEZIUM.format("mysql")]


class Database(contextlib.ExitStack):
    def __enter__(self):
        self.folder, self.port = Path(self.enter_context(tempfile.TemporaryDirectory())), free_port()
        server = self.enter_context(self.start())
        self.callback(server.terminate)

        def is_ready():
            assert server.poll() is None, "the database did not start"
            with contextlib.suppress(subprocess.CalledProcessError):
                return self.sql("SELECT 1")

        eventually(is_ready)
        return self

    def sql(self, text):
        return subprocess.run(self.client(), input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout

    def objects(self, query):
        return [json.loads(line) for line in self.sql(query).splitlines()]


class Postgres(Database):
    def start(self):
        user = "nobody" if IS_ROOT else None
        if user:
            shutil.chown(self.folder, user)
        data, there = ["-D", self.folder / "data"], {"user": user, "cwd": self.folder}
        subprocess.run([PROGRAMS / "bin/initdb", *data, "-U", "shop", "-E", "UTF8", "--no-locale"], check=True, **there)
        settings = ["-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder, "-c", "wal_level=logical"]
        return subprocess.Popen([PROGRAMS / "bin/postgres", *data, *settings], **there)

    def client(self):
        return [
            PROGRAMS / "bin/psql",
            f"postgresql://shop@127.0.0.1:{self.port}/postgres",
            "-XAtq",
            "-vON_ERROR_STOP=1",
        ]

    def connector(self):
        return {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.user": "shop",
            "database.dbname": "postgres",
        }


class MySql(Database):
    def start(self):
        server = [PROGRAMS / "bin/mysqld", "--no-defaults", f"--datadir={self.folder}/data"]
        server += ["--user=root"] if IS_ROOT else []
        subprocess.run([*server, "--initialize-insecure"], check=True)
        (self.folder / "start.sql").write_text("CREATE DATABASE shop;\n")
        server += [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/socket", "--mysqlx=OFF"]
        return subprocess.Popen([*server, f"--init-file={self.folder}/start.sql", "--default-time-zone=+00:00"])

    def client(self):
        where = ["-h127.0.0.1", f"-P{self.port}", "-uroot", "shop"]
        return [PROGRAMS / "bin/mysql", "--no-defaults", "-NBr", "--default-character-set=utf8mb4", *where]

    def connector(self):
        return {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.user": "root",
            "database.server.id": 42,
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": self.folder / "history",
        }


class Debezium(contextlib.AbstractContextManager):
    """Sends a database's changes to one topic. It stores its offsets seldom, so a crash repeats events."""

    def __init__(self, database, kafka):
        converter = "org.apache.kafka.connect.json.JsonConverter"
        self.offsets = database.folder / "offsets"
        worker = {
            "bootstrap.servers": kafka.address,
            "key.converter": converter,
            "value.converter": converter,
            "offset.storage.file.filename": self.offsets,
            "offset.flush.interval.ms": 5000,
            "listeners": f"http://127.0.0.1:{free_port()}",
            "plugin.discovery": "service_load",
        }
        connector = database.connector() | {
            "name": "shop",
            "database.hostname": "127.0.0.1",
            "database.port": database.port,
            "topic.prefix": "shop",
            "include.schema.changes": "false",
            "transforms": "route",
            "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.route.regex": ".*",
            "transforms.route.replacement": kafka.topic,
        }
        files = [database.folder / "worker.properties", database.folder / "connector.properties"]
        for file, settings in zip(files, [worker, connector], strict=True):
            file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{maven.jars(*CONNECT)}/*"]
        self.command = [*java, "org.apache.kafka.connect.cli.ConnectStandalone", *files]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __exit__(self, *_):
        self.kill()
