"""What verdicts assume of a database, as constant queries that read no table.

An engine that dvkit does not know is asked each question once, when a check first depends on the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from dvkit.engines.dialect import Dialect


class Questioned(Protocol):
    """The engine under test."""

    def constants(self, columns: str) -> str: ...

    def fetch(self, sql: str) -> list[tuple[object, ...]]: ...

    def literal(self, value: object) -> str: ...

    def floor(self, sql: str) -> str: ...


@dataclass(frozen=True)
class Assumption:
    """A rule of standard SQL that some databases break without an error."""

    rule: str
    """Completes "This check assumes that"."""
    holds: Callable[[Questioned], bool]
    """Asks the database."""


def _outer_joins_give_null(engine: Questioned) -> bool:
    child = engine.constants("1 AS dv_child")
    parent = engine.constants("2 AS dv_parent")
    joined = f"({child}) dv_near LEFT JOIN ({parent}) dv_far ON dv_child = dv_parent"
    return engine.fetch(f"SELECT dv_child, dv_parent FROM {joined}") == [(1, None)]


def _empty_aggregates_give_null(engine: Questioned) -> bool:
    no_rows = f"({engine.constants('1 AS dv_one')}) dv_rows WHERE dv_one = 2"
    return engine.fetch(f"SELECT sum(dv_one), min(dv_one), max(dv_one) FROM {no_rows}") == [(None,) * 3]


def _comes_back_unchanged(text: str) -> Callable[[Questioned], bool]:
    return lambda engine: engine.fetch(engine.constants(Dialect().string(text))) == [(text,)]


def _text_is_exact(engine: Questioned) -> bool:
    any_is_equal = "CASE WHEN 'e' = 'E' OR 'e' = 'e ' OR 'e' = 'é' THEN 1 ELSE 0 END"
    return engine.fetch(engine.constants(any_is_equal)) == [(0,)]


def _plain_times_count_as_utc(engine: Questioned) -> bool:
    # In winter and in summer, since a session in London is at UTC for half of the year.
    moments = [datetime(2026, 1, 15, 0, 30), datetime(2026, 7, 15, 0, 30)]
    seconds = [engine.floor(Dialect().epoch(engine.literal(moment))) for moment in moments]
    expected = tuple(moment.replace(tzinfo=UTC).timestamp() for moment in moments)
    return engine.fetch(engine.constants(", ".join(seconds))) == [expected]


OUTER_JOINS = Assumption("a LEFT JOIN gives NULL where no row matches", _outer_joins_give_null)
EMPTY_AGGREGATES = Assumption("sum, min and max of no rows are NULL", _empty_aggregates_give_null)
BACKSLASHES = Assumption("a backslash in a string stands for itself", _comes_back_unchanged(r"a\\b\n"))
QUOTES = Assumption("two quotes in a string stand for one", _comes_back_unchanged("it's"))
PERCENT_SIGNS = Assumption(
    "the driver leaves the percent signs in a string alone", _comes_back_unchanged("%%")
)
EXACT_TEXT = Assumption("texts that differ in case, accents or trailing spaces are unequal", _text_is_exact)
EPOCH_SECONDS = Assumption(
    "EXTRACT(EPOCH FROM ...) counts seconds from 1970 in UTC", _plain_times_count_as_utc
)
