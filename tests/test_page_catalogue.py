"""The page has Chinese for every code in the Rust source, and uses only the fields that come with it."""

import re
from pathlib import Path

import pytest

CRATES = Path(__file__).parent.parent / "crates"
STRING = r'"(?:[^"\\]|\\.)*"'


def source(path):
    return (CRATES / path).read_text(encoding="utf-8")


def snake_case(name):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def variants(path, enum):
    """The code of each variant of an enum, with the names of its fields."""
    indent, body = re.search(rf"^( *)(?:pub enum )?{enum} \{{\n(.*?)^\1\}}", source(path), re.M | re.S).groups()
    found = re.findall(rf"^{indent}    ([A-Z]\w+)(?: \{{(.*?)\}})?", body, re.M)
    return {snake_case(name): set(re.findall(r"(\w+):", fields)) for name, fields in found}


def named_arguments(function):
    """Those of each `error!` and `text!` in it, which become an error's fields."""
    code, names = re.sub(STRING, '""', function, flags=re.S), set()
    for start in re.finditer(r'(?:error!\(\s*\w+,|text!\()\s*""', code):
        depth = 0
        for token in re.finditer(r"[(\[{]|[)\]}]|,\s*(\w+)", code[start.end() :]):
            depth += (token[0] in "([{") - (token[0] in ")]}")
            if depth < 0:
                break
            if token[1] and depth == 0:
                names.add(token[1])
    return names


def error_fields():
    """For each code, the fields of each function that raises it."""
    found = {code: [set()] for code in re.findall(r'^ +[A-Z]\w+ "(\w+)" "', source("error/src/code.rs"), re.M)}
    for path in CRATES.glob("*/src/**/*.rs"):
        for function in re.split(r"\bfn \w+", source(path).split("mod tests {")[0]):
            for code in re.findall(r'error!\(\s*([A-Z]\w+),\s*"', function):
                found.get(snake_case(code), []).append(named_arguments(function))
    return found


def fields_used(entry):
    return [set(re.findall(r"\{(\w+)\}", template)) for template in ([entry] if isinstance(entry, str) else entry)]


@pytest.fixture
def page(visit):
    return visit(token=None, locale="zh-CN")


@pytest.fixture
def catalogue(page):
    return page.evaluate("import('./page/catalogue.js').then((module) => ({ ...module }))")


def test_every_error_is_translated_whichever_fields_it_has(catalogue):
    sent = error_fields()
    assert set(catalogue["ERRORS"]) == set(sent)
    for code, entry in catalogue["ERRORS"].items():
        assert fields_used(entry)[-1] == set(), code
        for used in fields_used(entry):
            assert any(used <= fields for fields in sent[code]), (code, used)


def test_every_reason_and_detail_is_translated_from_its_own_fields(catalogue):
    reasons, details = "rules/src/coded/reason.rs", "rules/src/coded/detail.rs"
    tables = {
        "REASONS": variants(reasons, "Reason"),
        "DETAILS": variants(details, "Detail") | variants(details, "RepairOutcome"),
    }
    for table, sent in tables.items():
        assert set(catalogue[table]) == set(sent)
        for code, entry in catalogue[table].items():
            assert set().union(*fields_used(entry)) == sent[code] - ({"text"} if code == "failed" else set()), code
    terms = {
        "problem": variants(reasons, "JsonProblem") | variants(reasons, "QuoteProblem"),
        "advice": variants(reasons, "ReadAdvice"),
        "option": variants(reasons, "Ambiguity"),
        "state": variants("lakegate/src/ledger/proposal.rs", "ProposalState"),
    }
    for field, values in terms.items():
        assert set(catalogue["TERMS"][field]) == set(values)


def test_every_remedy_and_label_is_chinese(page, catalogue):
    commands = variants("error/src/remedy.rs", "Command")
    options = re.findall(r'^    [A-Z]\w+ "(\w+)"$', source("error/src/remedy.rs"), re.M)
    assert set(catalogue["CONTROLS"]["run"]) < set(commands)
    assert set(catalogue["CONTROLS"]["set"]) < set(options)
    assert set(variants("error/src/remedy.rs", "Remedy")) == {"set", "run", "retry"}
    remedies = [{"action": "run", "command": command, "options": []} for command in commands]
    remedies += [{"action": "set", "option": option, "value": None} for option in options] + [{"action": "retry"}]
    hints = """async (remedies) => {
        const { errorText } = await import('./page/messages.js');
        return remedies.map((remedy) => errorText({ code: 'internal', remedies: [remedy] }).hint);
    }"""
    impacts = set(variants("rules/src/coded/detail.rs", "QueryImpact")) - {"wider_type", "same_schema", "compatible"}
    keys = [f"queries.{impact}" for impact in impacts]
    keys += [f"change.{kind}" for kind in variants("rules/src/change/mod.rs", "Action")]
    keys += [f"origin.{origin}" for origin in variants("rules/src/policy/resolve.rs", "SettingSource")]
    keys += variants("rules/src/findings.rs", "ViolationKind")
    labels = "async (keys) => { const { t } = await import('./page/i18n.js'); return keys.map((key) => t(key)); }"
    for text in page.evaluate(hints, remedies) + page.evaluate(labels, keys):
        assert re.search("[一-鿿]", text), text
