"""A decision covers only what was shown, and finishes beside a steady writer."""

import itertools
import json
import subprocess
import threading
from contextlib import contextmanager

import lakegate
import pytest
from delta_logs import Log, mapped, metadata, protocol
from deltalake import Field
from services import eventually

ORDERS = "lake/dwd/orders"
QUARANTINE = ("--on-violation", "quarantine")


def hide_card(lake, how="lakegate.ignore=card"):
    """Leaves proposal 1 showing `channel` alone, though its record has `card` too."""
    lake.run("create", ORDERS, "--schema", "id BIGINT, pan STRING", "--layer", "dwd")
    lake.load(ORDERS, [{"id": 1, "channel": "app", "card": "4000"}], *QUARANTINE)
    lake.run("policy", ORDERS, "--set", how, "--by", "ann", status=1)
    lake.run("approve", ORDERS, 2, "--by", "bob")


def shown(lake, number=1):
    proposal = lake.json("proposals", ORDERS, number)
    return [change["path"] for change in proposal["changes"]], proposal["digest"]


@pytest.fixture(params=["cli", "http", "python"])
def decide(request, lake, watcher):
    """Decides on proposal 1, and returns the refusal's code if there is one."""

    def by_cli(verb, digest):
        command = [lake.binary, verb, ORDERS, "1", "--expect", digest, "--reason", "why", "--json"]
        done = subprocess.run(command, cwd=lake.folder, capture_output=True, text=True)
        return json.loads(done.stdout)["code"] if done.returncode == 1 else done.check_returncode()

    def by_http(verb, digest):
        body = {"expect": digest, "reason": "why"}
        answer = watcher.call(f"/v1/tables/dwd.orders/proposals/1/{verb}", method="POST", json=body)
        return answer.json()["code"] if answer.status_code == 409 else answer.raise_for_status()

    def by_python(verb, digest):
        try:
            getattr(lakegate.Table(lake.path(ORDERS)), verb)(1, expect=digest, reason="why")
        except lakegate.Refused as refusal:
            return refusal.code

    watcher.start()
    return {"cli": by_cli, "http": by_http, "python": by_python}[request.param]


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_proposal_that_changed_since_it_was_shown_is_not_decided(lake, decide, verb):
    hide_card(lake)
    paths, digest = shown(lake)
    assert paths == ["channel"]
    lake.run("policy", ORDERS, "--unset", "lakegate.ignore")
    for stale in (digest, ""):
        assert decide(verb, stale) == "proposal_changed"
    assert lake.json("proposals", ORDERS, 1)["state"] == "open"

    paths, digest = shown(lake)
    assert paths == ["channel", "card"]
    lake.load(ORDERS, [{"id": 2}, {"id": 3, "channel": "web"}], *QUARANTINE)
    assert decide(verb, digest) is None
    assert ("card" in lake.run("schema", ORDERS).stdout) == (verb == "approve")


def test_a_digest_belongs_to_one_table(lake):
    for table in ("test", "prod"):
        lake.run("create", table, "--schema", "id BIGINT", "--layer", "dwd")
        lake.load(table, [{"x": 1}], *QUARANTINE)
    digest = lake.json("proposals", "test", 1)["digest"]
    assert f"--expect {digest}" in lake.run("proposals", "test", 1).stderr
    lake.fails("proposal_changed", "approve", "prod", 1, "--expect", digest)
    lake.run("approve", "test", 1, "--expect", digest)


def test_a_policy_that_would_now_loosen_more_has_another_digest(lake):
    lake.run("create", ORDERS, "--schema", "id BIGINT", "--layer", "dwd", "--set", "lakegate.ignore=card")
    lake.run("policy", ORDERS, "--set", "lakegate.ignore=card,pin", "--by", "ann", status=1)
    _, digest = shown(lake)
    lake.run("policy", ORDERS, "--unset", "lakegate.ignore")
    lake.fails("proposal_changed", "approve", ORDERS, 1, "--expect", digest, "--by", "bob").names("gains card")


def test_a_closed_proposal_shows_what_was_decided(lake):
    hide_card(lake)
    before = shown(lake)
    lake.run("approve", ORDERS, 1)
    assert shown(lake) == before


def test_a_rejection_ignores_no_field_that_was_not_shown(lake):
    hide_card(lake, "lakegate.aliases=card=pan")
    lake.run("reject", ORDERS, 1, "--ignore", "--reason", "unwanted")
    assert lake.query(ORDERS) == [{"id": 1, "pan": "4000"}]


def test_only_the_outside_changes_that_were_seen_are_acknowledged(lake):
    lake.load("t", [{"id": 1}])
    for name in ("seen", "unseen"):
        lake.delta("t").alter.add_columns([Field(name, "string")])
    left = lakegate.Table(lake.path("t")).status(acknowledge=True, through=1)["outside_changes"]
    assert [change["version"] for change in left] == [2]
    lake.run("status", "t", "--acknowledge", "--through", 9, status=2)
    assert "add unseen" in lake.run("status", "t", "--acknowledge", "--check").stdout
    lake.run("status", "t", "--acknowledge", "--through", 1, "--check")


