"""What the server says reaches a Chinese page in Chinese, and users' values stay as they are."""

import re
import shutil
from pathlib import Path

from pages import ORDERS, quarantine
from playwright.sync_api import expect

RELEASED = Path(__file__).parent / "fixtures/0.1.0-ledger-2/reviewed"
ENGLISH = re.compile(r"\b(?:is|are|was|has|the|not|of|to|from|it|for|with|and|an|after|expected|set|go|goes)\b")


def open_table(visit, watcher, name="dwd.orders"):
    page = visit(locale="zh-CN")
    expect(page.locator("a.card").first).to_be_visible()
    page.goto(f"{watcher.url}/#table={name}")
    return page


def assert_no_english(page):
    assert ENGLISH.findall(page.locator("body").inner_text()) == []


def test_reasons(watcher, visit):
    quarantine(watcher, [{"id": "x", "buyer": 7, "items": 1}])
    quarantine(watcher, None, data='{"id" 1}\n[]\n', headers={"Content-Type": "application/x-ndjson"})
    quarantine(watcher, None, data="id,buyer\n1,\n2,\n3,a\\,b\n4,\n", headers={"Content-Type": "text/csv"})
    page = open_table(visit, watcher)
    for reason in [
        "应为 long",
        "应为对象",
        "应为数组",
        "不是有效的 JSON：键之后应为 :（第 7 个字符）",
        "不是 JSON 对象",
        "有 3 个单元格，而表头有 2 个；若分隔符由反斜杠转义，请在加载时将 escape 选项设为 backslash",
    ]:
        expect(page.locator(".records")).to_contain_text(reason)
    assert_no_english(page)


def test_details_and_effects(lake, watcher, visit):
    lake.load(ORDERS, [{"id": 1, "tags": {"a": 1}}, {"id": 2, "tags": {"b": 2}}])
    lake.run("policy", ORDERS, "--layer", "ods", "--by", "mei", status=1)
    lake.run("alter", ORDERS, "--drop", "tags", "--rewrite", "--by", "mei", status=1)
    lake.run("restore", ORDERS, "--to", 0, "--by", "mei", "--ticket", "T-1")
    lake.load(ORDERS, [{"id": 3, "tags": {"c": 3}}])
    lake.run("alter", ORDERS, "--add", "note STRING AFTER id", "--by", "mei", status=1)
    lake.run("reject", ORDERS, 3, "--by", "李雷", "--reason", "不需要")
    page = open_table(visit, watcher)
    for detail in [
        "设置 lakegate.layer=ods",
        "lakegate.evolution 由 review 改为 auto",
        "将丢失 tags 的 2 个值（按提出时统计）",
        "引用了被删除或重命名字段的查询会失败。",
        "恢复版本 0 的数据和表结构",
        "行数由 2 变为 0",
        "已驳回：新增 note string（置于 id 之后）",
    ]:
        expect(page.locator("main")).to_contain_text(detail)
    assert_no_english(page)


def test_refusals(lake, watcher, visit):
    lake.run("policy", ORDERS, "--set", "lakegate.ticketPattern=DATA-[0-9]+", "--ticket", "T-1")
    quarantine(watcher, [{"id": 1, "coupon": "满减", "card": "4000"}])
    lake.run("policy", ORDERS, "--set", "lakegate.ignore=card", "--by", "mei", status=1)
    lake.run("approve", ORDERS, 2, "--by", "ann", "--ticket", "DATA-1")
    page = open_table(visit, watcher)
    proposal = page.get_by_role("region", name="提案 1")

    def assert_refused(ticket, message):
        proposal.get_by_label("工单").fill(ticket)
        proposal.get_by_role("button", name="批准").click()
        expect(proposal.get_by_role("alert")).to_contain_text(message)
        assert_no_english(page)

    assert_refused("$&{pattern}", "工单号“$&{pattern}”不符合此表要求的格式 DATA-[0-9]+请在“工单”一栏填写。")
    # The page must not learn of what others do before it sends its own decision.
    page.route("**/v1/tables/dwd.orders", lambda route: route.abort())
    lake.run("policy", ORDERS, "--unset", "lakegate.ignore", "--ticket", "DATA-1")
    assert_refused("DATA-2", "提案 1 在显示之后已发生变化，本次操作未生效。请按现在显示的内容重新查看提案。")
    version = lake.json("reject", ORDERS, 1, "--by", "李雷", "--reason", "不要")["version"]
    assert_refused("DATA-2", f"提案 1 已驳回（操作者 李雷，版本 {version}）")
    page.unroute_all()

    page.goto(f"{watcher.url}/#table=dwd.none")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("表 dwd.none 不存在。")
    lake.write("lake/ods/events/_delta_log/00000000000000000001.json", "damaged")
    page.goto(f"{watcher.url}/#")
    alert = page.get_by_role("region", name="待处理").get_by_role("alert")
    expect(alert).to_contain_text("ods.events: 表的文件缺失或已损坏。原因见服务器日志")
    assert_no_english(page)
    alert.get_by_text("英文原文").click()
    expect(alert.locator("[lang=en]")).to_contain_text("damaged: ", use_inner_text=True)


def test_what_an_earlier_release_stored_keeps_its_sentence(lake, watcher, visit):
    shutil.copytree(RELEASED, lake.path("lake/dwd/old"))
    faults = [fault for record in lake.lines("quarantine", "list", "lake/dwd/old") for fault in record["faults"]]
    assert not any("code" in fault for fault in faults)
    stored = next(fault["reason"] for fault in faults if fault["kind"] == "too_large")
    page = open_table(visit, watcher, "dwd.old")
    expect(page.locator(".fault", has_text="记录过大").locator("q", has_text=stored).first).to_be_visible()
    expect(page.locator(".changes")).to_contain_text("set lakegate.")


def test_english_names_the_pages_own_controls(lake, watcher, visit):
    lake.run("policy", ORDERS, "--set", "lakegate.ticketPattern=DATA-[0-9]+", "--ticket", "T-1")
    quarantine(watcher, [{"id": 1, "coupon": "x"}])
    page = visit()
    page.locator("a.card", has_text="dwd.orders").click()
    page.get_by_label("Ticket").fill("T-2")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert").locator("small")).to_have_text("Fill in the Ticket field.")
