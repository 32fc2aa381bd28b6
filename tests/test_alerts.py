"""Alerts from a command and from the server, as a webhook on loopback receives them."""

import base64
import hmac
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from deltalake import Field
from services import eventually
from watching import URL_SECRET

QUARANTINE = ("--on-violation", "quarantine")


@pytest.fixture
def table(lake):
    lake.run("create", "t", "--schema", "id BIGINT")
    return "t"


@pytest.fixture
def orders(lake, watcher):
    lake.run("create", "lake/dwd/orders", "--schema", "id BIGINT", "--layer", "dwd")
    return "lake/dwd/orders"


def refuse(lake, *flags, record=None):
    name = lake.write("bad.jsonl", [record or {"id": "private-value"}])
    return lake.run("load", "t", name, *flags, status=1)


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_refusal_names_paths_types_and_counts_but_no_value(lake, table, webhook):
    refuse(lake, "--alert-url", webhook.url, "--by", "etl")
    (alert,) = webhook.alerts()
    assert (alert["table"], alert["kind"], alert["records"], alert["by"]) == ("t", "refused", 1, ["etl"])
    assert alert["problems"] == [
        {"kind": "type_mismatch", "path": "id", "type": "long", "reason": "expected long", "count": 1}
    ]
    assert "private-value" not in webhook.posts[0].body


def test_values_are_sent_on_request_and_never_stored(lake, table, webhook):
    lake.env |= {"LAKEGATE_ALERT_URL": webhook.url, "LAKEGATE_ALERT_VALUES": "1"}
    refuse(lake)
    assert "private-value" in webhook.alerts()[0]["problems"][0]["examples"][0]
    assert len(list(lake.path("t/_lakegate/events").iterdir())) == 1
    assert b"private-value" not in stored(lake.path("t")) and URL_SECRET.encode() not in stored(lake.path("t"))
    assert URL_SECRET not in lake.run("load", "--help").stdout


def test_a_clean_load_and_a_check_send_no_alert(lake, table, webhook):
    lake.env["LAKEGATE_ALERT_URL"] = webhook.url
    lake.load("t", [{"id": 1}])
    lake.load("new", [{"id": 1}])
    lake.run("check", "t", lake.write("bad.jsonl", [{"id": "x"}]), status=1)
    assert webhook.posts == [] and not lake.path("t/_lakegate/events").exists()


def test_a_refused_first_load_alerts_and_leaves_no_folder(lake, webhook):
    refuse(lake, "--schema", "id BIGINT", "--alert-url", webhook.url)
    assert [alert["kind"] for alert in webhook.alerts()] == ["refused"] and not lake.path("t").exists()


def test_a_refusal_that_cannot_leave_its_file_has_the_same_answer(lake, table):
    lake.write("t/_lakegate/events", "a file where the folder belongs")
    assert "expected long" in refuse(lake).stderr


def test_all_that_one_load_causes_is_one_message(lake, table, webhook):
    records = [{"id": 1, "city": "Oslo"}] + [{"id": "x"}] * 5000
    lake.load("t", records, "--merge-schema", *QUARANTINE, "--alert-url", webhook.url)
    (post,) = webhook.posts
    assert post.json["text"].replace(post.json["alerts"][0]["by"][0], "me").split("\n")[:6] == [
        "[lakegate] t: 5,000 records quarantined (version 1, by me)",
        "- id: expected long (5,000 records)",
        "",
        "[lakegate] t: the schema changed (version 1, by me)",
        "- add city string",
        "- Spark's streaming readers fail once, and must restart",
    ]
    assert [alert["streams"] for alert in webhook.alerts()] == ["none", "restart", "new_checkpoint"]
    assert [alert["kind"] for alert in webhook.alerts()] == ["quarantined", "schema_change", "proposal"]


def signature(key, message):
    return hmac.digest(key.encode(), message.encode(), "sha256")


