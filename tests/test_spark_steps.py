"""The steps of a Spark job, called in the orders that a scheduler may choose. It needs no JVM."""

import json
import pickle
from contextlib import nullcontext

import lakegate
import pyarrow as pa
import pytest
from lakegate.spark import LakegateSource
from pyspark.sql.types import LongType, StringType, StructField, StructType
from test_python_errors import fails
from test_spark import ids, stray_files

SCHEMA = StructType([StructField("id", LongType()), StructField("day", StringType())])


def source(lake, **options):
    return LakegateSource({"path": str(lake.path("t")), **options})


def writer(lake, overwrite=False, **options):
    return pickle.loads(pickle.dumps(source(lake, **options).writer(SCHEMA, overwrite)))


def task(job, *ids, day="a"):
    columns = {"id": pa.array(ids, pa.int64()), "day": pa.array([day] * len(ids), pa.string())}
    return job.write(iter([pa.record_batch(columns)] if ids else []))


def test_only_the_attempts_that_the_driver_names_are_committed(lake):
    job = writer(lake, partitionBy="day")
    messages = [task(job, 1, day="a/b"), task(job, 2), task(job)]
    task(job, 2)
    job.commit(messages)
    assert (ids(lake), stray_files(lake)) == ([1, 2], [])
    assert lake.delta("t").metadata().partition_columns == ["day"]


def test_an_abort_after_the_commit_deletes_nothing(lake):
    job = writer(lake)
    messages = [task(job, 1)]
    job.commit(messages)
    job.abort(messages)
    assert ids(lake) == [1]


def test_a_commit_after_the_abort_writes_nothing(lake):
    job = writer(lake)
    messages = [task(job, 1)]
    job.abort([None])
    with fails("staged_files_lost", lakegate.StorageError):
        job.commit(messages)
    assert [path for path in lake.folder.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_a_column_that_one_task_adds_for_rescued_values_is_everyones(lake, mapping):
    properties = {"lakegate.validation": "lenient", "delta.columnMapping.mode": mapping}
    table = lakegate.Table.create(lake.path("t"), "id BIGINT, day BIGINT", set=properties)
    job = writer(lake)
    job.commit([task(job, 1, day="7"), task(job, 2, day="x"), task(job, 3, day=None)])
    rows = table.to_arrow().sort_by("id").to_pydict()
    assert (rows["day"], rows["_rescued_data"]) == ([7, None, None], [None, '{"day":"x"}', None])


def test_a_job_commits_beside_what_others_add_meanwhile(lake):
    first, second = writer(lake), writer(lake)
    messages = [task(first, 1)]
    second.commit([task(second, 2)])
    lakegate.write(lake.path("t"), [{"id": 3, "more": True}], merge_schema=True)
    first.commit(messages)
    assert ids(lake) == [1, 2, 3]


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.policy(set={"lakegate.evolution": "frozen"}),
        lambda table: table.policy(set={"lakegate.maxColumns": 2}),
        lambda table: table.policy(set={"delta.constraints.large": "id > 5"}),
        lambda table: table.apply("id BIGINT, other INT NOT NULL"),
        lambda table: table.alter(add="day DATE"),
    ],
)
def test_a_job_whose_rows_are_no_longer_valid_is_refused(lake, change):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT, other INT")
    job = writer(lake, mergeSchema="true")
    messages = [task(job, 1)]
    change(table)
    with fails("schema_violation"):
        job.commit(messages)
    assert (table.version(), stray_files(lake)) == (1, [])


@pytest.mark.parametrize("flags", [{}, {"partition_by": "part"}, {"key": "id"}])
@pytest.mark.parametrize(
    ("change", "row"),
    [
        (lambda table: table.policy(set={"lakegate.ignore": "day"}), {"other": None}),
        (lambda table: table.policy(set={"delta.columnMapping.mode": "name"}), {"other": None, "day": "a"}),
        (lambda table: table.alter(drop="other", rewrite=True), {"day": "a"}),
        (lambda table: table.alter(rename="other=day", type="day STRING", rewrite=True), {"day": "a"}),
    ],
)
def test_a_job_whose_files_no_longer_suit_the_table_is_validated_again(lake, change, row, flags):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT, other INT, part INT", **flags)
    job = writer(lake, mergeSchema="true")
    messages = [task(job, 1)]
    change(table)
    job.commit(messages)
    assert (table.to_arrow().to_pylist(), stray_files(lake)) == ([{"id": 1, "part": None} | row], [])


@pytest.mark.parametrize("mapping", ["none", "name"])
@pytest.mark.parametrize(
    "change",
    [
        "SET TBLPROPERTIES ('owner' = 'ops', 'delta.logRetentionDuration' = '60 days')",
        "SET TBLPROPERTIES ('lakegate.evolution' = 'frozen', 'lakegate.maxBad' = '0')",
        "SET TBLPROPERTIES ('lakegate.validation' = 'lenient', 'lakegate.maxDepth' = '40')",
        "DROP CONSTRAINT positive",
        "ALTER COLUMN day COMMENT 'of the order'",
        "ALTER COLUMN id DROP NOT NULL",
        "ADD COLUMNS (more INT FIRST)",
    ],
)
def test_a_job_outlasts_a_change_that_its_files_agree_with(lake, change, mapping):
    properties = {"delta.constraints.positive": "id > 0", "delta.columnMapping.mode": mapping}
    table = lakegate.Table.create(lake.path("t"), "id BIGINT NOT NULL, day STRING", set=properties)
    job = writer(lake, mergeSchema="true")
    messages = [task(job, 1)]
    lake.run("sql", "-e", f"ALTER TABLE t {change}")
    changed = table.ddl(), lake.delta("t").metadata().configuration
    job.commit(messages)
    assert table.to_arrow(columns=["id", "day"]).to_pylist() == [{"id": 1, "day": "a"}]
    assert (table.ddl(), lake.delta("t").metadata().configuration) == changed
    assert (table.version(), table.verify().problems) == (2, [])


