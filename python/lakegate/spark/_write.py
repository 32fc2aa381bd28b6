"""The driver plans and commits, and executors write the files. Spark runs each step in another process."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, DataSourceStreamArrowWriter, WriterCommitMessage
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import ArrayType, DataType, MapType, StructType, VariantType

from .. import _native
from .._errors import InvalidRequest, accepted, translated
from .._options import arguments
from .._write import no_rows
from ._options import FLAGS, SPARK, Options, absolute

Messages = Sequence[WriterCommitMessage | None]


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
        self.table, self.flags, self.is_stream = options.table(), options.flags(), is_stream
        if self.flags.get("replace_where") is not None and not overwrite:
            raise InvalidRequest('replaceWhere needs .mode("overwrite")')
        self.flags["mode"] = "overwrite" if overwrite else "append"
        for field in schema:
            if _has_variant(field.dataType):
                raise InvalidRequest(f"{field.name} holds a variant, which lakegate cannot store; use to_json()")
        self.schema = to_arrow_schema(schema, timezone="UTC")

    def _arguments(self) -> list[str]:
        return arguments("load", [self.table, "Spark"], self.flags)

    def plan(self) -> str:
        with translated(SPARK):
            is_ready, answer = _native.plan_job(self._arguments(), self.is_stream, no_rows(self.schema))
        if not is_ready:
            accepted(answer, SPARK)
        return answer

    def stage(self, job: str, batches: Iterator[pa.RecordBatch]) -> str:
        task = TaskContext.get()
        source = f"Spark partition {task.partitionId()}" if task else "Spark"
        flags = arguments("load", [self.table, source], {"threads": task.cpus() if task else None, **self.flags})
        with translated(SPARK):
            return _native.stage_part(flags, self.is_stream, job, no_rows(self.schema), batches)

    def commit(self, job: str, messages: Messages, sequence: tuple[str, int] | None) -> None:
        parts = [message.part for message in messages if isinstance(message, Staged)]
        if len(parts) < len(messages):
            raise InvalidRequest("a task of the job gave no result, so nothing was written")
        with translated(SPARK):
            report = accepted(_native.commit_job(self._arguments(), self.is_stream, job, parts, sequence), SPARK)
        # Spark hands no result back to the caller.
        if report.quarantined or report.rescued or report.conversions:
            converted = sum(conversion["count"] for conversion in report.conversions)
            counts = f"{report.quarantined} rows held, {report.rescued} rescued, {converted} values converted"
            logging.getLogger("lakegate").warning("%s: %s", self.table, "; ".join([counts, *report.notes]))

    def abort(self, job: str) -> None:
        with translated(SPARK):
            _native.abort_job(self._arguments(), job)


class BatchWriter(DataSourceArrowWriter):
    def __init__(self, options: Options, schema: StructType, overwrite: bool) -> None:
        options.only([*FLAGS, "txnAppId", "txnVersion"])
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
        options.only([*FLAGS, "checkpointLocation", "queryName"])
        if not (checkpoint := options.text("checkpointLocation")):
            raise InvalidRequest('a stream needs .option("checkpointLocation", ...) to land each batch once')
        self.query = _query_id(absolute(checkpoint))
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


def _query_id(checkpoint: str) -> str:
    """It stays across restarts, and is new with a new checkpoint, whose batches count from 0 again."""
    with translated(SPARK):
        metadata = _native.read_file(checkpoint, "metadata")
    if metadata is None:
        raise InvalidRequest(f"{checkpoint} has no metadata file; keep the checkpoint on disk or S3, by its full path")
    return str(json.loads(metadata)["id"])