def test_each_service_gets_its_own_signature(lake, table, webhook):
    lake.env |= {"LAKEGATE_ALERT_URL": webhook.url, "LAKEGATE_ALERT_SECRET": "SEC42"}
    for name in ("dingtalk", "feishu", "json"):
        refuse(lake, "--alert-format", name)
    dingtalk, feishu, plain = webhook.posts

    query = {key: value for key, (value,) in parse_qs(urlsplit(dingtalk.path).query).items()}
    assert query["access_token"] == URL_SECRET and len(query["timestamp"]) == 13
    assert base64.b64decode(query["sign"]) == signature("SEC42", f"{query['timestamp']}\nSEC42")
    assert len(feishu.json["timestamp"]) == 10
    assert base64.b64decode(feishu.json["sign"]) == signature(f"{feishu.json['timestamp']}\nSEC42", "")
    signed = signature("SEC42", f"{plain.headers['X-Lakegate-Timestamp']}.{plain.body}")
    assert plain.headers["X-Lakegate-Signature"] == f"sha256={signed.hex()}"


@pytest.mark.parametrize(
    ("name", "text_of"),
    [
        ("slack", lambda body: body["mrkdwn"] is False and body["text"]),
        ("dingtalk", lambda body: body[body["msgtype"]]["content"]),
        ("wecom", lambda body: body[body["msgtype"]]["content"]),
        ("feishu", lambda body: body["content"][body["msg_type"]]),
    ],
)
def test_a_field_name_stays_text_in_a_chat(lake, table, webhook, name, text_of):
    flags = ("--alert-url", webhook.url, "--alert-format", name, "--alert-language", "zh")
    refuse(lake, *flags, record={"<!here> <@all>\nnext": 1})
    headline, detail = text_of(webhook.posts[0].json).split("\n")
    assert "写入被拒绝" in headline and "!here" in detail and not set(detail) & set("<>@")


def test_an_error_inside_a_200_is_tried_again(lake, table, webhook):
    webhook.script = [(200, {}, '{"errcode": -1, "errmsg": "busy"}')]
    refuse(lake, "--alert-url", webhook.url, "--alert-format", "wecom")
    assert [post.accepted for post in webhook.posts] == [False, True]


def test_a_redirect_is_not_followed(lake, table, webhook):
    webhook.script = [(307, {"Location": "/elsewhere"}, "")] * 9
    assert "307" in refuse(lake, "--alert-url", webhook.url).stderr
    assert all(post.path.startswith("/hook") for post in webhook.posts)


@pytest.mark.parametrize("trouble", ["refuses", "never answers", "fails"])
def test_a_dead_endpoint_fails_no_write_and_its_url_is_not_shown(lake, table, webhook, trouble):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if trouble == "never answers":
            dead.listen()
        webhook.down = True
        url = webhook.url if trouble == "fails" else f"http://127.0.0.1:{dead.getsockname()[1]}/{URL_SECRET}"
        done = lake.run("load", "t", lake.write("a.jsonl", [{"id": 1, "x": 2}]), "--merge-schema", "--alert-url", url)
    assert "1 alert could not be delivered" in done.stderr and URL_SECRET not in done.stderr + done.stdout
    assert lake.query("t") == [{"id": 1, "x": 2}]


def test_a_wrong_url_stops_the_command_before_it_writes(lake, table):
    load = ["load", "t", lake.write("a.jsonl", [{"id": 1}]), "--alert-url", f"hook/{URL_SECRET}"]
    failure = lake.fails("invalid_configuration", *load, status=2).names("URL")
    assert URL_SECRET not in f"{failure}{failure.stderr}" and lake.query("t") == []


def test_the_server_alerts_on_every_kind_from_other_processes(lake, watcher, webhook, orders):
    watcher.start()
    lake.load(orders, [{"id": 1, "coupon": "private-value"}], status=1)
    lake.load(orders, [{"id": 2, "coupon": "private-value"}], *QUARANTINE)
    lake.run("approve", orders, "1")
    lake.run("policy", orders, "--set", "lakegate.maxColumns=50")
    lake.delta(orders).alter.add_columns([Field("sneaky", "string")])
    lake.load("lake/ods/new", [{"n": 1}], "--layer", "ods")
    lake.load("lake/ods/new", [{"n": {"private-value": 1}}])

    assert webhook.wait_for("refused")["problems"][0]["path"] == "coupon"
    assert webhook.wait_for("proposal")["proposals"] == [1]
    assert webhook.wait_for("quarantined")["records"] == 1
    assert webhook.wait_for("schema_change")["changes"] == [{"kind": "add", "path": "coupon", "type": "string"}]
    assert webhook.wait_for("policy_change")["details"] == ["set lakegate.maxColumns=50"]
    assert webhook.wait_for("outside_change")["changes"][0]["path"] == "sneaky"
    assert webhook.wait_for("rescued")["table"] == "ods.new"
    assert not any("private-value" in post.body for post in webhook.posts)


