"""A project's plan, deployment and run."""

import subprocess

import pytest
from services import eventually

DEV = ("--env", "dev")


@pytest.fixture
def shop(lake):
    lake.run("init", ".")
    lake.run("deploy", *DEV)
    return lake


def edit(lake, name, old, new):
    text = lake.path(name).read_text()
    assert old in text
    lake.write(name, text.replace(old, new))


def ids(lake, table):
    return sorted(row["id"] for row in lake.lines("read", f"warehouse/dev/{table}"))


def test_a_new_column_takes_its_place_in_dev_and_upstreams_columns_stay(shop):
    shop.write("drop/more.jsonl", [{"id": 4, "city": "a", "coupon": "NEW"}])
    shop.run("run", *DEV, "--until-end")
    edit(shop, "dwd/orders.sql", "city STRING,", "city STRING, coupon STRING,")
    edit(shop, "dwd/orders.sql", "upper(city),", "upper(city), coupon,")
    shop.run("plan", *DEV, "--check", status=1)
    shop.run("deploy", *DEV)
    shop.run("plan", *DEV, "--check")
    assert list(shop.lines("read", "warehouse/dev/dwd/orders")[0]) == ["id", "city", "coupon", "amount"]
    assert "coupon" in shop.lines("read", "warehouse/dev/ods/orders")[0]


def test_a_change_that_breaks_a_job_needs_consent(shop):
    shop.run("run", *DEV, "--until-end")
    rename = ("alter", "warehouse/dev/ods/orders", "--rename", "city=town", "--rewrite")
    shop.fails("breaks_consumers", *rename)
    shop.run(*rename, "--break", "dwd/orders")
    log = shop.run("run", *DEV, "--until-end", status=1).stderr
    assert "failed: dwd/orders" in log and "blocked: ads/city_sales" in log
    assert ids(shop, "ods/orders") == [1, 2, 3]


def test_runs_that_race_and_are_killed_double_nothing(shop):
    shop.write(
        "dwd/copy.sql", "CREATE TABLE dwd.copy (id BIGINT); INSERT INTO dwd.copy SELECT id FROM STREAM ods.orders"
    )
    edit(shop, "lakegate.toml", 'time_zone = "UTC"', 'time_zone = "UTC"\ninterval = "100ms"')
    shop.run("deploy", *DEV)
    for number in range(4, 8):
        runs = [subprocess.Popen([shop.binary, "run", *DEV], cwd=shop.folder) for _ in range(2)]
        try:
            shop.path(shop.write("next", [{"id": number}])).rename(shop.path(f"drop/{number}.jsonl"))
            eventually(lambda number=number: number in ids(shop, "ods/orders"))
        finally:
            for run in runs:
                run.kill()
                run.wait()
    shop.run("run", *DEV, "--until-end")
    assert ids(shop, "dwd/copy") == ids(shop, "dwd/orders") == list(range(1, 8))


def test_a_secret_is_needed_only_to_run_and_never_shown(shop):
    entry = '[[stream]]\ntable = "ods.t"\nbrokers = "127.0.0.1:1"\ntopic = "t"\nsetting = { "sasl.password" = %s }\n'
    config = shop.path("lakegate.toml").read_text()
    shop.write("lakegate.toml", config + entry % '"${env:NO_SUCH_SECRET}"')
    shop.run("plan", *DEV, "--check")
    assert "NO_SUCH_SECRET" in shop.run("run", *DEV, "--until-end", status=2).stderr
    shop.write("lakegate.toml", config + entry % "hunter2")
    assert "hunter2" not in shop.run("plan", *DEV, status=2).stderr


def test_a_job_does_not_run_ahead_of_its_tables_approval(lake):
    lake.run("init", ".")
    job = "CREATE TABLE dwd.log (id BIGINT, %s); INSERT INTO dwd.log SELECT id, %s FROM STREAM ods.orders"
    lake.write("dwd/log.sql", job % ("hi STRING, lo STRING", "upper(city), lower(city)"))
    prod = ("--env", "prod", "--ticket", "T-1")
    lake.run("deploy", *prod)
    lake.write("dwd/log.sql", job % ("initial STRING, hi STRING", "left(city, 1), upper(city)"))
    lake.run("deploy", *prod, "--rewrite", status=1)
    assert "the columns of its file" in lake.run("run", *prod, "--until-end", status=1).stderr
    assert lake.lines("read", "warehouse/prod/dwd/log") == []


def test_a_job_that_becomes_incremental_doubles_nothing(shop):
    shop.write("dwd/log.sql", "CREATE TABLE dwd.log (id BIGINT); INSERT OVERWRITE dwd.log SELECT id FROM ods.orders")
    shop.run("deploy", *DEV)
    shop.run("run", *DEV, "--until-end")
    edit(shop, "dwd/log.sql", "OVERWRITE dwd.log SELECT id FROM", "INTO dwd.log SELECT id FROM STREAM")
    shop.run("run", *DEV, "--until-end", status=1)
    shop.run("run", *DEV, "--until-end", "--full-refresh", "dwd/log")
    assert ids(shop, "dwd/log") == [1, 2, 3]
