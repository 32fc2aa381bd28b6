"""lakegate as a data source for PySpark 4. The package must be installed on the driver and on every executor."""

from collections.abc import MutableMapping

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from ._options import Options
from ._read import Reader
from ._write import BatchWriter, StreamWriter

__all__ = ["LakegateSource", "register"]


class LakegateSource(DataSource):
    def __init__(self, options: MutableMapping[str, str]) -> None:
        super().__init__(options)
        self._reader: Reader | None = None

    @classmethod
    def name(cls) -> str:
        return "lakegate"

    def _pinned(self) -> Reader:
        """Spark asks for the schema and the rows in different processes, and both must be of one version."""
        self._reader = self._reader or Reader(Options(self.options))
        return self._reader

    def schema(self) -> StructType:
        return self._pinned().schema

    def reader(self, schema: StructType) -> Reader:
        return self._pinned().selecting(schema)

    def writer(self, schema: StructType, overwrite: bool) -> BatchWriter:
        return BatchWriter(Options(self.options), schema, overwrite)

    def streamWriter(self, schema: StructType, overwrite: bool) -> StreamWriter:
        return StreamWriter(Options(self.options), schema, overwrite)


def register(spark: SparkSession) -> None:
    """Make `format("lakegate")` available in this session."""
    spark.dataSource.register(LakegateSource)
