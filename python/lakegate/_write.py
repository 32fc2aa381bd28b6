"""`write` and `check`."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Answer, accepted, invalid_input, translated
from ._options import Location, StorageOptions, Target, WriteOptions, keywords, options_json, storage_settings
from ._reports import Report, parse
from ._values import plain

if TYPE_CHECKING:
    from typing_extensions import Unpack

_WHAT_DATA_IS = "data is a dataframe, anything with the Arrow stream interface, an iterable of dicts, or a path"


def write(
    table: Location,
    data: object,
    *,
    storage_options: StorageOptions | None = None,
    input_storage_options: StorageOptions | None = None,
    **options: Unpack[WriteOptions],
) -> Report:
    """Write `data` in one commit, creating the table if there is none.

    `data` has the Arrow stream interface, or is a pandas frame, an iterable of dicts, a path or a list of paths.
    The options are the flags of `lakegate load`. Raises `Refused` if the data or the policy says no.
    `storage_options` open the table, and the paths too unless there are `input_storage_options`.
    """
    return _write(Target.of(table, storage_options), data, input_storage_options, options, check_only=False)


def check(
    table: Location,
    data: object,
    *,
    storage_options: StorageOptions | None = None,
    input_storage_options: StorageOptions | None = None,
    **options: Unpack[WriteOptions],
) -> Report:
    """Give the report of `write`, or raise its `Refused`, and write nothing."""
    return _write(Target.of(table, storage_options), data, input_storage_options, options, check_only=True)


def _write(
    target: Target, data: Any, input_storage: StorageOptions | None, options: Mapping[str, object], check_only: bool
) -> Report:
    given, paths = keywords(options, WriteOptions), _paths(data)
    with translated():
        if paths:
            storage = None if input_storage is None else storage_settings(input_storage)
            json = options_json({**given, "inputs": paths})
            answer = _native.write_files(_native.Write(target, json, "python", None, storage, check_only))
        else:
            json = options_json(given)
            answer = _write_values(lambda source: _native.Write(target, json, "python", source, None, check_only), data)
    return Report(parse(accepted(answer)))


def _paths(data: Any) -> list[Location]:
    """A `Table` has a path too, but its folder holds more than its rows."""
    if hasattr(data, "__arrow_c_stream__"):
        return []
    items = data if isinstance(data, list | tuple) else [data]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else []


def _is(data: object, module: str, *names: str) -> bool:
    """Imports nothing: a module that is not loaded cannot have made the data."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(data, tuple(getattr(loaded, name) for name in names))


def _write_values(prepare: Callable[[str], _native.Write], data: Any) -> Answer:
    if _is(data, "pandas", "DataFrame"):
        return _write_pandas(prepare("dataframe"), data)
    if _is(data, "pyspark.sql", "DataFrame"):
        raise TypeError('write a Spark frame with lakegate.spark.register(spark) and df.write.format("lakegate")')
    if _is(data, "polars", "LazyFrame"):
        data = data.collect_batches()
    if _is(data, "pyarrow.dataset", "Dataset", "Scanner"):
        data = (data.scanner() if hasattr(data, "scanner") else data).to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        return _write_arrow(prepare("dataframe"), data)
    if isinstance(data, Mapping):
        raise TypeError(f"{_WHAT_DATA_IS}; put one record in a list, and a dict of columns in pyarrow.table()")
    if isinstance(data, bytes | bytearray | io.IOBase) or not isinstance(data, Iterable):
        raise TypeError(f"{_WHAT_DATA_IS}, and not a {type(data).__name__}")
    return _native.write_records(prepare("records"), data, plain, None)


def no_rows(schema: Any) -> Any:
    """A schema as a stream, which is how the native module takes one."""
    import pyarrow as pa

    return pa.Table.from_batches([], schema)


def _write_arrow(request: _native.Write, data: Any) -> Answer:
    import pyarrow as pa

    try:
        # A reader of Python's own is used as it is, so that what its generator raises keeps its type.
        reader = data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid as cause:
        raise invalid_input(f"this {type(data).__name__} does not give an Arrow stream of rows: {cause}") from cause
    in_memory = isinstance(data, pa.Table | pa.RecordBatch) or _is(data, "polars", "DataFrame")
    return _native.write_batches(request, no_rows(reader.schema), list(reader) if in_memory else reader)


def _write_pandas(request: _native.Write, data: Any) -> Answer:
    from ._pandas import Frame, named_columns

    columns = named_columns(data)
    frame = Frame.of(columns, _native.column_types(request, list(columns)), len(data))
    typed = frame.typed_part()
    if frame.is_typed:
        return _write_arrow(request, typed)
    return _native.write_records(request, frame.records(), plain, no_rows(typed.schema))
