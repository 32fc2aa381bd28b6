"""Exceptions, sorted by what the caller can do about them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from . import _native
from ._reports import Fields, Report, parse

MOST_LINES = 20

FrontEnd = Literal["python", "spark", "sql"]
Answer = tuple[str, _native.LibraryError | None]


class Error(Exception):
    """The base of lakegate's exceptions. Programs go by `code`, `fields` and `remedies`; the text may be reworded."""

    code: str = "internal"
    """The stable name of what went wrong, such as `ticket_required`."""
    fields: Fields
    """The values that the message names, such as `table`."""
    remedies: Sequence[Fields] = ()
    """What the caller can do: set an option, make another request, or retry."""
    hint: str | None = None
    transient: bool = False
    """Whether nothing was done, and the same call may work later."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.fields = Fields()


class InvalidRequest(Error, ValueError):
    """The request is wrong: an option's value, a property, a missing file or table."""

    code = "invalid_option"


class Unsupported(Error):
    """The table needs a feature that this release does not have."""


class StorageError(Error, OSError):
    """Storage failed, or what it holds is damaged."""


class Unavailable(StorageError):
    """A transient failure: nothing was done, and the same call may work later."""


class Refused(Error):
    """The data, the schema or the policy said no, or a change now waits as a proposal."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message)
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.report), self.__dict__


def invalid_input(message: str) -> InvalidRequest:
    error = InvalidRequest(message)
    error.code = "invalid_input"
    return error


def _labelled(label: str, texts: list[str]) -> list[str]:
    return [f"{label}: {line}" for text in texts for line in text.splitlines()]


def _violation(violation: Fields) -> str:
    line = f"  {violation.path or 'the record'}: {violation.reason}"
    for example in violation.examples[:1]:
        found = f", found {example.value}" if example.value and violation.path else ""
        more = f", and {violation.count - 1:,} more" if violation.count > 1 else ""
        line += f"{found} ({example.source}, record {example.line}{more})"
    return line


def _message(error: Fields, report: Report) -> str:
    violations = [*report.get("violations", []), *report.get("rescues", [])]
    lines = [error.error, *map(_violation, violations[:MOST_LINES])]
    if len(violations) > MOST_LINES:
        lines.append(f"  and {len(violations) - MOST_LINES:,} more")
    return "\n".join(lines + _labelled("note", report.get("notes", [])) + _labelled("hint", [error.hint or ""]))


def _report_of(error: Fields) -> Report:
    """The report of a request that was refused before it read a record."""
    names = "read written quarantined rescued inserted updated deleted superseded ddl_events skipped_events"
    counts = dict.fromkeys(names.split(), 0)
    lists = ["changes", "violations", "rescues", "conversions", "untyped", "missing", "proposals", "notes"]
    return Report(outcome="refused", version=None, **counts, **{key: [] for key in lists}, **error)


def _with_details(exception: Error, error: Fields) -> Error:
    vars(exception).update({key: error[key] for key in ("code", "fields", "remedies", "hint", "transient")})
    return exception


def accepted(answer: Answer, front_end: FrontEnd = "python") -> str:
    """The report's JSON, unless the request was refused."""
    json, refusal = answer
    if refusal is None:
        return json
    error, report = parse(refusal.json(front_end)), Report(parse(json))
    raise _with_details(Refused(_message(error, report), report), error)


@contextmanager
def translated(front_end: FrontEnd = "python") -> Iterator[None]:
    """Raises the native module's failures as this package's exceptions."""
    try:
        yield
    except _native.Failure as failure:
        (cause,) = failure.args
        error = parse(cause.json(front_end))
        report = _report_of(error)
        message = _message(error, report)
        if cause.kind == "refused":
            raise _with_details(Refused(message, report), error) from None
        classes: dict[str, type[Error]] = {"invalid": InvalidRequest, "unsupported": Unsupported}
        kind = Unavailable if error.transient else classes.get(cause.kind, StorageError)
        raise _with_details(kind(message), error) from None


def check_known(given: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        with translated():
            _native.check_known(unknown, sorted(known))
