"""A statement on a Flink connector gets Flink's answer, or is refused."""

from datetime import datetime, timezone

import pytest
from flink_cases import SOURCE, batches


def select(lake, statement, zone="UTC"):
    rows = lake.lines("sql", stdin=f"SET TIME ZONE '{zone}'; {SOURCE}; {statement}")
    return [list(row.values()) for row in rows]


@pytest.mark.parametrize("batch", list(batches()))
def test_the_answers_are_flinks(lake, batch):
    assert batch.answers(lambda statement, zone: select(lake, statement, zone)) == batch.expected


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("SELECT nvl(i, 0) FROM src", "NVL of (INT, INT)"),
        ("SELECT flink_ascii(s) FROM src", "FLINK_ASCII"),
        ("SELECT UPPER(i) FROM src", "UPPER of (INT)"),
        ("SELECT i DIV 2 FROM src", "DIV"),
        ("SELECT i = '7' FROM src", "= of (INT, STRING)"),
        ("SELECT f + d FROM src", "+ of (FLOAT, DOUBLE)"),
        ("SELECT m % 2 FROM src", "% of (DECIMAL(10, 2), INT)"),
        ("SELECT y IN (263) FROM src", "IN of (TINYINT, INT)"),
        ("SELECT i IN (7.5) FROM src", "IN of (INT, DECIMAL(2, 1))"),
        ("SELECT ts > ltz FROM src", "cast one to the other"),
        ("SELECT ltz + INTERVAL '1' MONTH FROM src", "MONTH"),
        ("SELECT FLOOR(ltz TO DAY) FROM src", "FLOOR"),
        ("SELECT CAST(a AS STRING) FROM src", "a cast of ARRAY<INT>"),
        ("SELECT CAST(ts AS BIGINT) FROM src", "a cast of TIMESTAMP(3)"),
        ("SELECT DATE_FORMAT(ts, 'YYYY-ww') FROM src", "YYYY-ww"),
        ("SELECT REGEXP(s, 'a++') FROM src", "++"),
        ("SELECT REGEXP(s, '(?i)a') FROM src", "(?i"),
        ("SELECT REGEXP(s, '') FROM src", "empty"),
        ("SELECT s LIKE p FROM src", "not a literal"),
        ("SELECT JSON_VALUE(js, '$..b') FROM src", "$..b"),
        ("SELECT FIRST_VALUE(s) FROM src GROUP BY g", "order of the rows"),
        ("SELECT ARRAY_AGG(s) FROM src", "order of the rows"),
        ("SELECT stddev(d) FROM src", "STDDEV"),
        ("SELECT g FROM src /*+ OPTIONS('path' = 'other') */", "OPTIONS"),
        ("SELECT g FROM src GROUP BY 1", "GROUP BY a literal"),
        ("SELECT 1 FROM src l JOIN src o USING (id)", "without ON"),
        ("SELECT 1 WHERE EXISTS (SELECT len(s) FROM src)", "LEN"),
        (f"SELECT i{' + 1' * 100} FROM src", "deep"),
    ],
)
def test_what_was_not_compared_is_refused_by_name(lake, query, named):
    lake.fails("unsupported_sql", "sql", stdin=f"{SOURCE}; {query}", status=2).names(named)


@pytest.mark.parametrize(
    "expression",
    [
        "i * 100000",
        "CASE WHEN b THEN 2147483647 ELSE 0 END + 1",
        "edge + 1",
        "-edge",
        "ABS(edge)",
        "i / (j - 2)",
        "TRY_CAST(edge AS INT)",
        "CAST(m AS DECIMAL(3, 1))",
        "CAST(s AS INT)",
        "TRY_CAST('1e' AS DECIMAL(5, 1))",
        "SUM(y + CAST(100 AS TINYINT))",
        "d / z > 1",
        "YEAR(`old`)",
        "CAST(`old` AS DATE)",
        "CAST(`old` AS TIMESTAMP(0))",
        "TO_TIMESTAMP('2026-02-30 00:00:00')",
        "TO_DATE(ymd, 'yyyyMMdd')",
        "UNIX_TIMESTAMP(p)",
        "FROM_UNIXTIME(secs * 1000)",
        "LPAD(s, 20, '0')",
        "JSON_VALUE('{\"n\": 1e2}', '$.n')",
    ],
)
def test_a_value_that_flink_would_wrap_or_guess_fails(lake, expression):
    script = f"SET TIME ZONE 'UTC'; {SOURCE}; SELECT {expression} FROM src"
    lake.fails("query_failed", "sql", stdin=script)


def test_the_deepest_expression_runs(lake):
    query = f"SELECT i{' + 1' * 99}, i{' / 1' * 99}, g{' || g' * 99} FROM src WHERE id = 1"
    assert select(lake, query) == [[106, 7, "a" * 100]]


def test_a_quarantined_record_replays_with_flinks_meaning(lake):
    lake.run("create", "t", "--schema", "id INT, half DOUBLE, seen STRING, CONSTRAINT few CHECK (id < 0)")
    insert = "INSERT INTO t SELECT id, i / 2, REPLACE(CAST(ts AS STRING), ' ', '\\') FROM src WHERE id = 1"
    assert lake.json("sql", "--on-violation", "quarantine", stdin=f"{SOURCE}; {insert}")["quarantined"] == 1
    lake.run("sql", "-e", "ALTER TABLE t DROP CONSTRAINT few")
    lake.run("quarantine", "replay", "t")
    assert lake.query("t") == [{"id": 1, "half": 3.0, "seen": "2026-01-31\\08:00:05.120"}]


def test_the_tables_of_a_statement_decide_whose_sql_it_is(lake):
    script = r"""
        CREATE TABLE f (n INT, s STRING) WITH ('connector' = 'delta', 'table-path' = 't');
        INSERT INTO f VALUES (15 / 2, 'a\d');
        SELECT n / 2 AS v, s FROM f;
        SELECT n / 2 AS v, '\\' AS s FROM t"""
    assert lake.lines("sql", stdin=script)[-2:] == [{"v": 3, "s": "a\\d"}, {"v": 3.5, "s": "\\"}]


def test_computed_values_fill_the_columns_that_flinks_types_name(lake):
    times = "ts, TO_TIMESTAMP(clock) AS parsed FROM src WHERE id = 1"
    select(lake, f"CREATE TABLE t AS SELECT {times}", "Asia/Shanghai")
    at = [datetime(2026, 1, 31, 0, 0, 5, 120000, timezone.utc), datetime(2026, 3, 2, 0, 0, 5, 0, timezone.utc)]
    assert [list(row.values()) for row in lake.query("t")] == [at]
    select(lake, "CREATE TABLE u (y SMALLINT); INSERT INTO u SELECT YEAR(ts) FROM src WHERE id = 1")
    assert lake.query("u") == [{"y": 2026}]


def test_a_lone_backslash_ends_no_string_early(lake):
    path = lake.write("in.csv", "a\\;b\n")
    options = f"'connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv', 'csv.field-delimiter' = '\\'"
    script = f"CREATE TABLE f (x STRING, y STRING) WITH ({options}); SELECT x || '\\' || y AS v FROM f"
    assert lake.lines("sql", stdin=script) == [{"v": "a\\;b"}]
