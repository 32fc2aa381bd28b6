"""The library's JSON, with its keys as attributes."""

import json
from typing import Any, Literal


class Fields(dict[str, Any]):
    """A JSON object whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no {name!r} among {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Report(Fields):
    """What a write did, or would have done."""

    outcome: Literal["committed", "checked", "skipped", "refused"]
    version: int | None
    read: int
    written: int
    quarantined: int
    rescued: int
    inserted: int
    updated: int
    deleted: int
    superseded: int
    ddl_events: int
    skipped_events: int
    changes: list[Fields]
    violations: list[Fields]
    rescues: list[Fields]
    conversions: list[Fields]
    untyped: list[str]
    missing: list[str]
    proposals: list[int]
    notes: list[str]
    error: str | None
    hint: str | None
    code: str | None
    fields: Fields
    remedies: list[Fields]
    transient: bool


def parse(text: str | bytes) -> Fields:
    fields: Fields = json.loads(text, object_hook=Fields)
    return fields
