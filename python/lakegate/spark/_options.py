"""Spark's options, which are text under keys of any case, as the package's keyword options."""

import json
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from .._errors import InvalidRequest, check_known
from .._options import SWITCHES, FileOptions, Target, WriteOptions


def _camel(name: str) -> str:
    return "properties" if name == "set" else re.sub(r"_(\w)", lambda found: found[1].upper(), name)


_NOT_IN_SPARK = {*FileOptions.__annotations__, "mode", "id", "again"}
KEYWORDS = {_camel(name): name for name in WriteOptions.__annotations__ if name not in _NOT_IN_SPARK}


def absolute(path: str) -> str:
    """Each executor has a working folder of its own. Hadoop writes `file:/path` with one slash."""
    path = re.sub(r"^file:(?=/[^/])", "", path)
    return path if re.match(r"[A-Za-z][\w+.-]+://", path) else os.path.abspath(path)


class Options:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {key.lower(): value for key, value in given.items()}

    def only(self, names: Collection[str]) -> None:
        known = {name.lower(): name for name in [*names, "path", "storageOptions"]}
        check_known((known.get(key, key) for key in self._given), known.values())

    def text(self, name: str) -> str | None:
        return self._given.get(name.lower())

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text is not None and not re.fullmatch(r"[0-9]{1,18}", text.strip()):
            raise InvalidRequest(f"{name} is a whole number from 0, not {text!r}")
        return None if text is None else int(text)

    def table(self) -> Target:
        if not (path := self.text("path")):
            raise InvalidRequest("name the table's path in save(), load() or start()")
        return self.target(path)

    def target(self, path: str) -> Target:
        settings = _json_object("storageOptions", self.text("storageOptions") or "{}", '{"region": "eu-west-1"}')
        return Target.of(absolute(path), settings)

    def keywords(self) -> dict[str, object]:
        given = ((option, name, self.text(option)) for option, name in KEYWORDS.items())
        return {name: _value(option, name, text) for option, name, text in given if text is not None}


def _value(option: str, name: str, text: str) -> object:
    if name in SWITCHES:
        if text.strip().lower() not in ("true", "false"):
            raise InvalidRequest(f"{option} is true or false, not {text!r}")
        return text.strip().lower() == "true"
    if name in ("schema", "hint") and text.startswith("@"):
        raise InvalidRequest(f"{option} takes the column list itself, since executors cannot read the driver's file")
    return _json_object(option, text, '{"lakegate.validation": "lenient"}') if name == "set" else text


def _json_object(option: str, text: str, example: str) -> dict[str, object]:
    """The message does not quote the text, which may hold a secret."""
    with suppress(ValueError, TypeError):
        return {**json.loads(text)}
    raise InvalidRequest(f"{option} is a JSON object, such as {example}")
