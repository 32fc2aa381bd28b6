"""Repairing what upstream's changes have done to a table."""


def rows(lake):
    return lake.query("t", "SELECT * FROM t ORDER BY id")


def test_a_merge_joins_two_columns_unless_they_disagree(lake):
    lake.load("t", [{"id": 1, "uid": 7}, {"id": 2, "user_id": 8}, {"id": 3, "uid": 1, "user_id": 2}])
    merge = ("alter", "t", "--merge", "user_id=uid", "--rewrite")
    lake.run(*merge, status=1)
    lake.run("sql", "-e", "DELETE FROM t WHERE id = 3")
    lake.run(*merge)
    lake.load("t", [{"id": 4, "user_id": 9}])
    assert rows(lake) == [{"id": 1, "uid": 7}, {"id": 2, "uid": 8}, {"id": 4, "uid": 9}]


def test_an_expression_converts_each_value_that_is_not_null(lake):
    lake.load("t", [{"id": 1, "tag": {"n": 1}}, {"id": 2}])
    lake.run("alter", "t", "--type", "tag ARRAY<STRUCT<n: BIGINT>>", "--using", "array(tag)", "--rewrite")
    assert [row["tag"] for row in rows(lake)] == [[{"n": 1}], None]


def test_a_rollback_quarantines_the_rows_that_no_longer_fit(lake):
    lake.run("create", "t", "--schema", "id BIGINT, n INT")
    lake.load("t", [{"id": 1, "n": 1}, {"id": 2, "n": 2**40}], "--merge-schema")
    lake.fails("value_would_change", "rollback", "t", "--to", 0)
    lake.run("rollback", "t", "--to", 0, "--on-violation", "quarantine")
    assert rows(lake) == [{"id": 1, "n": 1}]
    lake.run("quarantine", "replay", "t", "--merge-schema")
    assert rows(lake) == [{"id": 1, "n": 1}, {"id": 2, "n": 2**40}]


def test_an_object_of_ids_becomes_a_map_with_every_value(lake):
    lake.load("t", [{"id": 0, "stock": {"100000": 0}}], "--layer", "ods")
    lake.load("t", [{"id": n, "stock": {str(100_000 + n): n}} for n in range(1, 400)])
    (proposal,) = lake.lines("proposals", "t")
    lake.run("approve", "t", proposal["id"])
    assert [row["stock"] for row in rows(lake)] == [[(str(100_000 + n), n)] for n in range(400)]
