"""The review page in real Chromium."""

import re

from deltalake import Field
from pages import ORDERS, quarantine
from playwright.sync_api import expect
from watching import secret

MARKUP = "<img src=x onerror=alert(1)>"


def open_orders(page):
    page.locator("a.card", has_text="dwd.orders").click()
    return page.get_by_role("region", name="Proposal 1")


def test_from_a_quarantined_record_to_an_approved_change(lake, watcher, visit):
    page = visit(token=None)
    page.get_by_label("Token").fill("not-the-secret")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The server does not know this token.")
    page.get_by_label("Token").fill(secret("owner"))
    page.keyboard.press("Enter")
    attention = page.get_by_role("region", name="Needs attention")
    expect(attention).to_contain_text("Nothing waits")

    quarantine(watcher, [{"id": 1}, {"id": 2, "buyer": {"name": "李", "tier": "gold"}}])
    expect(page).to_have_title("(1) Warehouse · lakegate")
    attention.get_by_role("link", name="dwd.orders").click()
    expect(page.locator("mark")).to_have_text('"tier": "gold"')
    proposal = page.get_by_role("region", name="Proposal 1")
    expect(proposal.locator(".diff")).to_contain_text(re.compile('buyer.tier string.*"gold"'))
    expect(page.locator(".ghost")).to_contain_text("tier")
    expect(page.locator(".legend")).to_contain_text("Written 1Quarantined 1")
    proposal.get_by_role("button", name="Approve").click()
    expect(proposal.get_by_role("alert")).to_contain_text("needs a ticket")

    page.keyboard.type("DATA-")
    quarantine(watcher, [{"id": 3, "buyer": {"tier": "new"}}])
    expect(proposal).to_contain_text("2 records wait")
    page.keyboard.type("7")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Proposal 1 is approved. 2 records written.")
    expect(page.get_by_role("region", name="Quarantined records")).to_contain_text("No record is quarantined")
    expect(page.locator(".changes li").first).to_contain_text(re.compile("Approved.*DATA-7.*owner"))
    expect(proposal).to_have_count(0)
    rows = lake.query(ORDERS, "SELECT id, buyer['tier'] AS tier FROM t ORDER BY id")
    assert [(row["id"], row["tier"]) for row in rows] == [(1, None), (2, "gold"), (3, "new")]


def test_names_and_values_stay_text_and_a_rejection_can_ignore_them(lake, watcher, visit):
    quarantine(watcher, [{"id": 1, MARKUP: MARKUP}])
    page = visit()
    proposal = open_orders(page)
    assert "token" not in page.url
    expect(page.locator("mark")).to_have_text(f'"{MARKUP}": "{MARKUP}"')
    proposal.get_by_label("Reason").fill(MARKUP)
    proposal.get_by_label("Ticket").fill("T-1")
    proposal.get_by_role("checkbox").check()
    proposal.get_by_role("button", name="Reject").click()
    expect(page.locator(".changes q")).to_have_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert lake.query(ORDERS, "SELECT id FROM t") == [{"id": 1}]


def test_faults_are_marked_at_any_depth_and_in_csv(lake, watcher, visit):
    record = {"ID": "x", "items": [{"qty": "]"}], "tags": {"id": [1]}, "buyer": {"name": "id", "a.b": {"c": 1}}}
    quarantine(watcher, [record])
    quarantine(watcher, None, data="id,note\n7,hello\n", headers={"Content-Type": "text/csv"})
    page = visit()
    open_orders(page)
    marks = ["note: hello", '"ID": "x"', '"qty": "]"', '"id": [1]', '"a.b": {"c": 1}']
    expect(page.locator("mark")).to_have_text(marks)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Discard").last.click()
    expect(page.locator("mark")).to_have_text(marks[:1])
    assert lake.json("status", ORDERS)["quarantined"] == 1


def test_chinese_on_a_narrow_dark_screen(lake, watcher, visit):
    quarantine(watcher, [{"id": 1, "a_long_name" * 9: "y" * 300}])
    lake.delta(ORDERS).alter.add_columns([Field("theirs", "string")])
    page = visit(locale="zh-CN", color_scheme="dark", viewport={"width": 360, "height": 700})
    expect(page.get_by_role("region", name="待处理")).to_contain_text("1 次外部变更")
    overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
    assert page.evaluate(overflow) == 0
    open_orders(page)
    page.get_by_role("button", name="标为已知悉").click()
    expect(page.get_by_role("region", name="被其他引擎修改")).to_have_count(0)
    assert page.evaluate(overflow) == 0
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 20, 24)")
    page.get_by_role("button", name="浅色").click()
    page.get_by_role("button", name="English").click()
    page.reload()
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 248)")


def test_a_reader_sees_only_its_tables_and_hears_when_the_server_is_gone(watcher, visit):
    page = visit("ods")
    expect(page.locator("a.card strong")).to_have_text(["ods.events"])
    page.keyboard.press("/")
    page.keyboard.type("eve\n")
    expect(page.get_by_role("heading", name="ods.events")).to_be_visible()
    page.goto(f"{watcher.url}/#table=dwd.orders")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("dwd.orders.*ods"))
    watcher.kill()
    expect(page.locator("#offline")).to_contain_text("does not answer")


def test_part_of_a_proposal_can_wait(lake, watcher, visit):
    quarantine(watcher, [{"id": 1, "wanted": 1}, {"id": 2, "doubtful": 2}])
    page = visit()
    proposal = open_orders(page)
    proposal.get_by_label("Decide on doubtful").uncheck()
    proposal.get_by_label("Ticket").fill("T-1")
    proposal.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("region", name="Proposal 2").locator(".added")).to_have_text("+doubtful long")
    assert lake.query(ORDERS, "SELECT id, wanted FROM t") == [{"id": 1, "wanted": 1}]
