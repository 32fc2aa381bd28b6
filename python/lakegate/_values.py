"""Python's other types as those that JSON has."""

import dataclasses
import ipaddress
import os
import sys
import uuid
from collections import deque
from collections.abc import Mapping, Set
from datetime import date, datetime, time, timedelta, timezone
from enum import Enum
from typing import Any

_NAMED_BY_TEXT = (uuid.UUID, ipaddress.IPv4Address, ipaddress.IPv6Address)


def plain(value: Any) -> object:
    """The value one step nearer to JSON. Where there is no such step, it is the value itself."""
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime):
        offset = value.utcoffset()
        # Before standard time a zone's offset has seconds, which ISO 8601 cannot say.
        return (value.astimezone(timezone.utc) if offset and offset.seconds % 60 else value).isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return _duration((value // timedelta(microseconds=1)) * 1000 + getattr(value, "nanoseconds", 0))
    if isinstance(value, _NAMED_BY_TEXT):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if numpy and isinstance(value, numpy.generic | numpy.ndarray):
        return _from_numpy(value, numpy)
    return _container(value)


def _container(value: Any) -> object:
    kind = type(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    # Named tuples, Spark's rows and pydantic's models.
    for method in ("_asdict", "asDict", "model_dump"):
        if hasattr(kind, method):
            return getattr(value, method)()
    return list(value) if isinstance(value, tuple | Set | deque | range) else value


def _from_numpy(value: Any, numpy: Any) -> object:
    kind = value.dtype.kind
    if isinstance(value, numpy.ndarray):
        return list(value) if value.ndim else value[()]
    if kind in "Mm" and numpy.isnat(value):
        return None
    if kind == "M":
        is_day = numpy.datetime_data(value.dtype)[0] in ("Y", "M", "W", "D")
        return str(value.astype("datetime64[D]") if is_day else value + numpy.timedelta64(0, "s"))
    if kind == "m":
        return _duration(int(value.astype("timedelta64[ns]").astype("int64")))
    # A float32's own digits, not those of the double nearest to it.
    return float(str(value)) if kind == "f" else value.item()


def _duration(nanoseconds: int) -> str:
    """ISO 8601, as a duration from Arrow is stored."""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    digits = f"{seconds}.{fraction:09}".rstrip("0").rstrip(".")
    return f"{'-' if nanoseconds < 0 else ''}PT{digits}S" if nanoseconds else "P0D"
