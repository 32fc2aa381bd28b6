"""Reads which Rust modules use which, from the source alone, and finds the cycles among them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

RustPath = tuple[str, ...]

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""", re.DOTALL
)
TEST_ONLY = re.compile(r"#\[cfg\((?:all\()?test\b[^\]]*\]")
USE = re.compile(r"(\bpub(?:\([^)]*\))?\s+)?\buse\s+([\w:{][^;]*);")
DEFINITION = re.compile(r"\b(?:struct|enum|trait|type|fn|const|static)\s+(\w+)")


@dataclass
class Module:
    children: set[str] = field(default_factory=set)
    defined: set[str] = field(default_factory=set)
    imports: dict[str, RustPath] = field(default_factory=dict)
    globs: list[RustPath] = field(default_factory=list)
    used: set[RustPath] = field(default_factory=set)


def without_tests(code: str) -> str:
    while attribute := TEST_ONLY.search(code):
        depth, end = 0, attribute.end()
        for end in range(attribute.end(), len(code)):
            depth += (code[end] in "{([") - (code[end] in "})]")
            if depth <= 0 and code[end] in ";}":
                break
        code = code[: attribute.start()] + code[end + 1 :]
    return code


def imports_of(tree: str) -> Iterator[tuple[str, RustPath]]:
    """Flattens `a::{b, c as d}` into each name that it binds and that name's path."""
    prefixes: list[RustPath] = [()]
    for leaf, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        text, _, alias = leaf.partition(" as ")
        path = prefixes[-1] + tuple(re.findall(r"\w+|\*", text))
        if delimiter == "{":
            prefixes.append(path)
            continue
        if text.strip():
            path = path[:-1] if path[-1] == "self" else path
            yield alias.strip() or path[-1], path
        if delimiter == "}":
            prefixes.pop()


def parse(source: str) -> Module:
    code = without_tests(COMMENT_OR_LITERAL.sub(" ", source))
    body = USE.sub("", code)
    module = Module(children=set(re.findall(r"\bmod\s+(\w+)\s*;", body)), defined=set(DEFINITION.findall(body)))
    body = re.sub(r"\bmod\s+\w+\s*;", "", body)
    words = set(re.findall(r"\w+", body))
    for is_public, tree in USE.findall(code):
        for name, path in imports_of(tree):
            if name == "*":
                module.globs.append(path[:-1])
            else:
                module.imports[name] = path
            # A re-export is no dependency unless the module's own code uses it.
            if not is_public or name in words:
                module.used.add(path[:-1] if name == "*" else path)
    module.used.update(tuple(path.split("::")) for path in re.findall(r"(?<![\w:])\w+(?:::\w+)+", body))
    return module


class Crate:
    def __init__(self, source: Path) -> None:
        self.modules: dict[RustPath, Module] = {}
        self.read((), source / "lib.rs", source)

    def read(self, name: RustPath, file: Path, folder: Path) -> None:
        self.modules[name] = parse(file.read_text(encoding="utf-8"))
        for child in self.modules[name].children:
            flat = folder / f"{child}.rs"
            self.read((*name, child), flat if flat.exists() else folder / child / "mod.rs", folder / child)

    def resolve(self, start: RustPath, path: RustPath, seen: set[tuple[RustPath, str]]) -> RustPath | None:
        """The module that defines `path` as `start` spells it, or None if it is another crate's."""
        if not path:
            return start
        name, rest, module = path[0], path[1:], self.modules[start]
        relative = {"crate": (), "self": start, "super": start[:-1]}
        if name in relative:
            return self.resolve(relative[name], rest, seen)
        # A function may be re-exported under its module's name.
        if name in module.children and (rest or name not in module.imports):
            return self.resolve((*start, name), rest, seen)
        if (start, name) in seen:
            return None
        seen.add((start, name))
        if name in module.imports:
            return self.resolve(start, module.imports[name] + rest, seen)
        if name in module.defined:
            return start
        found = (self.resolve(start, glob + path, seen) for glob in module.globs)
        return next((owner for owner in found if owner is not None), None)

    def cycles(self) -> list[list[str]]:
        """Each cycle among a folder's modules, `mod.rs` included, as the uses that make it."""
        uses: dict[RustPath, dict[RustPath, list[str]]] = defaultdict(lambda: defaultdict(list))
        for user, module in sorted(self.modules.items()):
            for path in sorted(module.used):
                owner = self.resolve(user, path, set())
                if owner is None or owner == user:
                    continue
                depth = next(n for n in range(1, len(user) + 2) if user[:n] != owner[:n])
                uses[user[:depth]][owner[:depth]].append(f"{spell(user)} uses {path[-1]} of {spell(owner)}")

        # Only siblings and their own folder's `mod.rs` are compared, so each folder is a graph of its own.
        found = []
        for folder in sorted(self.modules):
            members = {name for name in self.modules if name == folder or name[:-1] == folder}
            graph = {name: set(uses[name]) & members for name in members}
            reach = {name: reachable(graph, name) for name in members}
            for cycle in {frozenset(b for b in reach[a] if a in reach[b]) for a in members} - {frozenset()}:
                found.append([use for a in sorted(cycle) for b in sorted(graph[a] & cycle) for use in uses[a][b]])
        return found


def spell(module: RustPath) -> str:
    return "::".join(module) or "lib.rs"


def reachable(graph: dict[RustPath, set[RustPath]], start: RustPath) -> set[RustPath]:
    found: set[RustPath] = set()
    pending = list(graph[start])
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending.extend(graph[name])
    return found
