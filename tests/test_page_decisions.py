"""In either language, the page decides only what its reviewer saw and meant, and under their own name."""

import re

import pytest
from deltalake import Field
from pages import ORDERS, poll, quarantine
from playwright.sync_api import expect
from watching import secret


@pytest.fixture(autouse=True)
def no_tickets(lake, visit):
    lake.run("policy", ORDERS, "--set", "lakegate.requireTicket=false", "--by", "ann", status=1)
    lake.run("approve", ORDERS, 1, "--by", "bob", "--ticket", "T-0")


def states(lake):
    return [proposal["state"] for proposal in lake.lines("proposals", ORDERS)][1:]


def card(page, say, number):
    return page.get_by_role("region", name=say(f"Proposal {number}", f"提案 {number}"))


def button(scope, say, english):
    chinese = {"Approve": "批准", "Reject": "驳回", "Sign out": "退出", "Mark as seen": "标为已知悉", "Dismiss": "关闭"}
    return scope.get_by_role("button", name=say(english, chinese[english]), exact=True)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def posts(page):
    """The bodies that the page posts from now on."""
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data_json))
    return sent


def ignore(lake, field):
    proposal = lake.json("policy", ORDERS, "--set", f"lakegate.ignore={field}", "--by", "ann", status=1)["proposal"]
    lake.run("approve", ORDERS, proposal, "--by", "bob")


def test_a_field_that_was_not_shown_is_not_approved(lake, watcher, orders, say):
    quarantine(watcher, [{"id": 1, "channel": "app", "card": "4000"}])
    ignore(lake, "card")
    page = orders(paused=True)
    proposal = card(page, say, 2)
    expect(proposal.locator(".added")).to_have_text(["+channel string"])
    lake.run("policy", ORDERS, "--unset", "lakegate.ignore")
    button(proposal, say, "Approve").click()
    expect(proposal.get_by_role("alert")).to_contain_text(say("has changed since it was shown", "已发生变化"))
    expect(proposal.locator(".added")).to_have_text(["+channel string", "+card string"])
    expect(proposal).to_contain_text(say("Read it again", "请重新查看"))
    assert states(lake)[0] == "open"


def test_a_change_that_was_not_shown_is_not_marked_as_seen(lake, orders, say):
    lake.delta(ORDERS).alter.add_columns([Field("early", "string")])
    page = orders(paused=True)
    lake.delta(ORDERS).alter.add_columns([Field("late", "string")])
    button(page, say, "Mark as seen").click()
    expect(page.locator(".outside .added")).to_have_text(["+late string"])


def test_a_double_click_approves_one_proposal(lake, watcher, orders, say):
    for field in "abc":
        quarantine(watcher, [{field: 1}])
    page = orders(paused=True)
    sent, place = posts(page), middle(button(card(page, say, 2), say, "Approve"))
    page.mouse.click(*place)
    expect(card(page, say, 2)).to_have_count(0)
    assert middle(button(card(page, say, 3), say, "Approve")) == place
    page.clock.run_for(1500)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    poll(page)
    assert len(sent) == 1
    assert states(lake) == ["approved", "open", "open"]


def test_a_click_just_after_the_cards_moved_does_nothing(lake, watcher, orders, say):
    for field in "ab":
        quarantine(watcher, [{field: 1}])
    page = orders(paused=True)
    sent, place = posts(page), middle(button(card(page, say, 2), say, "Approve"))
    page.mouse.click(*place)
    expect(card(page, say, 2)).to_have_count(0)
    page.mouse.click(*place)
    page.clock.run_for(1500)
    lake.delta(ORDERS).alter.add_columns([Field("theirs", "string")])
    poll(page)
    expect(page.locator(".outside")).to_be_visible()
    page.mouse.click(*middle(button(card(page, say, 3), say, "Approve")))
    page.clock.run_for(1500)
    assert len(sent) == 1
    button(card(page, say, 3), say, "Approve").click()
    expect(card(page, say, 3)).to_have_count(0)
    assert states(lake) == ["approved", "approved"]


def test_what_was_typed_outlasts_another_language_and_another_reviewer(lake, watcher, orders, say):
    quarantine(watcher, [{"a": 1, "b": 2}])
    page = orders()
    page.locator("[name=ticket]").fill("DATA-9")
    page.locator("[name=reason]").fill("一段很长的理由")
    for _ in range(2):
        before = page.locator(".proposal").element_handle()
        page.locator("#language").click()
        before.wait_for_element_state("hidden")
        expect(page.locator("[name=ticket]")).to_have_value("DATA-9")

    lake.run("reject", ORDERS, 2, "--only", "a", "--by", "李雷", "--reason", "private")
    poll(page)
    closed = card(page, say, 2)
    expect(closed).to_contain_text(re.compile(say("李雷 rejected this", "李雷 已驳回") + ".*private"))
    expect(closed.locator(".added")).to_have_text(["+a long"])
    expect(button(closed, say, "Approve")).to_have_count(0)
    for number in (2, 3):
        expect(card(page, say, number).locator("[name=reason]")).to_have_value("一段很长的理由")
        expect(card(page, say, number).locator("[name=reason]")).to_be_visible()
    button(closed, say, "Dismiss").click()
    expect(closed).to_have_count(0)


