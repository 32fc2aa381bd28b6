"""A pandas frame as Arrow where its dtypes say enough, and as records where its values must be validated."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ._errors import invalid_input

ROWS_AT_ONCE = 8192
_INTEGERS = {"byte": pa.int8(), "short": pa.int16(), "integer": pa.int32(), "long": pa.int64()}
_EXACT_BITS = {16: 11, 32: 24, 64: 53}
# What an object column of one Python type is stored as.
_OBJECTS = {
    str: ("string", pa.large_string()),
    bytes: ("binary", pa.large_binary()),
    bool: ("boolean", pa.bool_()),
    date: ("date", pa.date32()),
}


def named_columns(frame: Any) -> dict[str, Any]:
    """The index's levels and then the columns. An index of integers with no name only numbers the rows."""
    if frame.columns.nlevels > 1:
        raise invalid_input("the frame's columns have several levels; give each column one name")
    columns = [(str(label), column) for label, column in frame.items()]
    index, levels = frame.index, []
    for level, label in enumerate(index.names):
        values = index.get_level_values(level)
        if label is None and (pd.api.types.is_integer_dtype(values) or values.empty):
            continue
        name = str(label) if label is not None else "index" if index.nlevels == 1 else f"level_{level}"
        if not any(other == name and values.equals(pd.Index(column)) for other, column in columns):
            levels.append((name, values.to_series()))
    named = {}
    for name, column in levels + columns:
        if name in named:
            raise invalid_input(f"two of the frame's columns or index levels are named {name}; rename one")
        named[name] = column
    return named


def _as_integers(floats: Any, integer_type: Any) -> Any:
    """None if a float is so large that several whole numbers share it."""
    largest = pc.max(pc.abs(floats.cast(pa.float64()))).as_py() or 0
    return floats.cast(integer_type) if largest < 2 ** _EXACT_BITS[floats.type.bit_width] else None


def _as_arrow(column: Any, bound_for: str | None) -> Any:
    """None if the values must be validated one by one."""
    if isinstance(column.dtype, pd.CategoricalDtype) and pd.api.types.is_float_dtype(column.dtype.categories):
        column = column.astype(column.dtype.categories.dtype)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return pa.array(column.astype(str).to_numpy(object), pa.large_string(), mask=column.isna().to_numpy())
    if column.dtype == object:
        kinds = set(map(type, column.dropna().to_numpy()))
        if not kinds:
            return pa.nulls(len(column))
        stored, arrow_type = _OBJECTS.get(kinds.pop(), (None, None))
        is_uniform = stored and not kinds and bound_for in (None, stored)
        return pa.array(column, arrow_type, from_pandas=True) if is_uniform else None
    # pandas 3 gives text this dtype by itself, where pandas 2 left it as objects.
    if column.dtype.name == "str" and bound_for not in (None, "string"):
        return None
    array = pa.array(column, from_pandas=True)
    if pa.types.is_floating(array.type) and bound_for in _INTEGERS:
        return _as_integers(array, _INTEGERS[bound_for])
    return None if pa.types.is_floating(array.type) and (bound_for or "").startswith("decimal") else array


@dataclass
class Frame:
    columns: dict[str, Any]
    arrays: dict[str, Any]
    rows: int

    @classmethod
    def of(cls, columns: dict[str, Any], bound_for: list[str | None], rows: int) -> "Frame":
        arrays = {}
        for (name, column), target in zip(columns.items(), bound_for, strict=True):
            try:
                array = _as_arrow(column, target)
            except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, UnicodeError):
                continue
            if array is not None:
                arrays[name] = array
        return cls(columns, arrays, rows)

    @property
    def is_typed(self) -> bool:
        return bool(self.arrays) and len(self.arrays) == len(self.columns)

    def typed_part(self) -> Any:
        return pa.table(self.arrays)

    def records(self) -> Iterator[dict[str, Any]]:
        for start in range(0, self.rows, ROWS_AT_ONCE):
            values = [self._values(name, start) for name in self.columns]
            yield from (dict(zip(self.columns, row, strict=True)) for row in zip(*values, strict=True))

    def _values(self, name: str, start: int) -> list[Any]:
        if name in self.arrays and not pa.types.is_float32(self.arrays[name].type):
            return list(self.arrays[name].slice(start, ROWS_AT_ONCE).to_pylist(maps_as_pydicts="strict"))
        piece = self.columns[name].iloc[start : start + ROWS_AT_ONCE]
        return [None if missing else value for value, missing in zip(piece.array, piece.isna(), strict=True)]
