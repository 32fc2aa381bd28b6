"""The review page in real Chromium, over a warehouse with the reviewed table `dwd.orders`."""

import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright
from watching import secret

ORDERS = "lake/dwd/orders"
SECOND_REVIEWER = '[[tokens]]\nname = "mei"\nsecret_env = "MEI"\nroles = ["read", "approve"]\ntables = ["*"]'


@pytest.fixture(scope="module")
def browser():
    names = [
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Chromium is missing: run `scripts/setup test`"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def visit(lake, watcher, browser):
    """Opens the page. It must throw no error, break no rule of its security policy, and ask no other host."""
    columns = "id BIGINT, buyer STRUCT<name: STRING>, items ARRAY<STRUCT<qty: INT>>, tags MAP<STRING, INT>"
    lake.run("create", ORDERS, "--schema", columns, "--layer", "dwd", "--env", "prod")
    lake.run("create", "lake/ods/events", "--schema", "id BIGINT", "--layer", "ods")
    lake.env["MEI"] = secret("mei")
    watcher.start(SECOND_REVIEWER)
    contexts, faults = [], []

    def open_page(token="owner", paused=False, **options):
        contexts.append(browser.new_context(**{"locale": "en-US", **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(watcher.url) or faults.append(request.url))
        if paused:
            page.clock.install(time=0)
            page.clock.pause_at(time.time())
        page.goto(f"{watcher.url}/#token={secret(token)}" if token else watcher.url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(params=["en", "zh"])
def say(request):
    """Picks the English or the Chinese of two texts, in turn."""
    return lambda english, chinese: english if request.param == "en" else chinese


@pytest.fixture
def orders(visit, say):
    """Opens the table's view. With `paused`, the page's timers run only when the test moves its clock."""

    def open_table(paused=False):
        page = visit(locale=say("en-US", "zh-CN"), paused=paused, viewport={"width": 1280, "height": 1200})
        page.locator("a.card", has_text="dwd.orders").click()
        expect(page.locator(".columns")).to_be_visible()
        return page

    return open_table


def poll(page):
    """Makes the page look at the table now, as it does when its tab comes to the front."""
    with page.expect_response("**/v1/tables/dwd.orders"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def quarantine(server, records, **options):
    answer = server.call(
        "/v1/tables/dwd.orders/records?on_violation=quarantine", method="POST", json=records, **options
    )
    assert answer.json()["quarantined"], answer.text
