"""The crates depend on each other in the documented order, and the modules of a crate form no cycle."""

import re
from pathlib import Path

import pytest
from layers import Crate

ROOT = Path(__file__).parent.parent
CRATES = [manifest.parent.relative_to(ROOT).as_posix() for manifest in sorted(ROOT.glob("crates/*/Cargo.toml"))]
CRATES += ["jvm/native", "python"]


@pytest.mark.parametrize("crate", CRATES)
def test_modules_form_no_cycle(crate):
    cycles = Crate(ROOT / crate / "src").cycles()
    assert not cycles, "\n\n".join("\n".join(cycle) for cycle in cycles)


def test_each_crate_depends_only_on_those_above_it_in_the_manual():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    order = re.findall(r"^\| `(crates/\w+|jvm/native|python)` \|", page, re.MULTILINE)
    assert sorted(order) == sorted(CRATES)
    folders = dict(re.findall(r'^([\w-]+) = \{ path = "([^"]+)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE))
    for position, crate in enumerate(order):
        packages = re.findall(r"^(lakegate[\w-]*)[ .]", (ROOT / crate / "Cargo.toml").read_text(), re.MULTILINE)
        assert {folders[package] for package in packages} <= set(order[:position]), crate


def cycles_in(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return Crate(folder).cycles()


def test_a_cycle_is_found_through_re_exports_and_inline_paths(tmp_path):
    files = {
        "lib.rs": "mod a; mod b; pub use b::B;",
        "a.rs": "use crate::{B as Other}; pub struct A(Other);",
        "b/mod.rs": "mod inner; pub use inner::*;",
        "b/inner.rs": "pub struct B(Box<super::super::a::A>);",
    }
    assert cycles_in(tmp_path, files) == [["a uses B of b::inner", "b::inner uses A of a"]]


def test_a_child_may_not_use_a_parent_that_uses_it(tmp_path):
    files = {
        "lib.rs": "mod a;",
        "a/mod.rs": "mod child; pub struct Options; fn run() { child::work() }",
        "a/child.rs": "use super::Options; pub fn work() {}",
    }
    assert cycles_in(tmp_path, files) == [["a uses work of a::child", "a::child uses Options of a"]]


def test_tests_comments_and_strings_make_no_cycle(tmp_path):
    files = {
        "lib.rs": "mod a; mod b; #[cfg(test)] mod tests;",
        "a.rs": "use crate::b::B; pub struct A(B);",
        "b.rs": 'pub struct B; // crate::a::A\nconst S: &str = "crate::a::A"; #[cfg(test)] mod t { use crate::a::A; }',
    }
    assert cycles_in(tmp_path, files) == []
