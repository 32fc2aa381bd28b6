"""Reads one version of a table, a group of files in each task."""

import copy
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from .. import _native
from .._errors import InvalidRequest, translated
from ._arrow import arrow_schema
from ._options import Options


class Reader(DataSourceReader):
    def __init__(self, options: Options) -> None:
        options.only(["versionAsOf", "timestampAsOf"])
        self.table = options.table()
        with translated("spark"):
            scan = _native.Scan(self.table, options.number("versionAsOf"), options.text("timestampAsOf"))
            columns = pa.RecordBatchReader.from_stream(scan.read("[]", None)).schema
        self.version = scan.version
        self.schema = from_arrow_schema(columns, prefer_timestamp_ntz=True)

    def selecting(self, schema: StructType) -> "Reader":
        """A schema of the user's own picks columns, and casts none."""
        types = {field.name.lower(): field.dataType.simpleString() for field in self.schema}
        for field in schema:
            if types.get(field.name.lower()) != field.dataType.simpleString():
                raise InvalidRequest(
                    f"{self.table.location} has no column {field.simpleString()}; read it with no schema()"
                )
        reader = copy.copy(self)
        reader.schema = schema
        return reader

    def partitions(self) -> list[InputPartition]:
        with translated("spark"):
            return [InputPartition(part) for part in _native.Scan(self.table, self.version, None).parts()]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        expected = arrow_schema(self.schema)
        with translated("spark"):
            rows = _native.Scan(self.table, self.version, None).read(partition.value, expected.names)
        for batch in pa.RecordBatchReader.from_stream(rows):
            yield batch.rename_columns(expected.names).cast(expected)
