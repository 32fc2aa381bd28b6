"""The keyword options of each call, and their way to the native module."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, TypedDict

from ._errors import InvalidRequest, check_known

Location = str | os.PathLike[str]
Names = str | Sequence[str]
StorageOptions = Mapping[str, object]


class ActorOptions(TypedDict, total=False):
    by: str | None
    ticket: str | None
    reason: str | None


class CreationOptions(ActorOptions, total=False):
    layer: Literal["ods", "dwd", "dws", "ads"] | None
    env: Literal["dev", "test", "prod"] | None
    set: Mapping[str, object] | None
    partition_by: Names | None
    key: Names | None
    sequence: Names | None


class CellFormatOptions(TypedDict, total=False):
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy"] | None
    date_format: Names | None


class FileOptions(CellFormatOptions, total=False):
    format: (
        Literal["json", "jsonl", "csv", "parquet", "avro", "orc", "xlsx", "debezium-json", "canal-json", "maxwell-json"]
        | None
    )
    sheet: str | None
    source_table: str | None
    encoding: str | None
    delimiter: str | None
    skip_rows: int | None
    skip_after_header: int | None
    skip_footer: int | None
    totals: Literal["keep", "skip"] | None
    header: bool
    no_header: bool
    quote: str | None
    escape: str | None
    backslash_quotes: bool
    null: Names | None


class SqlOptions(ActorOptions, total=False):
    merge_schema: bool
    on_violation: Literal["fail", "quarantine"] | None
    max_bad: int | str | None
    threads: int | None
    alert_url: str | None
    alert_format: str | None
    alert_language: Literal["en", "zh"] | None
    alert_values: bool


class WriteOptions(SqlOptions, CreationOptions, FileOptions, total=False):
    """The flags of `lakegate load`."""

    schema: str | None
    hint: str | None
    mode: Literal["append", "overwrite"] | None
    overwrite_schema: bool
    replace_where: str | None
    delete_where: str | None
    lineage: bool
    id: str | None
    again: bool


class ChangeOptions(ActorOptions, total=False):
    dry_run: bool
    threads: int | None


class BreakingOptions(ChangeOptions, total=False):
    break_: Names | None


class ReviewOptions(ActorOptions, total=False):
    break_: Names | None
    only: Names | None
    expect: str | None
    threads: int | None


class Filters(TypedDict, total=False):
    id: Names | None
    kind: str | None
    path: str | None
    source: str | None
    proposal: int | None


class DiscardOptions(Filters, ActorOptions, total=False):
    dry_run: bool


class ReplayOptions(Filters, ChangeOptions, CellFormatOptions, total=False):
    without: Names | None
    from_: Location | None
    merge_schema: bool
    schema: str | None


SWITCHES = frozenset(
    {name for name, kind in WriteOptions.__annotations__.items() if kind is bool}
    | {"dry_run", "rewrite", "yes", "ignore", "decisions", "acknowledge", "force", "unmasked"}
)


def keywords(given: Mapping[str, object], signature: type) -> Mapping[str, object]:
    """Python raises a TypeError for a keyword that a function does not have."""
    try:
        check_known(given, signature.__annotations__)
    except InvalidRequest as unknown:
        raise TypeError(*unknown.args) from None
    return given


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _json_value(name: str, value: object) -> object:
    if name in SWITCHES:
        if value not in (True, False):
            raise TypeError(f"{name} is True or False, not {value!r}")
        return bool(value)
    if isinstance(value, Mapping):
        return {str(key): text_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [text_of(item) for item in value]
    if isinstance(value, bool) or not isinstance(value, str | int | float | date | os.PathLike):
        raise TypeError(f"{name} takes text or a number, and not a {type(value).__name__}")
    # JSON readers round a longer number.
    return value if type(value) is int and value.bit_length() < 64 else text_of(value)


def options_json(options: Mapping[str, object]) -> str:
    """`from_` and `break_` are the options `from` and `break`."""
    given = {name.rstrip("_"): _json_value(name, value) for name, value in options.items() if value is not None}
    return json.dumps(given, ensure_ascii=False)


def storage_settings(options: StorageOptions) -> dict[str, str]:
    if not isinstance(options, Mapping):
        raise TypeError(f"storage options are a dict, and not a {type(options).__name__}")
    return {str(key): text_of(value) for key, value in options.items() if value is not None}


@dataclass(frozen=True)
class Target:
    """A table or a folder, and the storage options that open it."""

    location: str
    storage_options: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, table: Location, storage_options: StorageOptions | None) -> "Target":
        """A `Table` brings its own storage options, unless others are given."""
        if not isinstance(table, str | os.PathLike):
            raise TypeError(f"a table is a string or a Path, not a {type(table).__name__}")
        if storage_options is None:
            storage_options = table._target.storage_options if hasattr(table, "_target") else {}
        return cls(os.fspath(table), storage_settings(storage_options))