def sign_in(page, token):
    page.locator("input[type=password]").fill(secret(token))
    page.get_by_role("checkbox").check()
    page.keyboard.press("Enter")
    expect(page.locator(".user")).to_have_text(token)


def test_a_sign_out_reaches_every_tab(lake, watcher, visit, say):
    quarantine(watcher, [{"coupon": 1}])
    first = visit(token=None, locale=say("en-US", "zh-CN"))
    sign_in(first, "owner")
    remembered, linked = first.context.new_page(), first.context.new_page()
    remembered.goto(f"{watcher.url}/#table=dwd.orders")
    remembered.locator("[name=reason]").fill("the owner's own words")
    linked.goto(f"{watcher.url}/#token={secret('owner')}")
    expect(linked.locator(".user")).to_have_text("owner")

    button(first, say, "Sign out").click()
    sign_in(first, "mei")
    for tab in (remembered, linked):
        expect(tab.get_by_role("alert")).to_have_text(re.compile(say("signed out in another tab", "另一个标签页退出")))
        expect(tab.locator("body")).not_to_contain_text(re.compile("owner|orders|coupon"))
    sign_in(remembered, "mei")
    expect(remembered.locator("[name=reason]")).to_have_value("")
    expect(first.locator(".user")).to_have_text("mei")


def test_a_tab_that_missed_the_sign_out_does_not_act_as_the_next_person(lake, watcher, visit, say):
    quarantine(watcher, [{"coupon": 1}])
    page = visit(token=None, locale=say("en-US", "zh-CN"))
    sign_in(page, "owner")
    page.locator("a.card", has_text="dwd.orders").click()
    approve, sent = button(page, say, "Approve").element_handle(), posts(page)
    # A tab hears nothing of its own writes, as a frozen one hears nothing of another's.
    replace_and_click = "(button, secret) => { localStorage.setItem('lakegate.token', secret); button.click(); }"
    approve.evaluate(replace_and_click, secret("mei"))
    expect(page.locator("form.sign-in")).to_be_visible()
    assert (sent, states(lake)) == ([], ["open"])


@pytest.mark.parametrize(("gone", "added", "left"), [("c", ["a", "b"], []), ("a", ["b"], ["open"])])
def test_a_field_that_left_the_card_is_not_sent(lake, watcher, orders, say, gone, added, left):
    quarantine(watcher, [{"a": 1, "b": 2, "c": 3}])
    page = orders()
    proposal, sent = card(page, say, 2), posts(page)
    proposal.get_by_label(say("Decide on c", "包含 c")).uncheck()
    ignore(lake, gone)
    poll(page)
    expect(proposal.locator(".added")).to_have_count(2)
    button(proposal, say, "Approve").click()
    expect(proposal).to_have_count(0)
    assert gone not in sent[0].get("only", [])
    assert [field.name for field in lake.delta(ORDERS).schema().fields][4:] == added
    assert states(lake)[2:] == left


def test_a_card_says_what_it_changes(lake, watcher, orders, say):
    columns = ", ".join(f"c{n} INT" for n in range(40))
    edits = ["--rename", "id=order_id", "--drop", "tags", "--type", "items.qty BIGINT"]
    lake.run("alter", ORDERS, *edits, *(f"--add={it}" for it in columns.split(", ")), "--rewrite", status=1)
    proposal = card(orders(), say, 2)
    expect(proposal.locator(".change-counts")).to_have_text(
        say(
            "43 changes · 1 renamed · 1 dropped · 1 with a new type · 40 added",
            "共 43 项变更 · 重命名 1 项 · 删除 1 项 · 修改类型 1 项 · 新增 40 项",
        )
    )
    renamed = say("renamed, and keeps its values", "重命名，保留原有的值")
    expect(proposal.locator(".edited")).to_have_text([f"~id → order_id {renamed}", "~items.element.qty integer → long"])
    expect(proposal.locator(".removed")).to_have_count(1)


def test_a_card_says_what_a_widening_does_to_streams(watcher, orders, say):
    quarantine(watcher, [{"items": [{"qty": 1 << 40}]}])
    proposal = card(orders(), say, 2)
    expect(proposal.locator(".chip.bad")).to_have_text(say("stops streaming readers permanently", "会永久中断流式读取"))
    expect(proposal).to_contain_text(say("a new checkpoint", "新的 checkpoint"))


def test_ignoring_names_the_fields_whose_values_go(lake, watcher, orders, say):
    quarantine(watcher, [{"id": 1, "card": 1, "pin": 2}, {"id": 2, "channel": 3}])
    proposal = card(orders(), say, 2)
    expect(proposal.locator("label.check:visible")).to_contain_text(say("card, pin, channel", "card、pin、channel"))
    proposal.get_by_label(say("Decide on channel", "包含 channel")).uncheck()
    proposal.get_by_label(say("drop the values of card, pin, from now on", "丢弃 card、pin 的值")).check()
    proposal.locator("[name=reason]").fill("private")
    button(proposal, say, "Reject").click()
    expect(proposal).to_have_count(0)
    assert lake.delta(ORDERS).metadata().configuration["lakegate.ignore"].replace(" ", "") == "card,pin"
