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
    """It has no `pushFilters`: Spark 4.3 keeps one query's partitions for the frame's next, which then loses rows."""

    def __init__(self, options: Options) -> None:
        options.only(["versionAsOf", "timestampAsOf", "where", "columns"])
        self.table, self.predicate = options.table(), options.text("where")
        names = options.text("columns")
        with translated("spark"):
            scan = self._scan(options.number("versionAsOf"), options.text("timestampAsOf"))
            chosen = None if names is None else [name.strip() for name in names.split(",")]
            columns = pa.RecordBatchReader.from_stream(scan.read("[]", chosen)).schema
        self.version = scan.version
        self.schema = from_arrow_schema(columns, prefer_timestamp_ntz=True)

    def _scan(self, version: int | None, timestamp: str | None = None) -> _native.Scan:
        return _native.Scan(self.table, version, timestamp, self.predicate)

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
            return [InputPartition(part) for part in self._scan(self.version).parts()]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        expected = arrow_schema(self.schema)
        with translated("spark"):
            rows = self._scan(self.version).read(partition.value, expected.names)
        for batch in pa.RecordBatchReader.from_stream(rows):
            yield batch.rename_columns(expected.names).cast(expected)
