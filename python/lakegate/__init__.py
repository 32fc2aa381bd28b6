"""Write to Delta tables under each table's own schema policy.

`import lakegate.spark`, or any use of `lakegate.spark`, loads the data source for PySpark.
"""

import importlib
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error, InvalidRequest, Refused, StorageError, Unavailable, Unsupported
from ._options import WriteOptions
from ._reports import Fields, Report
from ._sql import sql
from ._table import Table
from ._write import check, write

__all__ = [
    "Error",
    "Fields",
    "InvalidRequest",
    "Refused",
    "Report",
    "StorageError",
    "Table",
    "Unavailable",
    "Unsupported",
    "WriteOptions",
    "check",
    "sql",
    "write",
]
__version__ = _native.VERSION

if TYPE_CHECKING:
    from . import spark as spark
else:

    def __getattr__(name):
        if name == "spark":
            return importlib.import_module("lakegate.spark")
        raise AttributeError(f"module 'lakegate' has no attribute {name!r}")
