"""In either language, the page's lists are current, counted, and reach their end."""

import shutil
from pathlib import Path

from pages import ORDERS, poll, quarantine
from playwright.sync_api import expect

WRONG_TYPE, UNKNOWN = {"id": "x"}, {"coupon": 1}


def test_the_list_follows_the_quarantine_while_its_count_stays(lake, watcher, orders, say):
    quarantine(watcher, [{"id": "first"}, {"id": "second"}])
    page = orders(paused=True)
    expect(page.locator("mark")).to_have_text(['"id": "first"', '"id": "second"'])
    lake.run("quarantine", "discard", ORDERS, "--id", "1-2")
    quarantine(watcher, [{"id": "third"}])
    poll(page)
    expect(page.locator("mark")).to_have_text(['"id": "third"', '"id": "first"'])

    quarantine(watcher, [{"id": "fourth"}])
    poll(page)
    announcement = page.get_by_role("button", name=say("Show 1 new", "显示 1 条新记录"))
    expect(announcement).to_be_visible()
    expect(page.locator("mark")).to_have_count(2)
    announcement.click()
    expect(page.locator("mark")).to_have_count(3)


def test_the_last_filter_wins_over_a_slow_answer(watcher, orders):
    quarantine(watcher, [WRONG_TYPE, UNKNOWN])
    page, slow = orders(), []
    page.route("**/quarantine?*kind=type_mismatch*", lambda route: slow.append(route))
    with page.expect_request("**/quarantine?*kind=type_mismatch*"):
        page.locator("select").select_option("type_mismatch")
    page.locator("select").select_option("unknown_field")
    expect(page.locator("mark")).to_have_text(['"coupon": 1'])
    with page.expect_request_finished(lambda request: "type_mismatch" in request.url):
        slow[0].continue_()
    poll(page)
    assert page.locator("mark").all_inner_texts() == ['"coupon": 1']


def test_a_thousand_records_take_one_click_and_filters_have_counts(lake, watcher, orders, say):
    quarantine(watcher, [WRONG_TYPE] * 990 + [UNKNOWN] * 9 + [WRONG_TYPE | UNKNOWN])
    page = orders()
    options = say(
        ["Any fault (1,000)", "Unknown field (10)", "Wrong type (991)"],
        ["所有问题（1,000）", "未知字段（10）", "类型不符（991）"],
    )
    expect(page.locator("option:nth-child(-n + 3)")).to_have_text(options)
    expect(page.locator("section.quarantine")).to_contain_text(say("10 of 1,000 shown", "已显示 10 条，共 1,000 条"))
    page.get_by_role("button", name=say("Show all 1,000", "显示全部 1,000 条")).click()
    expect(page.locator(".records > li")).to_have_count(1000)

    page.locator("select").select_option("unknown_field")
    expect(page.locator(".records > li")).to_have_count(10)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name=say("Discard these 10", "丢弃这 10 条")).click()
    expect(page.locator("option:checked")).to_have_text(say("Unknown field (0)", "未知字段（0）"))
    assert lake.json("status", ORDERS)["quarantined"] == 990


def test_the_timeline_says_where_it_is_cut_and_goes_on(watcher, orders, say):
    for _ in range(104):
        watcher.call("/v1/tables/dwd.orders/acknowledge", method="POST").raise_for_status()
    page = orders()
    timeline = page.locator(".changes")
    expect(timeline.locator("li")).to_have_count(100)
    notice = timeline.get_by_text(say("These are the latest 100.", "以上是最近 100 条。"))
    expect(notice).to_be_visible()
    timeline.get_by_role("button", name=say("Show older", "显示更早的记录")).click()
    expect(timeline.locator("li")).to_have_count(105)
    expect(timeline.locator(".more")).to_be_hidden()
    (oldest,) = watcher.call("/v1/tables/dwd.orders/history?decisions&skip=104").json()
    assert oldest["version"] == 0


def test_records_that_the_last_release_quarantined_are_counted(lake, watcher):
    shutil.copytree(Path(__file__).parent / "fixtures/0.1.0/reviewed", lake.path("lake/old"))
    records = lake.lines("quarantine", "list", "lake/old")
    kinds = [kind for record in records for kind in {fault["kind"] for fault in record["faults"]}]
    watcher.start()
    counts = watcher.call("/v1/tables/old/quarantine/counts").json()
    assert records and counts["kinds"] == {kind: kinds.count(kind) for kind in kinds}
