"""lakegate's connector in a real cluster of each Flink line."""

import contextlib
import re
import subprocess
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from flink import FlinkError, connector, java
from flink_cluster import KAFKA_CONNECTORS, Cluster
from services import Kafka, eventually

PAGE = Path(__file__).parents[2] / "docs" / "flink.md"
RESTARTS = {"restart-strategy.type": "fixed-delay", "restart-strategy.fixed-delay.attempts": 100}


@pytest.fixture(scope="module", params=KAFKA_CONNECTORS)
def cluster(request, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("flink"), request.param) as started:
        yield started


@pytest.fixture
def flink(cluster):
    with cluster.session() as session:
        yield session
    for job in cluster.call("/jobs")["jobs"]:
        if job["status"] in ("RUNNING", "RESTARTING"):
            cluster.cancel(job["id"])
    print(cluster.log.read_text()[-6000:])


@pytest.fixture
def kafka(apache_kafka):
    with contextlib.closing(Kafka(apache_kafka.address)) as started:
        yield started


def declare(flink, columns, options, more=""):
    name, listed = f"t{uuid.uuid4().hex}", ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    flink.sql(f"CREATE TABLE {name} ({columns}) {more} WITH ({listed})")
    return name


def sink(flink, path, columns, options=None, more=""):
    return declare(flink, columns, {"connector": "lakegate", "table-path": path} | (options or {}), more)


def topic(flink, kafka, columns="record BYTES", format="raw"):
    source = {"connector": "kafka", "topic": kafka.topic, "properties.bootstrap.servers": kafka.address}
    return declare(flink, columns, source | {"scan.startup.mode": "earliest-offset", "format": format})


def ids(lake, table="t"):
    return sorted(row["id"] for row in lake.query(table)) if lake.path(f"{table}/_delta_log").exists() else []


def records(*numbers, **more):
    return [{"id": number, **more} for number in numbers]


def test_kafka_to_s3_through_drift_an_approval_and_a_killed_task_manager(lake, s3, kafka, cluster, flink):
    def status():
        found = lake.json("status", table)
        return found["rows"], found["quarantined"]

    table, storage = s3.url("t"), {f"storage.{key}": value for key, value in s3.settings.items()}
    lake.run("create", table, "--schema", "id BIGINT, device STRUCT<os: STRING>", "--layer", "dwd")
    target = sink(flink, table, "record BYTES", {"format": "json"} | storage)
    job = flink.submit(f"INSERT INTO {target} SELECT record FROM {topic(flink, kafka)}", RESTARTS)
    kafka.send(*records(*range(100), device={"os": "ios"}), *records(*range(100, 200), device={"width": 390}))
    eventually(lambda: status() == (100, 100))
    eventually(lambda: [cluster.metric(job, f"records{it}") for it in ("Written", "Quarantined")] == [100, 100])
    lake.run("vacuum", table, "--retain", "0 hours", "--force")
    lake.run("approve", table, 1)
    for first in range(200, 2000, 100):
        kafka.send(*records(*range(first, first + 100), device={"width": 390}))
        if first == 1000:
            eventually(lambda: status()[0] > 300)
            kafka.send(*records(*range(2000, 3000), device={"width": 390}))
            cluster.task_manager.kill()
    cluster.start_task_manager()
    eventually(lambda: status()[0] >= 3000, 180)
    cluster.savepoint(job, stop=True)
    found = s3.query("t", "SELECT id, device['width'] AS width FROM t ORDER BY id")
    assert found == records(*range(100), width=None) + records(*range(100, 3000), width=390)
    assert (lake.json("verify", table)["quarantined"], lake.json("status", table)["outside_changes"]) == (0, [])


def test_a_savepoint_rescales_and_an_old_one_is_refused(lake, kafka, cluster, flink):
    def job(options=None):
        target = sink(flink, lake.path("t"), "id BIGINT", options)
        return f"INSERT INTO {target} SELECT id FROM {source}"

    source = topic(flink, kafka, "id BIGINT", "json")
    first = flink.submit(job())
    kafka.send(*records(0, 1, 2))
    eventually(lambda: len(ids(lake)) == 3)
    savepoint = {"execution.state-recovery.path": cluster.savepoint(first, stop=True), "parallelism.default": 3}
    kafka.send(*records(3, 4))
    second = flink.submit(job(), savepoint)
    eventually(lambda: len(ids(lake)) >= 5)
    cluster.cancel(second)
    assert "[would_duplicate]" in cluster.failure(flink.submit(job(), savepoint))
    assert ids(lake) == [0, 1, 2, 3, 4]
    flink.submit(job({"again": "true"}), savepoint)
    eventually(lambda: ids(lake) == [0, 1, 2, 3, 3, 4, 4])


def test_two_sinks_of_one_job_and_the_same_job_again(lake, flink):
    target = sink(flink, lake.path("t"), "id INT")
    for _ in range(2):
        flink.sql(f"EXECUTE STATEMENT SET BEGIN INSERT INTO {target} VALUES (1); INSERT INTO {target} VALUES (2); END")
    assert ids(lake) == [1, 1, 2, 2]


