"""Which time zone a statement takes, and when one must be set."""

from datetime import datetime, timezone

import pytest

SHANGHAI = "TBLPROPERTIES ('lakegate.timeZone' = 'Asia/Shanghai')"
NEW_YORK = "TBLPROPERTIES ('lakegate.timeZone' = 'America/New_York')"
# 03:00 on 6 January in Shanghai.
EVENING = datetime(2026, 1, 5, 19, tzinfo=timezone.utc)
COLUMNS = "(at TIMESTAMP, day DATE, note STRING)"
ROW = "(TIMESTAMP '2026-01-05 19:00:00Z', DATE '2026-01-05', '2026-01-05 08:00:00')"


def sql(lake, script, status=0):
    return lake.run("sql", "-e", script, status=status)


def conflict(lake, script):
    return lake.fails("time_zone_conflict", "sql", "-e", script)


def value(lake, script):
    return next(iter(lake.lines("sql", "-e", script)[-1].values()))


def zone(lake, table):
    return lake.delta(table).metadata().configuration.get("lakegate.timeZone")


@pytest.fixture
def abroad(lake):
    """A machine that is not on UTC, with a table that sets no zone."""
    sql(lake, f"CREATE TABLE t {COLUMNS}; INSERT INTO t VALUES {ROW}")
    lake.env["TZ"] = "Asia/Shanghai"
    return lake


def test_a_table_that_sets_no_zone_has_no_say(lake):
    sql(lake, f"CREATE TABLE s {COLUMNS}; INSERT INTO s VALUES {ROW}; CREATE TABLE t (d STRING) {SHANGHAI}")
    sql(lake, "INSERT INTO t SELECT date_format(at, 'MM-dd') FROM s")
    assert lake.query("t") == [{"d": "01-06"}]
    assert value(lake, "SELECT hour(at) FROM s, t") == 3


def test_tables_that_disagree_matter_only_to_a_result_that_depends_on_it(lake):
    sql(lake, f"CREATE TABLE s (n BIGINT) {SHANGHAI}; CREATE TABLE t (n BIGINT) {NEW_YORK}; INSERT INTO s VALUES (0)")
    sql(lake, "INSERT INTO t SELECT n FROM s")
    hours = "INSERT INTO t SELECT hour(timestamp_seconds(n)) FROM s"
    conflict(lake, hours).names("SET TIME ZONE")
    sql(lake, f"SET TIME ZONE '+01:00'; {hours}")
    assert lake.query("t", "SELECT n FROM t ORDER BY n") == [{"n": 0}, {"n": 1}]


def test_a_new_table_inherits_the_statements_zone(lake):
    sql(lake, f"CREATE TABLE s {COLUMNS} {SHANGHAI}; INSERT INTO s VALUES {ROW}; CREATE TABLE plain (n INT)")
    sql(lake, "CREATE TABLE copied AS SELECT CAST(CAST(at AS DATE) AS STRING) AS d FROM s")
    sql(lake, f"SET TIME ZONE '+01:00'; CREATE TABLE listed (n INT); CREATE TABLE own {NEW_YORK} AS SELECT 1 AS n")
    assert lake.query("copied") == [{"d": "2026-01-06"}]
    zones = [zone(lake, table) for table in ("plain", "copied", "listed", "own")]
    assert zones == [None, "Asia/Shanghai", "+01:00", "America/New_York"]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT CAST(at AS DATE) FROM t",
        "SELECT hour(at) FROM t",
        "SELECT at || '' FROM t",
        "SELECT to_json(struct(at)) FROM t",
        "SELECT date_trunc('day', at) FROM t",
        "SELECT at + INTERVAL 1 DAY FROM t",
        "SELECT unix_timestamp(note) FROM t",
        "SELECT to_timestamp(note, 'yyyy-MM-dd HH:mm:ss') FROM t",
        "SELECT from_unixtime(0)",
        "SELECT current_date",
        "SELECT count(*) FROM t WHERE at > '2026-01-06'",
        "SELECT count(*) FROM t WHERE at > day",
        "SELECT 1 WHERE EXISTS (SELECT 1 FROM t GROUP BY year(at))",
        "SELECT * FROM t TIMESTAMP AS OF '2099-01-01 00:00:00'",
        "INSERT INTO t (at) VALUES ('2026-01-06 03:00:00')",
        "INSERT INTO t (at) SELECT day AS d FROM t",
        "INSERT INTO t (note) VALUES (current_timestamp)",
        "INSERT INTO t REPLACE WHERE hour(at) = 19 SELECT * FROM t",
    ],
)
def test_a_result_that_depends_on_the_machines_zone_is_refused(abroad, statement):
    conflict(abroad, statement).names("SET TIME ZONE")
    assert abroad.delta("t").version() == 1


