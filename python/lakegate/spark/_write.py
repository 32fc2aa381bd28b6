"""The driver plans and commits, and executors write the files. Spark runs each step in another process."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import datasource
from pyspark.sql.datasource import DataSourceArrowWriter, DataSourceStreamWriter, WriterCommitMessage
from pyspark.sql.types import ArrayType, DataType, MapType, StructType, VariantType

from .. import _native
from .._errors import InvalidRequest, accepted, translated
from .._options import Target, options_json
from .._reports import parse
from .._write import no_rows
from ._arrow import arrow_schema
from ._options import KEYWORDS, Options

Messages = Sequence[WriterCommitMessage | None]

if TYPE_CHECKING or hasattr(datasource, "DataSourceStreamArrowWriter"):
    from pyspark.sql.datasource import DataSourceStreamArrowWriter
else:

    class DataSourceStreamArrowWriter(DataSourceStreamWriter, DataSourceArrowWriter):
        """Spark 4.0 has no such class, and gives batches to any writer that is of both these."""


@dataclass
class Staged(WriterCommitMessage):
    """One task's files and findings. A stream's commit has a new writer, which learns of the job from this."""

    part: str
    job: str | None


def _has_variant(kind: DataType) -> bool:
    if isinstance(kind, StructType):
        return any(_has_variant(field.dataType) for field in kind)
    if isinstance(kind, ArrayType | MapType):
        return _has_variant(kind.elementType if isinstance(kind, ArrayType) else kind.valueType)
    return isinstance(kind, VariantType)


class Steps:
    def __init__(self, options: Options, schema: StructType, overwrite: bool, is_stream: bool) -> None:
        self.table, self.options, self.is_stream = options.table(), options.keywords(), is_stream
        self.options["mode"] = "overwrite" if overwrite else "append"
        for field in schema:
            if _has_variant(field.dataType):
                raise InvalidRequest(f"{field.name} contains a variant, which lakegate cannot store; use to_json()")
        self.schema = arrow_schema(schema)

    def _request(self, source: str = "Spark", threads: int | None = None) -> _native.Write:
        options = options_json({"threads": threads, **self.options})
        return _native.Write(self.table, options, "spark", source, is_stream=self.is_stream)

    def plan(self) -> str:
        with translated("spark"):
            return accepted(_native.plan_job(self._request(), no_rows(self.schema)), "spark")

    def stage(self, job: str, batches: Iterator[pa.RecordBatch]) -> str:
        task = TaskContext.get()
        with translated("spark"):
            request = self._request(f"Spark partition {task.partitionId()}", task.cpus()) if task else self._request()
            return _native.stage_part(request, job, no_rows(self.schema), batches)

    def commit(self, job: str, messages: Messages, sequence: tuple[str, int] | None) -> None:
        parts = [message.part for message in messages if isinstance(message, Staged)]
        if len(parts) < len(messages):
            raise InvalidRequest("a task of the job gave no result, so nothing was written")
        with translated("spark"):
            report = parse(accepted(_native.commit_job(self._request(), job, parts, sequence), "spark"))
        # Spark hands no result back to the caller.
        if report.quarantined or report.rescued or report.conversions:
            converted = sum(conversion["count"] for conversion in report.conversions)
            counts = f"{report.quarantined} rows quarantined, {report.rescued} rescued, {converted} values converted"
            logging.getLogger("lakegate").warning("%s: %s", self.table.location, "; ".join([counts, *report.notes]))

    def abort(self, job: str) -> None:
        with translated("spark"):
            _native.abort_job(self._request(), job)


class BatchWriter(DataSourceArrowWriter):
    def __init__(self, options: Options, schema: StructType, overwrite: bool) -> None:
        options.only([*KEYWORDS, "txnAppId", "txnVersion"])
        writer, number = options.text("txnAppId"), options.number("txnVersion")
        if (writer is None) != (number is None):
            raise InvalidRequest("txnAppId and txnVersion go together")
        self.sequence = None if number is None else (f"app:{writer}", number)
        self.steps = Steps(options, schema, overwrite, is_stream=False)
        self.job = self.steps.plan()

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Staged:
        return Staged(self.steps.stage(self.job, iterator), None)

    def commit(self, messages: Messages) -> None:
        self.steps.commit(self.job, messages, self.sequence)

    def abort(self, messages: Messages) -> None:
        self.steps.abort(self.job)


class StreamWriter(DataSourceStreamArrowWriter):
    def __init__(self, options: Options, schema: StructType, overwrite: bool) -> None:
        options.only([*KEYWORDS, "checkpointLocation", "queryName"])
        if not (checkpoint := options.text("checkpointLocation")):
            raise InvalidRequest('a stream needs .option("checkpointLocation", ...) to commit each batch once')
        self.query = _query_id(options.target(checkpoint))
        self.steps = Steps(options, schema, overwrite, is_stream=True)
        self.job = self.steps.plan()

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Staged:
        return Staged(self.steps.stage(self.job, iterator), self.job)

    def _job_of(self, messages: Messages) -> str:
        return next((message.job for message in messages if isinstance(message, Staged) and message.job), self.job)

    def commit(self, messages: Messages, batchId: int) -> None:
        self.steps.commit(self._job_of(messages), messages, (f"query:{self.query}", batchId))

    def abort(self, messages: Messages, batchId: int) -> None:
        self.steps.abort(self._job_of(messages))


def _query_id(checkpoint: Target) -> str:
    """It stays across restarts, and is new with a new checkpoint, whose batches count from 0 again."""
    with translated("spark"):
        metadata = _native.read_file(checkpoint, "metadata")
    if metadata is None:
        raise InvalidRequest(
            f"{checkpoint.location} has no metadata file; keep the checkpoint on disk or S3, by its full path"
        )
    return str(json.loads(metadata)["id"])
