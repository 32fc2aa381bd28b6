"""Delta's own writer in Spark, through lakegate's LogStore, and the data source on the first Spark 4."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import maven
import pytest
from services import KEY, SECRET
from spark import Spark, SparkError, delta

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/spark.md").read_text("utf-8")
S3A = {"3.5.6": "3.3.4", "4.0.0": "3.4.1"}
APPEND = "spark.sql(query).write.format('delta').mode('append').option('mergeSchema', 'true').save(table)"


@pytest.fixture(scope="module", params=S3A)
def governed(request, tmp_path_factory, s3_port):
    s3a = {"endpoint": f"http://127.0.0.1:{s3_port}", "access.key": KEY, "secret.key": SECRET}
    s3a |= {"endpoint.region": "us-east-1", "path.style.access": "true"}
    settings = dict(re.findall(r"--conf (\S+)=(\S+)", PAGE)) | {f"spark.hadoop.fs.s3a.{k}": v for k, v in s3a.items()}
    jars = [
        *ROOT.glob("dist/lakegate-spark-*.jar"),
        maven.jars(f"org.apache.hadoop:hadoop-aws:{S3A[request.param]}") / "*",
    ]
    with Spark(request.param, tmp_path_factory.mktemp("spark"), settings, jars) as started:
        yield started


def append(spark, table, query):
    spark.python(APPEND, table=str(table), query=query)


def decisions(lake):
    assert (lake.json("status", "t")["outside_changes"], lake.json("verify", "t")["problems"]) == ([], [])
    found = lake.lines("history", "t", "--decisions")
    return [(it["operation"], change["path"], it["ticket"]) for it in found[:-1] for change in it["changes"]]


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_a_change_that_passes_is_a_decision_that_outlasts_sparks_checkpoint(lake, governed, mapping):
    properties = ["--set", "delta.checkpointInterval=2", "--set", f"delta.columnMapping.mode={mapping}"]
    lake.load("t", [{"id": 1}, {"id": "x"}], "--schema", "id BIGINT", "--on-violation", "quarantine", *properties)
    for id in (2, 3, 4):
        append(governed, lake.path("t"), f"SELECT {id}L AS id, 'a' AS coupon")
    lake.load("t", [{"id": 5, "coupon": "b"}])
    assert (decisions(lake), lake.json("status", "t")["quarantined"]) == ([("WRITE", "coupon", None)], 1)
    assert governed.sql(f"SELECT count(coupon) AS n FROM {delta(lake.path('t'))}") == [{"n": 4}]


def test_a_review_table_raises_one_proposal_and_takes_the_job_once_it_is_approved(lake, governed):
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "dwd")
    for _ in range(2):
        with pytest.raises(SparkError, match="approval_required.*proposal 1"):
            append(governed, lake.path("t"), "SELECT 1L AS id, 'a' AS coupon")
    lake.run("approve", "t", 1)
    append(governed, lake.path("t"), "SELECT 1L AS id, 'a' AS coupon")
    assert lake.query("t") == [{"id": 1, "coupon": "a"}]


def test_a_frozen_table_cannot_be_changed_or_unfrozen(lake, governed):
    lake.run("create", "t", "--schema", "id BIGINT", "--layer", "ads")
    table = delta(lake.path("t"))
    for statement, code in [
        (f"ALTER TABLE {table} ADD COLUMN more INT", "schema_violation"),
        (f"ALTER TABLE {table} SET TBLPROPERTIES ('lakegate.evolution' = 'auto')", "approval_required"),
        (f"ALTER TABLE {table} UNSET TBLPROPERTIES ('lakegate.layer')", "approval_required"),
        (f"REPLACE TABLE {table} (other STRING) USING delta", "approval_required"),
    ]:
        with pytest.raises(SparkError, match=code):
            governed.sql(statement)
    governed.sql(f"INSERT INTO {table} VALUES (1)", f"OPTIMIZE {table}")
    assert (lake.query("t"), lake.json("policy", "t")["evolution"]) == ([{"id": 1}], "frozen")


def test_the_statements_of_the_manual_give_a_ticket(lake, governed):
    lake.run("create", "t", "--schema", "id BIGINT", "--env", "prod", "--set", "lakegate.evolution=ddl")
    (script,) = re.findall(r"^```sql\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
    ticket, alter = script.replace("/lake/orders", str(lake.path("t"))).strip("\n;").split(";\n")
    for query in (
        "SELECT 1L AS id, 'a' AS coupon",
        "SELECT 1L AS id, 'a' AS coupon WHERE false",
        "SELECT 1L AS id, NULL AS n",
    ):
        with pytest.raises(SparkError, match="schema_violation"):
            append(governed, lake.path("t"), query)
    with pytest.raises(SparkError, match="SET lakegate.ticket"):
        governed.sql(alter)
    governed.sql(ticket, alter, "RESET lakegate.ticket")
    assert decisions(lake) == [("ADD COLUMNS", "coupon", "DATA-7")]


def test_what_only_lakegate_can_do_is_refused_and_a_restore_stays_outside(lake, governed):
    lake.load("t", [{"id": 1}], "--set", "lakegate.ignore=card", "--set", "lakegate.aliases=key=id")
    table = delta(lake.path("t"))
    for column in ("card", "key"):
        with pytest.raises(SparkError, match="schema_violation"):
            append(governed, lake.path("t"), f"SELECT 2L AS id, 'x' AS {column}")
    manifests = "delta.compatibility.symlinkFormatManifest.enabled"
    for key, code in [("lakegate.exclusive", "invalid_property"), (manifests, "unsupported_feature")]:
        with pytest.raises(SparkError, match=code):
            governed.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('{key}' = 'true')")
    lake.load("t", [{"id": 3}])
    governed.sql(f"RESTORE TABLE {table} TO VERSION AS OF 0")
    assert [it["operation"] for it in lake.json("status", "t")["outside_changes"]] == ["RESTORE"]


def test_a_table_with_a_key_takes_no_rows_and_a_table_with_no_policy_is_left_alone(lake, governed):
    lake.load("t", [{"id": 1}], "--key", "id")
    with pytest.raises(SparkError, match="keyed_table"):
        append(governed, lake.path("t"), "SELECT 1L AS id")
    for query in ("SELECT 1L AS id", "SELECT 2L AS id, 'a' AS more"):
        append(governed, lake.path("plain"), query)
    assert (len(lake.query("t")), len(lake.query("plain")), lake.path("plain/_lakegate").exists()) == (1, 2, False)


def test_spark_and_lakegate_race_on_s3_and_lose_no_commit(lake, s3, governed):
    def load():
        while not sparks.done():
            loaded.append(100 + len(loaded))
            lake.load(s3.url("t"), [{"id": loaded[-1]}])

    lake.run("create", s3.url("t"), "--schema", "id BIGINT")
    table, loaded = s3.url("t").replace("s3:", "s3a:"), []
    with ThreadPoolExecutor() as pool:
        sparks = pool.submit(lambda: [append(governed, table, f"SELECT {id}L AS id") for id in range(4)])
        load()
    sparks.result()
    assert sorted(row["id"] for row in s3.query("t")) == [0, 1, 2, 3, *loaded]
    assert lake.json("verify", s3.url("t"))["problems"] == []


def test_the_data_source_works_on_the_first_spark_4(lake, spark_4):
    rows = spark_4.python(
        """
        import lakegate
        lakegate.spark.register(spark)
        frame = spark.sql("SELECT 1L AS id, TIMESTAMP '2026-01-05 08:00:00' AS at")
        frame.write.mode("append").format("lakegate").save(f"{folder}/t")
        frame.write.parquet(f"{folder}/in")
        stream = spark.readStream.schema(frame.schema).parquet(f"{folder}/in").writeStream.format("lakegate")
        stream = stream.option("checkpointLocation", f"{folder}/checkpoint").trigger(availableNow=True)
        stream.start(f"{folder}/t").awaitTermination()
        stored = spark.read.format("lakegate").load(f"{folder}/t")
        result = [tuple(row) for row in stored.selectExpr("id", "hour(at)").collect()]
        """,
        folder=str(lake.folder),
    )
    assert rows == [(1, 8), (1, 8)]