def test_a_result_that_depends_on_no_zone_is_not(abroad):
    statements = [
        "SELECT *, at + INTERVAL 1 HOUR, unix_millis(at), timestamp_seconds(5), CAST(at AS BIGINT), now() FROM t",
        "SELECT max(at) FROM t WHERE at > '2026-01-05T00:00:00+08:00' AND day > '2026-01-01'",
        "SELECT date_format(day, 'yyyyMM'), year(note), to_date('20260105', 'yyyyMMdd'), date_add(day, 1) FROM t",
        "INSERT INTO t VALUES ('2026-01-06T03:00:00+08:00', '2026-01-06', 'x'), (NULL, NULL, NULL)",
        "INSERT INTO t REPLACE WHERE day = '2026-01-06' SELECT * FROM t WHERE day = '2026-01-06'",
        "CREATE TABLE u AS SELECT * FROM t",
    ]
    sql(abroad, ";".join(statements))
    assert (len(abroad.query("u")), zone(abroad, "u")) == (3, None)


def test_a_flink_timestamp_has_no_zone_to_depend_on(abroad):
    path = abroad.write("in.jsonl", [{"ts": "2026-01-05 19:00:00", "ltz": "2026-01-05 19:00:00Z"}])
    options = f"'connector' = 'filesystem', 'path' = '{path}', 'format' = 'json'"
    source = f"CREATE TABLE s (ts TIMESTAMP(3), ltz TIMESTAMP_LTZ(3)) WITH ({options});"
    sql(abroad, source + "INSERT OVERWRITE t SELECT ts, CAST(ts AS DATE), DATE_FORMAT(ts, 'HH') FROM s")
    assert abroad.query("t") == [{"at": EVENING, "day": EVENING.date(), "note": "19"}]
    conflict(abroad, source + "SELECT DATE_FORMAT(ltz, 'HH') FROM s").names("SET TIME ZONE")


@pytest.mark.parametrize("properties", ["", NEW_YORK])
def test_the_zone_that_is_set_wins_over_the_targets(lake, properties):
    local = "'2026-01-06 03:00:00'"
    sql(lake, f"CREATE TABLE t (at TIMESTAMP) {properties}; CREATE TABLE texts (s STRING) {properties}")
    sources = [
        f"VALUES ({local})",
        f"SELECT {local}",
        f"SELECT trim({local})",
        f"SELECT CAST({local} AS TIMESTAMP_NTZ)",
    ]
    inserts = "".join(f"INSERT INTO t {source};" for source in sources)
    sql(lake, f"SET TIME ZONE 'Asia/Shanghai'; {inserts} INSERT INTO texts VALUES (TIMESTAMP '2026-01-05 19:00:00Z')")
    assert lake.query("t") == [{"at": EVENING}] * 4
    assert lake.query("texts") == [{"s": local.strip("'")}]


def test_a_generated_day_is_not_computed_in_another_zone_than_the_statements(lake):
    sql(lake, "CREATE TABLE t (at TIMESTAMP, day DATE GENERATED ALWAYS AS (CAST(at AS DATE)))")
    insert = "SET TIME ZONE 'Asia/Shanghai'; INSERT INTO t VALUES ('2026-01-06 03:00:00')"
    conflict(lake, insert).names("lakegate.timeZone")
    sql(lake, f"ALTER TABLE t SET {SHANGHAI}; {insert}")
    assert str(lake.query("t")[0]["day"]) == "2026-01-06"