def test_every_type_arrives_as_it_was(lake, flink):
    values = {
        "b BOOLEAN": ("TRUE", True),
        "tiny TINYINT": ("-3", -3),
        "small SMALLINT": ("-300", -300),
        "f FLOAT": ("0.5", 0.5),
        "d DOUBLE": ("-1.25", -1.25),
        "cents DECIMAL(5, 2)": ("-1.5", Decimal("-1.50")),
        "huge DECIMAL(38, 2)": (f"'-{'9' * 30}.25'", Decimal(f"-{'9' * 30}.25")),
        "`名字` STRING": ("'西湖😀'", "西湖😀"),
        "bin BYTES": ("x'00ff'", b"\x00\xff"),
        "`day` DATE": ("DATE '1969-12-31'", date(1969, 12, 31)),
        "opens TIME": ("TIME '08:30:00'", "08:30:00"),
        "wall TIMESTAMP(6)": ("TIMESTAMP '1969-12-31 08:00:00.000001'", datetime(1969, 12, 31, 0, 0, 0, 1, UTC)),
        "instant TIMESTAMP_LTZ(9)": ("TO_TIMESTAMP_LTZ(1000, 3)", datetime(1970, 1, 1, 0, 0, 1, 0, UTC)),
        "tags ARRAY<STRING>": ("ARRAY['a', CAST(NULL AS STRING)]", ["a", None]),
        "pairs MAP<STRING, ARRAY<INT>>": ("MAP['k', ARRAY[1, 2]]", [("k", [1, 2])]),
        "geo ROW<x INT, y ROW<z BOOLEAN>>": ("ROW(1, ROW(TRUE))", {"x": 1, "y": {"z": True}}),
    }
    names, kinds = zip(*(it.split(" ", 1) for it in values), strict=True)
    target = sink(flink, lake.path("t"), ", ".join(["id INT", *values]), {"lakegate.timeZone": "Asia/Shanghai"})
    casts = ", ".join(f"CAST({sql} AS {kind})" for (sql, _), kind in zip(values.values(), kinds, strict=True))
    nulls = ", ".join(f"CAST(NULL AS {kind})" for kind in kinds)
    flink.sql(f"INSERT INTO {target} SELECT 1, {nulls} UNION ALL SELECT 2, {casts}")
    expected = {name.strip("`"): value for name, (_, value) in zip(names, values.values(), strict=True)}
    assert lake.query("t", "SELECT * FROM t ORDER BY id") == [{"id": 1} | dict.fromkeys(expected), {"id": 2} | expected]


def test_a_changelog_updates_and_deletes(lake, flink):
    numbers = {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": 10, "rows-per-second": 4}
    source = declare(flink, "n BIGINT", {"connector": "datagen"} | numbers)
    target = sink(flink, lake.path("t"), "id BIGINT, n BIGINT, PRIMARY KEY (id) NOT ENFORCED")
    flink.sql(f"INSERT INTO {target} SELECT MOD(n, 3), count(*) FROM {source} GROUP BY MOD(n, 3) HAVING count(*) < 4")
    assert lake.query("t", "SELECT id, n FROM t ORDER BY id") == records(0, 2, n=3)


def test_a_job_is_refused_when_it_is_submitted(lake, flink):
    lake.run("create", "t", "--schema", "id INT", "--layer", "ads")
    for options, message in [({"onViolation": "fail"}, r"(?s)more.*frozen"), ({"onViolatio": "fail"}, "onViolation")]:
        with pytest.raises(FlinkError, match=message):
            flink.submit(f"INSERT INTO {sink(flink, lake.path('t'), 'id INT, more INT', options)} VALUES (1, 2)")
    flink.sql(f"INSERT INTO {sink(flink, lake.path('t'), 'id INT, more INT')} VALUES (1, 2), (2, CAST(NULL AS INT))")
    assert (ids(lake), lake.json("status", "t")["quarantined"]) == ([2], 1)


def test_batch_mode_overwrites(lake, cluster):
    with cluster.session({"execution.runtime-mode": "batch"}) as batch:
        whole = sink(batch, lake.path("whole"), "id INT")
        days = sink(batch, lake.path("t"), "id INT, dt STRING", more="PARTITIONED BY (dt)")
        for values in ("(1), (2)", "(3)"):
            batch.sql(f"INSERT OVERWRITE {whole} VALUES {values}")
        assert ids(lake, "whole") == [3]
        batch.sql(f"INSERT OVERWRITE {whole} SELECT 1 FROM (VALUES (1)) AS v(n) WHERE n > 1")
        batch.sql(f"INSERT INTO {days} VALUES (1, 'a'), (2, 'it''s')")
        batch.sql(f"INSERT OVERWRITE {days} PARTITION (dt = 'it''s') VALUES (3)")
        with pytest.raises(FlinkError, match="PARTITION"):
            batch.sql(f"INSERT OVERWRITE {days} VALUES (4, 'a')")
    assert (ids(lake, "whole"), ids(lake)) == ([], [1, 3])


def test_the_statements_of_the_manual(lake, kafka, flink):
    statements = "".join(re.findall(r"^```sql\n(.*?)^```$", PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL))
    ours = {"kafka:9092": kafka.address, "'topic' = 'events'": f"'topic' = '{kafka.topic}'", "s3://lake": lake.folder}
    for theirs, own in ours.items():
        statements = statements.replace(theirs, str(own))
    kafka.send({"id": 1, "device": {"os": "ios"}})
    for statement in filter(str.strip, statements.split(";")):
        (flink.submit if statement.strip().startswith("INSERT") else flink.sql)(statement)
    eventually(lambda: ids(lake, "ods/events") == [1] and ids(lake, "dwd/users") == [1])


def test_a_data_stream(lake, cluster):
    job = Path(__file__).with_name("FlinkStreamJob.java")
    subprocess.run([*java(cluster.version, [connector(cluster.version)]), job, lake.folder], check=True, timeout=300)
    assert (ids(lake, "records"), ids(lake, "rows")) == ([1, 2], [1])
