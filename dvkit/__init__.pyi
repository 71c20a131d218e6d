# Generated from the models by `make reference`. Edit those instead.
# ruff: noqa
# fmt: off

import abc
import datetime
import decimal
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from dvkit.views import plots as plots
from dvkit.analysis.backtest import backtest as backtest
from dvkit.analysis.evidence.base import Cell as Cell
from dvkit.analysis.evidence.base import Evidence as Evidence
from dvkit.analysis.evidence.base import TableEvidence as TableEvidence
from dvkit.analysis.evidence.failing_rows import FailingRows as FailingRows
from dvkit.analysis.explain import explain as explain
from dvkit.checks.accepted_values import AcceptedValues as _AcceptedValues
from dvkit.checks.base.check import Check as Check
from dvkit.checks.base.check import TableCheck as _TableCheck
from dvkit.checks.base.counting import count as count
from dvkit.checks.base.finding import Finding as Finding
from dvkit.checks.base.row_rule import ColumnRule as _ColumnRule
from dvkit.checks.base.scope import Scope as Scope
from dvkit.checks.base.steps import Step as _Step
from dvkit.checks.bridge import Bridge as _Bridge
from dvkit.checks.checksum import Checksum as _Checksum
from dvkit.checks.date_format import DateFormat as _DateFormat
from dvkit.checks.diff import Diff as _Diff
from dvkit.checks.distribution import Distribution as _Distribution
from dvkit.checks.dominance import Dominance as _Dominance
from dvkit.checks.freshness import Freshness as _Freshness
from dvkit.checks.gaps import Gaps as _Gaps
from dvkit.checks.hash import Hash as _Hash
from dvkit.checks.hash_parity import HashParity as _HashParity
from dvkit.checks.hub import Hub as _Hub
from dvkit.checks.link import Link as _Link
from dvkit.checks.metric import Metric as _Metric
from dvkit.checks.monitor import Monitor as _Monitor
from dvkit.checks.not_null import NotNull as _NotNull
from dvkit.checks.pattern import Pattern as _Pattern
from dvkit.checks.pipeline import Pipeline as _Pipeline
from dvkit.checks.pit import Pit as _Pit
from dvkit.checks.range import Range as _Range
from dvkit.checks.reconcile import Reconcile as _Reconcile
from dvkit.checks.references import References as _References
from dvkit.checks.row_count import RowCount as _RowCount
from dvkit.checks.rule import Rule as _Rule
from dvkit.checks.satellite import Satellite as _Satellite
from dvkit.checks.scd2 import Scd2 as _Scd2
from dvkit.checks.schema import Schema as _Schema
from dvkit.checks.trend import Trend as _Trend
from dvkit.checks.unchanged import Unchanged as _Unchanged
from dvkit.checks.unique import Unique as _Unique
from dvkit.checks.unknown_ratio import UnknownRatio as _UnknownRatio
from dvkit.errors import ChecksFailed as ChecksFailed
from dvkit.errors import DvkitError as DvkitError
from dvkit.query.formula import formula as formula
from dvkit.query.request import together as together
from dvkit.reports.archive import Report as Report
from dvkit.reports.reporting import report as report
from dvkit.runs.change import Change as Change
from dvkit.runs.result import Result as Result
from dvkit.runs.run import Run as Run
from dvkit.runs.suite import Suite as Suite
from dvkit.tables.connection import Connection as Connection
from dvkit.tables.connection import connect as connect
from dvkit.tables.table import Table as Table
from dvkit.tables.table import table as table

__version__: str

class _DataFrame(Protocol):
    @property
    def iloc(self) -> Any: ...

_T = TypeVar("_T")
_OneOrMany: TypeAlias = _T | Iterable[_T]
_TableLike: TypeAlias = Table | str | os.PathLike[str] | _DataFrame
_Amount: TypeAlias = float | decimal.Decimal | str