def test_another_engines_rename_is_no_drop(lake):
    log, properties = Log(lake.path("t")), {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "1"}
    old = mapped("uid", "long", 1)
    log.commit(protocol(both=["columnMapping"]), metadata([old], properties))
    lake.load("t", [{"uid": 1}])
    log.commit(metadata([old | {"name": "user_id"}], properties))
    (outside,) = lake.json("status", "t")["outside_changes"]
    assert outside["changes"] == [
        {"kind": "rename", "path": "uid", "type": None, "detail": "to user_id", "new_name": "user_id"}
    ]


@pytest.mark.parametrize(
    ("validation", "record", "streams", "advice"),
    [
        ("strict", {"coupon": "x"}, "restart", "must restart"),
        ("lenient", {"coupon": "x"}, "skip_change_commits", "skipChangeCommits=true"),
        ("strict", {"n": 1 << 40}, "new_checkpoint", "a new checkpoint"),
    ],
)
def test_a_reviewer_is_told_what_becomes_of_streaming_readers(lake, webhook, validation, record, streams, advice):
    lake.run("create", "t", "--schema", "n INT", "--layer", "dwd", "--set", f"lakegate.validation={validation}")
    lake.load("t", [record], *QUARANTINE, "--alert-url", webhook.url)
    proposal, text = lake.json("proposals", "t", 1), lake.run("proposals", "t", 1).stdout
    is_safe = streams == "restart"
    assert (proposal["streams"], proposal["breaks_queries"], proposal["breaks_readers"]) == (
        streams,
        False,
        not is_safe,
    )
    assert advice in text and ("safe" in text) == is_safe
    assert webhook.alerts("proposal")[0]["streams"] == streams
    assert advice in webhook.posts[0].json["text"]


def test_a_policy_that_locks_readers_out_is_not_called_safe(lake):
    lake.run("create", "t", "--schema", "n INT", "--layer", "dwd")
    lake.run("policy", "t", "--set", "delta.enableTypeWidening=true", status=1)
    assert "can break: queries fail in engines that lack" in lake.run("proposals", "t", 1).stdout


@contextmanager
def posting(watcher, record):
    """Posts without a pause. Yields the ids that were committed."""
    done, ids, committed = threading.Event(), itertools.count(-1, -1), []

    def post():
        while not done.is_set():
            body, route = {"id": next(ids), **record}, "/v1/tables/dwd.orders/records?on_violation=quarantine"
            if watcher.call(route, method="POST", json=body).ok:
                committed.append(body["id"])

    watcher.start()
    clients = [threading.Thread(target=post) for _ in range(2)]
    for client in clients:
        client.start()
    try:
        eventually(lambda: committed)
        yield committed
    finally:
        done.set()
        for client in clients:
            client.join()


def statement(change):
    return ["sql", "--warehouse", "lake", "-e", f"ALTER TABLE dwd.orders {change}"]


REVIEWED = ["lakegate.evolution=review", "lakegate.validation=lenient"]
COMPACTING = "delta.autoOptimize.autoCompact=true"
REPLACE = "INSERT INTO dwd.orders REPLACE WHERE length(sha2(note, 512)) > 0 AND id = 7 VALUES (7, 'new', 'x')"
ROWS = 30_000


@pytest.mark.parametrize(
    ("settings", "command"),
    [
        (REVIEWED, ["approve", ORDERS, 1]),
        ([*REVIEWED, COMPACTING], ["approve", ORDERS, 1]),
        (["lakegate.evolution=auto"], statement("ADD CONSTRAINT c CHECK (length(sha2(note, 512)) > 0)")),
        (["lakegate.evolution=auto"], statement("ALTER COLUMN note SET NOT NULL")),
        (["lakegate.evolution=auto"], ["sql", "--warehouse", "lake", "-e", REPLACE]),
        (["lakegate.evolution=auto", COMPACTING], ["alter", ORDERS, "--type", "id STRING", "--rewrite"]),
    ],
    ids=["approve", "approve while compacting", "constraint", "not null", "replace", "retype while compacting"],
)
def test_a_decision_finishes_beside_a_steady_writer(lake, watcher, settings, command):
    record = {"note": "n", "coupon": "x"}
    lake.run("create", ORDERS, "--schema", "id BIGINT, note STRING", *(f"--set={it}" for it in settings))
    lake.load(ORDERS, [{"id": n, **record} for n in range(ROWS)])
    with posting(watcher, record) as committed:
        lake.run(*command)
    (counts,) = lake.query(ORDERS, "SELECT count(*) AS n, count(DISTINCT id) AS ids, count(coupon) AS coupons FROM t")
    total = ROWS + len(committed) - lake.json("status", ORDERS)["quarantined"]
    assert counts == {"n": total, "ids": total, "coupons": total}
