"""The server's metrics and the example rules, checked by Prometheus's own promtool."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from deltalake import Field
from services import eventually
from watching import samples

RULES = Path(__file__).resolve().parent.parent / "examples/prometheus/rules.yml"
SHARE = '[[shares]]\nname = "partners"\ntables = ["dwd.orders"]\ntokens = ["partner"]'


def promtool(*args, stdin=""):
    program = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    assert program, "promtool is missing: run scripts/setup test"
    done = subprocess.run([program, *args], input=stdin, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def server(lake, watcher):
    lake.run("create", "lake/dwd/orders", "--schema", "id BIGINT", "--layer", "dwd")
    lake.run("create", "lake/ods/点击", "--schema", "id BIGINT", "--layer", "ods")
    watcher.start(SHARE)
    return watcher


def test_counts_are_by_table_and_outcome(lake, server):
    orders = "lake/dwd/orders"
    lake.load(orders, [{"id": 1}, {"id": 2}, {f"key{n}": 1 for n in range(30)}], "--on-violation", "quarantine")
    lake.load(orders, [{"id": 3}, {"id": [4]}], status=1)
    lake.run("quarantine", "replay", orders)
    lake.delta(orders).alter.add_columns([Field("sneaky", "string")])
    lake.load("lake/ods/点击", [{"id": [1]}])
    expected = {
        'writes_total{table="dwd.orders",outcome="committed"}': 1,
        'writes_total{table="dwd.orders",outcome="refused"}': 1,
        'records_total{table="dwd.orders",outcome="written"}': 2,
        'records_total{table="dwd.orders",outcome="quarantined"}': 1,
        'records_total{table="dwd.orders",outcome="refused"}': 2,
        'records_total{table="dwd.orders",outcome="rescued"}': 0,
        'records_total{table="ods.点击",outcome="rescued"}': 1,
        'violations_total{table="dwd.orders",kind="unknown_field"}': 30,
        'changes_total{table="dwd.orders",kind="outside"}': 1,
        'quarantined_records{table="dwd.orders"}': 1,
        'open_proposals{table="dwd.orders"}': 1,
        'unacknowledged_outside_changes{table="dwd.orders"}': 1,
    }
    found = server.metrics()
    assert {name: found[name] for name in expected} == expected


def test_a_token_sees_only_its_tables(server):
    text = server.call("/metrics", "ods").text
    assert "ods.点击" in text and "dwd" not in text and "partners" not in text
    assert [server.call("/metrics", token).status_code for token in ("partner", "nobody")] == [403, 401]


def test_promtool_takes_the_metrics_and_every_rule_has_its_metric(server):
    text = server.call("/metrics").text
    promtool("check", "metrics", stdin=text)
    promtool("check", "rules", RULES)
    assert set(re.findall(r"lakegate_\w+", RULES.read_text())) <= set(re.findall(r"TYPE (\w+)", text))


def test_the_rule_on_quarantined_records_fires_for_the_table_that_has_many(tmp_path):
    steps = {("bad", "written"): 90, ("bad", "quarantined"): 10, ("good", "written"): 999, ("good", "quarantined"): 1}
    series = [
        {"series": f'lakegate_records_total{{table="{table}",outcome="{outcome}"}}', "values": f"0+{step}x30"}
        for (table, outcome), step in steps.items()
    ]
    fired = {
        "exp_labels": {"severity": "critical", "table": "bad"},
        "exp_annotations": {"summary": "bad quarantines 10% of its new records"},
    }
    check = {"eval_time": "20m", "alertname": "LakegateManyRecordsQuarantined", "exp_alerts": [fired]}
    test = {"interval": "1m", "input_series": series, "alert_rule_test": [check]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_a_stream_serves_its_own_metrics(lake, kafka, background):
    lake.run("create", "t", "--schema", "id BIGINT")
    stream = background(*kafka.stream("--metrics-listen", "127.0.0.1:0", "--log-every", "100ms"))
    stream.says("/metrics")
    url = re.search(r"http://(\S+)/metrics", stream.log())
    kafka.send({"id": 1}, {"id": 2}, b"{")
    expected = {
        'records_total{table="t",outcome="written"}': 2,
        'records_total{table="t",outcome="quarantined"}': 1,
        'quarantined_records{table="t"}': 1,
        'stream_lag_records{table="t"}': 0,
    }
    eventually(lambda: expected.items() <= samples(requests.get(url[0], timeout=60).text).items())
    promtool("check", "metrics", stdin=requests.get(url[0], timeout=60).text)
    assert "cannot serve metrics" in lake.run(*kafka.stream("--metrics-listen", url[1]), status=2).stderr
    assert stream.stop()["written"] == 2
