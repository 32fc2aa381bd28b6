"""`sql`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _native
from ._errors import accepted, translated
from ._options import Location, SqlOptions, StorageOptions, Target, keywords, options_json, text_of
from ._reports import parse

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack


def sql(
    text: str,
    warehouse: Location = ".",
    *,
    storage_options: StorageOptions | None = None,
    until_end: bool = False,
    full_refresh: bool = False,
    variables: Mapping[str, object] | None = None,
    **options: Unpack[SqlOptions],
) -> pa.Table:
    """Run Spark or Flink SQL statements, and return the result of the last.

    A query gives its rows, and a write gives one row of its counts. In `warehouse`, `ods.events` is the table
    `ods/events`. Raises `Refused` if the data or the policy says no; the statements before that one stay committed.
    """
    import pyarrow as pa

    target, given = Target.of(warehouse, storage_options), options_json(keywords(options, SqlOptions))
    values = {name: text_of(value) for name, value in (variables or {}).items()}
    with translated("sql"):
        rows, answer = _native.run_sql(text, target, given, until_end, full_refresh, values)
    if answer is None:
        return pa.table({}) if rows is None else pa.RecordBatchReader.from_stream(rows).read_all()
    report = parse(accepted(answer, "sql"))
    return pa.table({key: [value] for key, value in report.items() if key == "outcome" or type(value) is int})