def test_a_job_does_not_give_its_new_column_the_id_of_anothers(lake):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT", set={"delta.columnMapping.mode": "name"})
    job = writer(lake, mergeSchema="true")
    messages = [task(job, 1)]
    table.alter(add="more STRING")
    job.commit(messages)
    assert lake.query("t") == [{"id": 1, "more": None, "day": "a"}]


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("ADD COLUMNS (more INT)", None),
        ("SET TBLPROPERTIES ('lakegate.maxBad' = '0')", "too_many_bad_records"),
    ],
)
def test_quarantined_rows_are_checked_against_the_table_as_it_is_at_the_commit(lake, change, refusal):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT NOT NULL, day STRING")
    job = writer(lake, onViolation="quarantine")
    messages = [task(job, 1, None)]
    lake.run("sql", "-e", f"ALTER TABLE t {change}")
    with fails(refusal) if refusal else nullcontext():
        job.commit(messages)
    assert (ids(lake), len(table.quarantine()), stray_files(lake)) == (([], 0, []) if refusal else ([1], 1, []))


def test_a_quarantined_row_that_has_become_valid_is_written(lake):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT NOT NULL, day STRING")
    job = writer(lake, onViolation="quarantine")
    messages = [task(job, 1, None)]
    lake.run("sql", "-e", "ALTER TABLE t ALTER COLUMN id DROP NOT NULL")
    job.commit(messages)
    assert (table.to_arrow()["id"].to_pylist(), table.quarantine(), stray_files(lake)) == ([1, None], [], [])


def test_a_job_that_wrote_no_files_for_its_refusal_is_not_saved_by_a_looser_policy(lake):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT NOT NULL, day STRING")
    job = writer(lake)
    messages = [task(job, 1, None)]
    table.policy(set={"lakegate.onViolation": "quarantine"})
    with fails("concurrent_change"):
        job.commit(messages)
    assert table.version() == 1


def test_a_job_widens_and_overwrites(lake):
    table = lakegate.Table.create(lake.path("t"), "id INT, other INT")
    lakegate.write(table, [{"id": 1}])
    job = writer(lake, mergeSchema="true")
    job.commit([task(job, 2**40)])
    assert ids(lake) == [1, 2**40]
    job = writer(lake, overwrite=True, replaceWhere="id > 1")
    job.commit([task(job, 5)])
    assert ids(lake) == [1, 5]
    job = writer(lake, overwrite=True, overwriteSchema="TRUE", partitionBy="day")
    job.commit([task(job, 9)])
    assert lake.query("t") == [{"id": 9, "day": "a"}]


def test_a_table_too_large_to_rewrite_is_not_widened(lake):
    lakegate.write(lake.path("t"), [{"id": 1, "day": "a"}], hint="id INT", set={"lakegate.autoRewriteLimit": 1})
    with fails("schema_violation"):
        writer(lake, mergeSchema="true")


def test_a_null_that_only_a_task_can_see_refuses_the_job(lake):
    lakegate.Table.create(lake.path("t"), "id BIGINT NOT NULL, day STRING")
    job = writer(lake)
    with fails("schema_violation"):
        job.commit([task(job, 1), task(job, 2, None)])
    assert (ids(lake), stray_files(lake)) == ([], [])


def test_a_numbered_write_commits_once_until_a_restore(lake):
    table = lakegate.Table.create(lake.path("t"), "id BIGINT, day STRING")

    def write(number):
        job = writer(lake, txnAppId="nightly", txnVersion=str(number))
        job.commit([task(job, number)])

    for number in (0, 1, 1, 0):
        write(number)
    assert (ids(lake), stray_files(lake)) == ([0, 1], [])
    table.restore(0)
    write(0)
    assert ids(lake) == [0]


def test_a_read_keeps_its_version_and_has_a_task_for_each_group_of_files(lake):
    lakegate.write(lake.path("t"), pa.table({"id": range(40), "day": range(40)}), partition_by="day")
    read = source(lake)
    schema = read.schema()
    lakegate.write(lake.path("t"), [{"id": 40, "more": 1}], merge_schema=True)
    reader = pickle.loads(pickle.dumps(read)).reader(schema)
    parts = [[row for batch in reader.read(part) for row in batch["id"].to_pylist()] for part in reader.partitions()]
    assert len(parts) > 1 and sorted(sum(parts, [])) == list(range(40))
    with fails("invalid_option", lakegate.InvalidRequest) as caught:
        source(lake, version="0").schema()
    assert caught.value.fields == {"unknown": "version", "nearest": "versionAsOf"}


def test_where_leaves_out_files_and_rows_and_may_read_a_column_that_is_not_chosen(lake):
    rows = pa.table({"id": range(80), "n": [None, 1] * 40, "day": [n // 2 for n in range(80)]})
    lakegate.write(lake.path("t"), rows, partition_by="day")
    read = source(lake, where="day IN (3, 39) AND n > 0", columns="ID")
    reader = pickle.loads(pickle.dumps(read.reader(read.schema())))
    (part,) = reader.partitions()
    assert len(json.loads(part.value)) == 2
    assert sorted(pa.Table.from_batches(reader.read(part)).to_pylist(), key=str) == [{"id": 79}, {"id": 7}]
    with fails("no_such_field", lakegate.Error):
        source(lake, where="month = 1").schema()
