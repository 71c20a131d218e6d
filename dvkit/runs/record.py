"""A run and its results as plain, typed data that can be written to JSON and read back.

`Run` and `Result` hold live objects: the check, its evidence and a connection. A record holds only what was
found, so it outlives the process. `to_dict()` and `to_json()`, saved reports, mail, chat and the status page
all use these records.
"""

import datetime as dt
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from dvkit.checks.base.finding import Status

# The fields whose key in the JSON is not their name.
_JSON_KEYS = {"kind": "check", "impact": "stake"}
# JSON holds dates and times as text.
_TIME_PARSERS: dict[str, Callable[[str], Any]] = {
    "date": dt.date.fromisoformat,
    "since": dt.date.fromisoformat,
    "start": dt.datetime.fromisoformat,
    "end": dt.datetime.fromisoformat,
}
# Its fractions are read as decimals, so that a result's value stays exact. These are floats all the same.
_FLOAT_FIELDS = ("impact", "seconds")


@dataclass(frozen=True, kw_only=True)
class ResultRecord:
    """What one check found. The fields are in the order of the JSON, and mean the same as on `Result`."""

    name: str
    kind: str
    table: str | None = None
    date: dt.date | None = None
    start: dt.datetime | None = None
    end: dt.datetime | None = None
    whole_table: bool = False
    """Whether the table was examined regardless of the run's date."""
    status: "Status"
    value: Any = None
    message: str
    why: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    sample: list[dict[str, Any]] = field(default_factory=list)
    causes: list[dict[str, Any]] = field(default_factory=list)
    """Each has `segment`, `share`, `equivalent` and `measures`."""
    after: str | None = None
    upstream: str | None = None
    key: str | None = None
    change: Literal["new", "still", "recovered", "accepted"] | None = None
    since: dt.date | None = None
    news: str | None = None
    tags: list[str] = field(default_factory=list)
    owner: list[str] = field(default_factory=list)
    impact: float = 0
    """The part of the data that is affected, from 0 to 1."""
    seconds: float = 0
    sql: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The record under the keys of the JSON."""
        names = [each.name for each in fields(self)]
        return {_JSON_KEYS.get(name, name): getattr(self, name) for name in names}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "ResultRecord":
        """Read what `to_dict` gave, or its JSON. A key that an older release lacked gets its default."""
        values: dict[str, Any] = {}
        for each in fields(cls):
            value = data.get(_JSON_KEYS.get(each.name, each.name))
            if value is None:
                continue
            if each.name in _TIME_PARSERS:
                value = _TIME_PARSERS[each.name](str(value))
            elif each.name in _FLOAT_FIELDS:
                value = float(value)
            values[each.name] = value
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class ProblemRecord:
    """One line of a report's table of problems. Several checks may have found the same one."""

    status: "Status"
    title: str
    """What happened, in plain words."""
    amounts: list[str] = field(default_factory=list)
    """What is at stake, with money first."""
    cause: str = ""
    since: str = ""
    owners: list[str] = field(default_factory=list)
    next_step: str = ""
    results: list[int] = field(default_factory=list)
    """The positions in the run of the result that found it, and then of those that hang on that."""


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The results of one run of a suite, with its verdict."""

    suite: str
    date: dt.date
    period: str | None = None
    """The period that the run was asked for, such as `2026-02`."""
    status: "Status"
    verdict: str
    left_out: list[str] = field(default_factory=list)
    """The names of the suite's checks that were not run."""
    unchecked_tables: list[str] = field(default_factory=list)
    """The suite's tables that none of its checks reads."""
    results: list[ResultRecord] = field(default_factory=list)
    problems: list[ProblemRecord] = field(default_factory=list)
    """The gravest first. Only a report works them out, and only then does the JSON have this key."""

    def to_dict(self) -> dict[str, Any]:
        """The record under the keys of the JSON."""
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        data["results"] = [result.to_dict() for result in self.results]
        del data["problems"]
        if self.problems:
            data["problems"] = [asdict(problem) for problem in self.problems]
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "RunRecord":
        """Read what `to_dict` gave, or its JSON."""
        return cls(
            suite=data["suite"],
            date=dt.date.fromisoformat(str(data["date"])),
            period=data.get("period"),
            status=data["status"],
            verdict=data["verdict"],
            left_out=list(data.get("left_out", ())),
            unchecked_tables=list(data.get("unchecked_tables", ())),
            results=[ResultRecord.from_dict(result) for result in data["results"]],
            problems=[ProblemRecord(**problem) for problem in data.get("problems", ())],
        )


def exit_status_of(statuses: Iterable[str], strict: bool = False) -> int:
    """0 if nothing failed, 1 if a check did, 2 if something could not run. `strict` allows only passes."""
    found = set(statuses)
    if "error" in found:
        return 2
    if "fail" in found or (strict and found != {"pass"}):
        return 1
    return 0
