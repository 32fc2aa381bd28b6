"""`FROM STREAM`: the target ends as the query over the whole source would leave it."""

import random

import pytest

COPY = "INSERT INTO target SELECT id, n * 2 FROM STREAM source WHERE n > 0"


def sql(lake, statements, *flags, **options):
    return lake.run("sql", "--until-end", "-e", statements, *flags, **options)


def rows(lake, table="target"):
    return sorted(tuple(row.values()) for row in lake.lines("read", table))


@pytest.mark.parametrize("seed", range(4))
def test_a_target_with_a_key_follows_any_history(lake, seed):
    chance = random.Random(seed)
    vectors = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')" if seed % 2 else ""
    sql(lake, f"CREATE TABLE source (id INT, n INT, note STRING, PRIMARY KEY (id)) {vectors}")
    sql(lake, "CREATE TABLE target (id INT, twice BIGINT, PRIMARY KEY (id))")
    for _ in range(8):
        steps = [
            lambda key: f"INSERT INTO source VALUES ({key}, {chance.randint(-1, 4)}, 'a'), ({key + 6}, 1, 'b')",
            lambda key: f"UPDATE source SET n = 1 - n WHERE id >= {key}",
            lambda key: f"UPDATE source SET note = 'c' WHERE id < {key}",
            lambda key: f"DELETE FROM source WHERE id = {key}",
            lambda key: "OPTIMIZE source",
        ]
        script = [step(chance.randrange(6)) for step in chance.choices(steps, [4, 2, 1, 2, 1], k=3)]
        sql(lake, ";".join([*script, COPY]))
        assert rows(lake) == [(key, n * 2) for key, n, _ in rows(lake, "source") if n > 0]


def test_a_target_without_a_key_stops_at_a_delete_until_it_is_refreshed(lake):
    sql(lake, "CREATE TABLE source (id INT, n INT); CREATE TABLE target (id INT, twice BIGINT)")
    sql(lake, f"INSERT INTO source VALUES (1, 1), (1, 1), (2, 2); {COPY}")
    sql(lake, f"ALTER TABLE source ALTER COLUMN n TYPE BIGINT; {COPY}")
    assert rows(lake) == [(1, 2), (1, 2), (2, 4)]
    sql(lake, "DELETE FROM source WHERE id = 1")
    assert "version 3 of source" in sql(lake, COPY, status=1).stderr
    sql(lake, COPY, "--full-refresh")
    assert rows(lake) == [(2, 4)]


def test_a_row_waits_for_its_rescued_value(lake):
    lake.run("create", "source", "--schema", "id BIGINT, n BIGINT", "--layer", "ods")
    lake.load("source", [{"id": 1, "n": 1}, {"id": 2, "n": 2.5}])
    sql(lake, f"CREATE TABLE target (id BIGINT, twice DOUBLE); {COPY}")
    assert rows(lake) == [(1, 2)]
    lake.run("approve", "source", 1)
    sql(lake, COPY)
    assert rows(lake) == [(1, 2), (2, 5)]


def test_a_second_query_needs_its_own_position(lake):
    sql(lake, "CREATE TABLE source (id INT, n INT); CREATE TABLE target (id INT, twice BIGINT)")
    sql(lake, f"INSERT INTO source VALUES (1, 1), (2, -1); {COPY}")
    other = COPY.replace(">", "<")
    assert "SET pipeline" in sql(lake, other, status=1).stderr
    sql(lake, f"SET pipeline = 'negative'; {other}")
    assert rows(lake) == [(1, 2), (2, -2)]


def test_a_dynamic_overwrite_replaces_only_the_partitions_that_get_rows(lake):
    sql(lake, "CREATE TABLE t (id INT, day STRING) PARTITIONED BY (day)")
    sql(lake, "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL), (4, 'it\\'s')")
    sql(lake, "INSERT OVERWRITE t PARTITION (day) VALUES (5, NULL), (6, '${day}'), (7, 'it\\'s')", "--var", "day=b")
    assert rows(lake, "t") == [(1, "a"), (5, None), (6, "b"), (7, "it's")]


@pytest.mark.parametrize("limit", ["16MiB", "32MiB", "64MiB"])
def test_a_query_past_the_memory_limit_spills(lake, limit):
    lake.write("in.csv", "id,text\n" + "".join(f"{n},{n * 7919 % 300_000:0100}x\n" for n in range(300_000)))
    lake.run("load", "t", "in.csv")
    query = "SELECT count(*) AS n FROM (SELECT a.text FROM t a JOIN t b ON a.text = b.text GROUP BY a.text)"
    assert lake.lines("sql", "-e", f"SET memoryLimit = '{limit}'; {query}")[-1] == {"n": 300_000}


def test_a_delete_arrives_though_the_joined_table_has_changed(lake):
    sql(lake, "CREATE TABLE s (id INT, c INT, PRIMARY KEY (id)); CREATE TABLE d (c INT, name STRING)")
    sql(lake, "CREATE TABLE target (id STRING, name STRING, PRIMARY KEY (id))")
    job = "INSERT INTO target SELECT concat('s', CAST(id AS STRING)), name FROM STREAM s JOIN d ON s.c = d.c"
    sql(lake, f"INSERT INTO s VALUES (1, 1), (2, 2), (3, 2); INSERT INTO d VALUES (1, 'x'), (2, 'y'); {job}")
    sql(lake, f"DELETE FROM d WHERE c = 1; DELETE FROM s WHERE id < 3; {job}")
    assert rows(lake) == [("s3", "y")]


@pytest.mark.parametrize("key", ["uuid()", "CAST(current_timestamp() AS STRING)", "CAST(unix_timestamp() AS STRING)"])
def test_a_key_that_cannot_be_found_again_stops_the_job(lake, key):
    sql(lake, "CREATE TABLE s (id INT); CREATE TABLE target (k STRING, id INT, PRIMARY KEY (k))")
    job = f"INSERT INTO target SELECT {key}, id FROM STREAM s"
    sql(lake, f"INSERT INTO s VALUES (1); {job}; UPDATE s SET id = 2")
    lake.fails("source_rows_changed", "sql", "--until-end", "-e", job)


def test_another_column_under_a_name_that_is_read_stops_the_job(lake):
    sql(lake, "CREATE TABLE source (id INT, n INT, m INT); CREATE TABLE target (id INT, twice BIGINT)")
    sql(lake, f"INSERT INTO source VALUES (1, 1, 2); {COPY}")
    lake.run("alter", "source", "--drop", "n", "--rewrite")
    lake.run("alter", "source", "--rename", "m=n", "--rewrite")
    lake.fails("position_lost", "sql", "--until-end", "-e", COPY)


def test_no_row_is_joined_to_a_rescued_value(lake):
    lake.run("create", "d", "--schema", "id BIGINT, v BIGINT", "--layer", "ods")
    lake.load("d", [{"id": 1, "v": 1.5}])
    sql(lake, "CREATE TABLE s (id INT); CREATE TABLE target (id INT, v DOUBLE); INSERT INTO s VALUES (1)")
    job = "INSERT INTO target SELECT s.id, v FROM STREAM s JOIN d ON s.id = d.id"
    assert "rescued" in sql(lake, job, status=1).stderr
    lake.run("approve", "d", 1)
    sql(lake, job)
    assert rows(lake) == [(1, 1.5)]