def test_the_first_start_does_not_replay_the_past(lake, watcher, webhook, orders):
    lake.load(orders, [{"old": 1}], status=1)
    lake.load(orders, [{"old": 1}], *QUARANTINE)
    watcher.start()
    lake.run("load", orders, lake.write("new.jsonl", "not json\n"), status=1)
    assert webhook.wait_for("refused")["faults"] == {"malformed": 1}
    assert len(webhook.alerts()) == 1


def test_a_restart_loses_nothing_and_repeats_nothing_that_was_delivered(lake, watcher, webhook, orders):
    webhook.down = True
    watcher.start()
    lake.load(orders, [{"id": [1]}], status=1)
    eventually(lambda: "503" in watcher.log())
    watcher.metrics()
    watcher.kill()
    lake.load(orders, [{"id": [1]}, {"id": [2]}], *QUARANTINE)

    webhook.down = False
    watcher.start()
    assert webhook.wait_for("refused")["id"] == webhook.posts[0].json["alerts"][0]["id"]
    assert webhook.wait_for("quarantined")["records"] == 2
    eventually(lambda: watcher.metrics()['undelivered_alerts{destination="HOOK"}'] == 0)
    watcher.metrics()
    watcher.kill()

    watcher.start()
    lake.run("policy", orders, "--set", "lakegate.maxColumns=50")
    webhook.wait_for("policy_change")
    assert [alert["kind"] for alert in webhook.alerts()] == ["refused", "quarantined", "policy_change"]
    assert URL_SECRET not in watcher.log() and URL_SECRET.encode() not in stored(lake.path("lake"))


def test_the_service_is_given_the_pause_that_it_asks_for(lake, watcher, webhook, orders):
    webhook.script = [(429, {"Retry-After": "3"}, "")]
    watcher.start()
    lake.load(orders, [{"id": [1]}], status=1)
    webhook.wait_for("refused")
    assert webhook.posts[1].time - webhook.posts[0].time >= 3


def test_a_table_that_is_created_again_is_still_watched(lake, watcher, webhook, orders):
    for n in range(3):
        lake.load(orders, [{"id": n}])
    watcher.start()
    watcher.metrics()
    watcher.kill()
    shutil.rmtree(lake.path(orders))
    lake.load(orders, [{"id": 1}, {"id": [1]}], "--schema", "id INT", *QUARANTINE)
    watcher.start()
    assert webhook.wait_for("quarantined")["version"] == 0


def test_a_change_is_alerted_even_if_the_log_was_cleaned_while_the_server_was_down(lake, watcher, webhook, orders):
    watcher.start()
    watcher.metrics()
    watcher.process.terminate()
    watcher.process.wait()
    lake.delta(orders).alter.add_columns([Field("sneaky", "string")])
    lake.load(orders, [{"id": 1}])
    lake.delta(orders).create_checkpoint()
    for version in (0, 1):
        lake.path(f"{orders}/_delta_log/{version:020}.json").unlink()
    lake.load(orders, [{"id": [1]}], *QUARANTINE)
    watcher.start()
    assert webhook.wait_for("outside_change")["version"] == 1 and webhook.wait_for("quarantined")


def test_a_damaged_table_hides_no_other(lake, watcher, webhook, orders):
    lake.write(f"lake/ods/damaged/_delta_log/{0:020}.json", "{")
    watcher.start()
    lake.load(orders, [{"id": [1]}], status=1)
    webhook.wait_for("refused")
    assert watcher.metrics()['table_unreadable{table="ods.damaged"}'] == 1
    assert watcher.log().count("cannot watch ods.damaged") == 1


