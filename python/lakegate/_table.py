"""`Table`: every command that looks at a table or changes it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._errors import accepted, translated
from ._options import (
    ActorOptions,
    BreakingOptions,
    ChangeOptions,
    CreationOptions,
    DiscardOptions,
    Filters,
    Location,
    Names,
    ReplayOptions,
    ReviewOptions,
    SqlOptions,
    StorageOptions,
    Target,
    keywords,
    options_json,
    text_of,
)
from ._reports import Fields, Report, parse

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack

Moment = str | datetime

_UPSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"


def _quoted(path: str) -> str:
    """A dot leads into a struct, unless the name is in backquotes already."""
    return path if "`" in path else ".".join(f"`{name}`" for name in path.split("."))


def _call(target: Target, method: str, options: Mapping[str, object]) -> Any:
    with translated():
        return parse(accepted(_native.call(target, method, options_json(options))))


class Table:
    """A table, by its path or URL. Each call sees it as it then is.

    Methods take the flags of the command with the same name, and give what it prints with `--json`.
    They raise `Refused` where it exits with 1.
    """

    def __init__(self, table: Location, *, storage_options: StorageOptions | None = None) -> None:
        self._target = Target.of(table, storage_options)
        self._scan()

    @classmethod
    def create(
        cls,
        table: Location,
        schema: str,
        *,
        storage_options: StorageOptions | None = None,
        **options: Unpack[CreationOptions],
    ) -> Table:
        """Make an empty table from a column list, such as `id BIGINT NOT NULL, name STRING`."""
        _call(Target.of(table, storage_options), "create", {"schema": schema, **keywords(options, CreationOptions)})
        return cls(table, storage_options=storage_options)

    @property
    def location(self) -> str:
        return self._target.location

    def __repr__(self) -> str:
        return f"lakegate.Table({self.location!r})"

    def __fspath__(self) -> str:
        return self.location

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows(None, None, None).__arrow_c_stream__(requested_schema)

    def _scan(self, version: int | None = None, timestamp: Moment | None = None) -> _native.Scan:
        with translated():
            return _native.Scan(self._target, version, None if timestamp is None else text_of(timestamp))

    def _rows(self, version: int | None, timestamp: Moment | None, columns: Names | None) -> _native.Stream:
        names = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
        with translated():
            return self._scan(version, timestamp).read(None, names)

    def _list(self, method: str, **options: object) -> list[Fields]:
        return list(_call(self._target, method, options))

    def _one(self, method: str, **options: object) -> Fields:
        return Fields(_call(self._target, method, options))

    def version(self) -> int:
        return self._scan().version

    def schema(self, version: int | None = None, *, timestamp: Moment | None = None) -> pa.Schema:
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(self._scan(version, timestamp).read("[]", None)).schema

    def ddl(self, version: int | None = None, *, timestamp: Moment | None = None) -> str:
        """The schema as a column list, which `create` and `apply` read back."""
        return self._scan(version, timestamp).ddl

    def to_batches(
        self, version: int | None = None, *, timestamp: Moment | None = None, columns: Names | None = None
    ) -> pa.RecordBatchReader:
        """The rows, read as they are asked for."""
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(self._rows(version, timestamp, columns))

    def to_arrow(
        self, version: int | None = None, *, timestamp: Moment | None = None, columns: Names | None = None
    ) -> pa.Table:
        import pyarrow as pa

        reader = self.to_batches(version, timestamp=timestamp, columns=columns)
        # Python gets to see Ctrl-C between batches.
        return pa.Table.from_batches((batch for batch in reader), reader.schema)

    def history(self, limit: int | None = None, *, decisions: bool = False) -> list[Fields]:
        """The versions, newest first."""
        return self._list("history", limit=limit, decisions=decisions)

    def diff(self, start: int | Moment, end: int | Moment | None = None) -> Fields:
        return self._one("diff", start=text_of(start), end=None if end is None else text_of(end))

    def status(
        self, *, acknowledge: bool = False, through: int | None = None, **options: Unpack[ActorOptions]
    ) -> Fields:
        return self._one("status", acknowledge=acknowledge, through=through, **keywords(options, ActorOptions))

    def verify(self) -> Fields:
        return self._one("verify")

    def _edit(self, statement: str, options: Mapping[str, object], source: object | None = None) -> Report:
        given = options_json(keywords(options, SqlOptions))
        with translated():
            return Report(parse(accepted(_native.edit_rows(self._target, statement, given, source))))

    def delete(self, where: str, **options: Unpack[SqlOptions]) -> Report:
        """Delete the rows, and the quarantined records, that meet a SQL predicate."""
        return self._edit(f"DELETE FROM t WHERE {where}", options)

    def update(self, set: Mapping[str, str], where: str = "true", **options: Unpack[SqlOptions]) -> Report:
        """Set each column to its SQL expression, in the rows that meet a SQL predicate."""
        values = ", ".join(f"{_quoted(column)} = ({value}\n)" for column, value in set.items())
        return self._edit(f"UPDATE t SET {values} WHERE {where}", options)

    def merge(self, source: object, on: str, clauses: str = _UPSERT, **options: Unpack[SqlOptions]) -> Report:
        """Run `MERGE INTO t USING s ON on clauses`, where `t` is this table and `s` is a dataframe."""
        if not hasattr(source, "__arrow_c_stream__"):
            raise TypeError(f"the source must be a dataframe or an Arrow table, not a {type(source).__name__}")
        return self._edit(f"MERGE INTO t USING s ON {on}\n{clauses}", options, source)

    def policy(
        self,
        *,
        layer: Literal["ods", "dwd", "dws", "ads"] | None = None,
        env: Literal["dev", "test", "prod"] | None = None,
        key: Names | None = None,
        sequence: Names | None = None,
        set: Mapping[str, object] | None = None,
        unset: Names | None = None,
        **options: Unpack[ChangeOptions],
    ) -> Fields:
        """The policy, after any change that is asked for."""
        changes = {"layer": layer, "env": env, "key": key, "sequence": sequence, "set": set, "unset": unset}
        return self._one("policy", **changes, **keywords(options, ChangeOptions))

    def alter(
        self,
        *,
        add: Names | None = None,
        type: Names | None = None,
        drop: Names | None = None,
        rename: Mapping[str, str] | str | None = None,
        merge: Mapping[str, str] | str | None = None,
        using: str | None = None,
        rewrite: bool = False,
        **options: Unpack[BreakingOptions],
    ) -> Fields:
        edits = {"add": add, "type": type, "drop": drop, "rename": rename, "merge": merge}
        if not any(edits.values()):
            raise TypeError("alter needs one of add, type, drop, rename and merge")
        return self._one("alter", **edits, using=using, rewrite=rewrite, **keywords(options, BreakingOptions))

    def apply(self, schema: str, *, rewrite: bool = False, **options: Unpack[BreakingOptions]) -> Fields:
        """Make the table match a column list."""
        return self._one("apply", schema=schema, rewrite=rewrite, **keywords(options, BreakingOptions))

    def consumers(
        self,
        *,
        add: str | None = None,
        reads: Names | None = None,
        remove: Names | None = None,
        **options: Unpack[ActorOptions],
    ) -> list[Fields]:
        """Those who read the table, after any change that is asked for."""
        return self._list("consumers", add=add, reads=reads, remove=remove, **keywords(options, ActorOptions))

    def erase(
        self,
        predicate: str | None = None,
        *,
        unmasked: bool = False,
        yes: bool = False,
        **options: Unpack[ActorOptions],
    ) -> Fields:
        """Erase the records that meet the predicate, with every copy. Without `yes`, only say what would go."""
        return self._one("erase", predicate=predicate, unmasked=unmasked, yes=yes, **keywords(options, ActorOptions))

    def proposals(self) -> list[Fields]:
        return self._list("proposals")

    def approve(self, proposal: int, **options: Unpack[ReviewOptions]) -> Fields:
        """Apply a proposal, and write the records that wait for it. `expect` takes the `digest` that was shown."""
        return self._one("approve", proposal=text_of(proposal), **keywords(options, ReviewOptions))

    def reject(self, proposal: int, *, ignore: bool = False, **options: Unpack[ReviewOptions]) -> Fields:
        """Reject a proposal. It needs a `reason`."""
        return self._one("reject", proposal=text_of(proposal), ignore=ignore, **keywords(options, ReviewOptions))

    def quarantine(self, limit: int | None = None, **filters: Unpack[Filters]) -> list[Fields]:
        """The quarantined records, oldest first."""
        return self._list("quarantine", limit=limit, **keywords(filters, Filters))

    def replay(self, **options: Unpack[ReplayOptions]) -> Report:
        """Write the quarantined records that are valid now, and move rescued values into their columns."""
        return Report(self._one("replay", **keywords(options, ReplayOptions)))

    def discard(self, **options: Unpack[DiscardOptions]) -> Fields:
        """Discard quarantined records: all of them, or those that the filters pick."""
        return self._one("discard", **keywords(options, DiscardOptions))

    def rollback(
        self,
        to: int | Moment,
        *,
        yes: bool = False,
        on_violation: Literal["fail", "quarantine"] | None = None,
        **options: Unpack[BreakingOptions],
    ) -> Fields:
        """Return to an earlier version's schema, and keep every later row."""
        return self._one("rollback", to=to, yes=yes, on_violation=on_violation, **keywords(options, BreakingOptions))

    def restore(self, to: int | Moment, **options: Unpack[BreakingOptions]) -> Fields:
        """Return to an earlier version's data and schema."""
        return self._one("restore", to=to, **keywords(options, BreakingOptions))

    def optimize(self, **options: Unpack[ChangeOptions]) -> Fields:
        return self._one("optimize", **keywords(options, ChangeOptions))

    def vacuum(
        self, *, retain: str | None = None, force: bool = False, dry_run: bool = False, **options: Unpack[ActorOptions]
    ) -> Fields:
        return self._one("vacuum", retain=retain, force=force, dry_run=dry_run, **keywords(options, ActorOptions))