class AcceptedValues(_AcceptedValues):
    """The column holds only these values, compared exactly. NULL is left to `not_null`."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        values: _OneOrMany[Any],
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Bridge(_Bridge):
    """A bridge table: each path occurs once in a snapshot, and every hub and link on it exists."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        references: Mapping[str, _TableLike | Mapping[str, Any]] | Iterable[str],
        snapshot: str | None = ...,
        key: _OneOrMany[str] = ...,
        hash_key: str | None = ...,
        load_date: str | None = ...,
        record_source: str | None = ...,
        source_pattern: str | None = ...,
        ghost_keys: _OneOrMany[Any] = ...,
        requires_ghost: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Checksum(_Checksum):
    """Two tables hold the same rows, in any order. It needs no key."""
    def __init__(
        self,
        *,
        source: _TableLike,
        target: _TableLike,
        columns: _OneOrMany[str] = ...,
        ignore: _OneOrMany[str] = ...,
        strategy: Literal['auto', 'join', 'hash', 'stream'] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class ColumnRule(_ColumnRule, metaclass=abc.ABCMeta):
    """A row rule that reads one column."""
    table: Any
    column: Any
    column_type: Any = ...
    by: Any = ...
    name: Any = ...
    id: Any = ...
    where: Any = ...
    window: Any = ...
    recheck: Any = ...
    tolerance: Any = ...
    warn_above: Any = ...
    severity: Any = ...
    tags: Any = ...
    owner: Any = ...
    causes: Any = ...
    on_fail: Any = ...

class DateFormat(_DateFormat):
    """Each text is a real date in a strftime format. NULL is left to `not_null`."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        format: str,
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Diff(_Diff):
    """Two tables, on any connections, hold the same rows; if not, which are missing, extra or changed."""
    def __init__(
        self,
        *,
        source: _TableLike,
        target: _TableLike,
        key: _OneOrMany[str] = ...,
        tolerances: Mapping[str, _Amount] | Iterable[str] = ...,
        allow: _OneOrMany[Literal['missing', 'extra', 'changed']] = ...,
        only: _OneOrMany[str] = ...,
        keys: Mapping[str, _OneOrMany[str]] | Iterable[str] = ...,
        columns: _OneOrMany[str] = ...,
        ignore: _OneOrMany[str] = ...,
        strategy: Literal['auto', 'join', 'hash', 'stream'] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Distribution(_Distribution):
    """A column's values have their usual shares. The value is the share that moved, from 0 to 1."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        expected: Mapping[Any, _Amount] | Iterable[str] | None = ...,
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        measure: str = ...,
        lookback: datetime.timedelta | str | float | None = ...,
        exclude: _OneOrMany[datetime.date | str] = ...,
        sensitivity: float = ...,
        baseline: _TableLike | None = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Dominance(_Dominance):
    """No one member of a column holds too much of a measure. The value is the largest share, 0 to 1."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        measure: str = ...,
        max: _Amount = ...,
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Freshness(_Freshness):
    """The newest row is recent, and the date's rows come in time. The value is the age in hours."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        max_age: datetime.timedelta | str | float | None = ...,
        deadline: datetime.time | str | None = ...,
        business_days: bool = ...,
        column: str | None = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Gaps(_Gaps):
    """No day, or other period, of the window is without rows. The value is the empty periods."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        every: datetime.timedelta | str | float = ...,
        business_days: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Hash(_Hash):
    """A stored hash key or hash diff is what its recipe gives. The value is the rows where it is not."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: str,
        of: _OneOrMany[str],
        recipe: Mapping[str, Any] | str,
        hash_diff: bool = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class HashParity(_HashParity):
    """Two databases hash awkward values alike. The value is the test vectors on which they differ."""
    def __init__(
        self,
        *,
        source: Mapping[str, Any] | str,
        target: Mapping[str, Any] | str,
        vectors: _OneOrMany[Literal['null', 'empty', 'padded', 'text', 'non_ascii', 'numbers', 'dates'] | None] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Hub(_Hub):
    """A Data Vault hub: its hash key and its business key are each unique and filled."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        business_key: _OneOrMany[str],
        hash_key: str | None = ...,
        load_date: str | None = ...,
        record_source: str | None = ...,
        source_pattern: str | None = ...,
        ghost_keys: _OneOrMany[Any] = ...,
        requires_ghost: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Link(_Link):
    """A Data Vault link: each combination of hub keys occurs once, and each key is in its hub."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        hash_key: str,
        hubs: Mapping[str, _TableLike | Mapping[str, Any]] | Iterable[str],
        transaction_key: _OneOrMany[str] = ...,
        load_date: str | None = ...,
        record_source: str | None = ...,
        source_pattern: str | None = ...,
        ghost_keys: _OneOrMany[Any] = ...,
        requires_ghost: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Metric(_Metric):
    """A measure lies within bounds, inclusive. The value is the figure, or with `by` the groups outside."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        measure: str,
        by: _OneOrMany[str] = ...,
        min: Any = ...,
        max: Any = ...,
        equals: Any = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Monitor(_Monitor):
    """A table is as usual in every way, as learned from its own past."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        columns: _OneOrMany[str] = ...,
        ignore: _OneOrMany[str] = ...,
        dimensions: _OneOrMany[str] = ...,
        sensitivity: float = ...,
        lookback: datetime.timedelta | str | float | None = ...,
        exclude: _OneOrMany[datetime.date | str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class NotNull(_NotNull):
    """Every row has a value in the column. NULL and NaN offend. The value is the offending rows."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        blank: bool = ...,
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Pattern(_Pattern):
    """The whole of each value matches a regular expression, case counting. NULL is left to `not_null`."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        regex: str,
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Pipeline(_Pipeline):
    """Invariants survive every step, and the whole way from the first table to the last."""
    def __init__(
        self,
        *,
        steps: _OneOrMany[_Step | Mapping[str, Any]],
        quick: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Pit(_Pit):
    """A point-in-time table: one row for each key and snapshot, pointing at the versions that held then."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        hash_key: str,
        satellites: _OneOrMany[Mapping[str, Any] | str],
        snapshot: str = ...,
        parent: _TableLike | None = ...,
        parent_key: _OneOrMany[str] = ...,
        load_date: str | None = ...,
        record_source: str | None = ...,
        source_pattern: str | None = ...,
        ghost_keys: _OneOrMany[Any] = ...,
        requires_ghost: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Range(_Range):
    """The column's numbers or dates lie within bounds, inclusive. NULL is left to `not_null`."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        min: Any = ...,
        max: Any = ...,
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Reconcile(_Reconcile):
    """Totals survive a step: source = target + rejects, for each measure and group."""
    def __init__(
        self,
        *,
        source: _OneOrMany[_TableLike],
        target: _OneOrMany[_TableLike],
        rejects: _OneOrMany[_TableLike] | None = ...,
        measures: Mapping[str, Mapping[str, Any] | str] | Iterable[str] = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class References(_References):
    """Every key exists in another table, on any connection. NULL keys are left to `not_null`."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        key: _OneOrMany[str],
        to: _TableLike,
        to_key: _OneOrMany[str] = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class RowCount(_RowCount):
    """The number of rows lies within bounds, inclusive."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        min: int = ...,
        max: int | None = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Rule(_Rule):
    """Every row makes a SQL predicate true, so one whose outcome is NULL offends."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        expression: str,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Satellite(_Satellite):
    """A Data Vault satellite: one row for each key and load date, each with a parent and a real change."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        parent: _TableLike,
        business_key: _OneOrMany[str] = ...,
        parent_key: _OneOrMany[str] = ...,
        hash_diff: str | None = ...,
        multi_active_key: _OneOrMany[str] = ...,
        historized: bool = ...,
        tracking: bool = ...,
        effective_from: str | None = ...,
        effective_to: str | None = ...,
        active: str | None = ...,
        driving_key: _OneOrMany[str] = ...,
        hash_key: str | None = ...,
        load_date: str | None = ...,
        record_source: str | None = ...,
        source_pattern: str | None = ...,
        ghost_keys: _OneOrMany[Any] = ...,
        requires_ghost: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Scd2(_Scd2):
    """Each key's versions follow one another: at most one current row, no overlap, no gap."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        key: _OneOrMany[str] = ...,
        valid_from: str = ...,
        valid_to: str = ...,
        ends: Literal['exclusive', 'inclusive'] | None = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Schema(_Schema):
    """No column has gone, come or changed its type. The value is the changes."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        columns: Mapping[str, Literal['integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp', 'binary', 'other', 'any']] | Iterable[str] | None = ...,
        allow_added: bool = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Step(_Step):
    """One move of a pipeline: inputs = outputs + rejects, for each invariant."""
    def __init__(
        self,
        *,
        inputs: _OneOrMany[_TableLike],
        outputs: _OneOrMany[_TableLike],
        name: str | None = ...,
        rejects: _OneOrMany[_TableLike] | None = ...,
        invariants: Mapping[str, Mapping[str, Any] | str] | Iterable[str] = ...,
        grain: _OneOrMany[str] = ...,
    ) -> None: ...

class TableCheck(_TableCheck, metaclass=abc.ABCMeta):
    """A check of one table. A list of tables, or a pattern, gives a result for each."""
    table: Any
    name: Any = ...
    id: Any = ...
    where: Any = ...
    window: Any = ...
    recheck: Any = ...
    tolerance: Any = ...
    warn_above: Any = ...
    severity: Any = ...
    tags: Any = ...
    owner: Any = ...
    causes: Any = ...
    on_fail: Any = ...

class Trend(_Trend):
    """A measure is at its usual level, as learned from the table's own past. The value is the figure."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        by: _OneOrMany[str] = ...,
        method: Literal['learned', 'classic'] = ...,
        measure: str = ...,
        lookback: datetime.timedelta | str | float | None = ...,
        exclude: _OneOrMany[datetime.date | str] = ...,
        sensitivity: float = ...,
        baseline: _TableLike | None = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Unchanged(_Unchanged):
    """A small table, or a view's definition, is as it was at the last run. The value is 0 or 1."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        watch: Literal['rows', 'definition'] = ...,
        columns: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class Unique(_Unique):
    """No key occurs twice. The value is the surplus rows."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        key: _OneOrMany[str] = ...,
        by: _OneOrMany[str] = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...

class UnknownRatio(_UnknownRatio):
    """Few facts point at an unknown member. The value is their share, from 0 to 1. NULL is unknown too."""
    def __init__(
        self,
        *,
        table: _OneOrMany[_TableLike],
        column: _OneOrMany[str],
        unknown: _OneOrMany[Any] = ...,
        to: _TableLike | None = ...,
        to_key: str | None = ...,
        measure: str = ...,
        column_type: Literal['number', 'integer', 'decimal', 'float', 'text', 'boolean', 'date', 'timestamp'] | None = ...,
        name: str | None = ...,
        id: str | None = ...,
        where: str | None = ...,
        window: str | None = ...,
        recheck: datetime.timedelta | str | float | None = ...,
        tolerance: _Amount | None = ...,
        warn_above: _Amount | None = ...,
        severity: Literal['fail', 'warn'] = ...,
        tags: _OneOrMany[str] = ...,
        owner: _OneOrMany[str] = ...,
        causes: bool = ...,
        on_fail: _OneOrMany[Check | Mapping[str, Any]] = ...,
    ) -> None: ...