def test_the_server_quotes_quarantined_records_on_request(lake, watcher, webhook, orders):
    watcher.start(alert="values = true")
    lake.load(orders, [{"id": ["private-value"]}], *QUARANTINE)
    assert webhook.wait_for("quarantined")["problems"][0]["examples"] == ['{"id": ["private-value"]}']
    assert b"private-value" not in stored(lake.path("lake/_lakegate"))


def test_a_running_stream_alerts_at_once_and_sends_the_sum_as_it_stops(lake, table, kafka, background, webhook):
    stream = background(*kafka.stream("--alert-url", webhook.url))
    kafka.send({"id": [0]})
    webhook.wait_for("quarantined")
    for count in (2, 3):
        kafka.send({"id": [count]})
        eventually(lambda count=count: lake.json("status", "t")["quarantined"] == count)
    stream.stop()
    assert [alert["records"] for alert in webhook.alerts()] == [1, 2]


def test_the_server_watches_a_bucket_and_keeps_its_place_there(lake, s3, watcher, webhook):
    orders = s3.url("lake/dwd/orders")
    lake.run("create", orders, "--schema", "id BIGINT")
    watcher.start(warehouse=s3.url("lake"))
    lake.load(orders, [{"id": [1]}], status=1)
    assert webhook.wait_for("refused")["table"] == "dwd.orders"
    watcher.kill()
    lake.load(orders, [{"id": [1]}], *QUARANTINE)
    watcher.start()
    assert webhook.wait_for("quarantined")["version"] == 1


def test_quiet_tables_in_a_bucket_are_polled_less_often_and_still_alert(lake, s3, relay, watcher, webhook):
    lake.run("sql", "--warehouse", s3.url("lake"), "-e", ";".join(f"CREATE TABLE t{n} (id BIGINT)" for n in range(50)))
    watcher.start(warehouse=s3.url("lake"), watch="")
    watcher.metrics()
    lake.load(s3.url("lake/t0"), [{"id": [1]}], status=1)
    watcher.metrics()
    relay.requests.clear()

    def polls(table):
        return sum(f"/{table}/_lakegate/events" in unquote(request.path) for request in relay.requests)

    eventually(lambda: polls("t0") >= 3)
    assert polls("t1") < polls("t0")
    lake.load(s3.url("lake/t1"), [{"id": [1]}], *QUARANTINE)
    assert webhook.wait_for("quarantined")["table"] == "t1"


def test_a_flood_of_bad_posts_is_a_few_messages_with_every_count(lake, watcher, webhook, orders):
    watcher.start(alert='repeat_after = "2s"')

    def post(n):
        return watcher.call("/v1/tables/dwd.orders/records", method="POST", json=[{"id": [n]}]).status_code

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(post, range(300))) == {422}
    assert watcher.call("/v1/tables/dwd.orders/check", method="POST", json=[{"id": [1]}]).status_code == 422
    assert watcher.metrics()['writes_total{table="dwd.orders",outcome="refused"}'] == 300
    eventually(lambda: sum(alert["occurrences"] for alert in webhook.alerts()) == 300)
    assert len(webhook.posts) < 8 and webhook.alerts()[0]["by"] == ["owner"]


def test_sql_alerts_on_statements_and_inserts(lake, table, webhook):
    statements = "ALTER TABLE t ADD COLUMNS (n INT); INSERT INTO t VALUES (1, 'private-value')"
    lake.run("sql", "-e", statements, "--alert-url", webhook.url, status=1)
    assert [alert["kind"] for alert in webhook.alerts()] == ["schema_change", "refused"]
    assert not any("private-value" in post.body for post in webhook.posts)


def test_a_constraint_that_fails_on_a_value_does_not_quote_it(lake, webhook):
    lake.run("create", "t", "--schema", "id STRING", "--set", "delta.constraints.numeric=CAST(id AS INT) > 0")
    report = json.loads(refuse(lake, "--alert-url", webhook.url, "--json").stdout)
    assert "private-value" in report["violations"][0]["reason"]
    assert "numeric" in webhook.wait_for("refused")["problems"][0]["reason"]
    assert "private-value" not in webhook.posts[0].body and b"private-value" not in stored(lake.path("t"))
