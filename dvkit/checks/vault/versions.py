"""The rules that set a satellite's rows against the other versions of their key."""

from collections.abc import Awaitable, Sequence

from dvkit.checks.core.distinctness import fingerprints_differ
from dvkit.checks.core.row_rule import RowRule
from dvkit.checks.core.scope import Scope
from dvkit.evidence.share import Share
from dvkit.models import Names, SomeNames
from dvkit.tables.clock import LATEST
from dvkit.tables.rows import Rows, all_of, any_of


class VersionRule(RowRule):
    key: SomeNames
    load_date: str


def _listed(rows: Rows, names: Sequence[str]) -> str:
    return ", ".join(rows.engine.exact(rows.column(name)) for name in names)


class NewVersion(VersionRule):
    """No version repeats the one just before it. Of a multi-active satellite, a version is a set of rows."""

    hash_diff: str
    multi_active_key: Names = ()

    def shortcut(self, rows: Rows) -> Awaitable[bool] | None:
        # Where no state of a key ever recurs, in ghost records or others, none can follow itself.
        key = [rows.column(name) for name in (*self.key, *self.multi_active_key, self.hash_diff)]
        return fingerprints_differ(rows.unfiltered(), key)

    async def offenders(self, scope: Scope) -> Share:
        rows = scope.rows(self.subject)
        key, loaded, diff = (_listed(rows, names) for names in (self.key, [self.load_date], [self.hash_diff]))
        versions = rows.during(None)
        if rows.window:
            first = _listed(rows, self.key[:1])
            versions = versions.where(f"{first} IN ({rows.select([first])})")
        line = f"PARTITION BY {_listed(rows, self.key + self.multi_active_key)} ORDER BY {loaded}, {diff}"
        same = f"lag({diff}) OVER ({line}) = {diff}"
        if self.multi_active_key:
            version = f"PARTITION BY {key}, {loaded}"
            versions = (
                versions.adding("dv_size", f"count(*) OVER ({version})")
                .adding("dv_version", f"dense_rank() OVER (PARTITION BY {key} ORDER BY {loaded})")
                .adding("dv_kept", _flag(f"{same} AND {_follows(rows, line)}"))
            )
            same = f"min({rows.engine.quote('dv_kept')}) OVER ({version}) = 1"
        marked = versions.adding("dv_same", _flag(same)).during(rows.window)
        shown = map(rows.column, (*self.key, *self.multi_active_key, self.load_date, self.hash_diff))
        return Share(marked, f"{rows.engine.quote('dv_same')} = 1", tuple(shown), timeless=True)

    def fault(self) -> str:
        return f"repeating the {self.hash_diff} of the version just before"


def _follows(rows: Rows, line: str) -> str:
    """The row's forerunner is in the very last version, which had as many rows."""
    version, size = map(rows.engine.quote, ("dv_version", "dv_size"))
    return f"lag({version}) OVER ({line}) + 1 = {version} AND lag({size}) OVER ({line}) = {size}"


def _flag(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


class OneOpen(VersionRule):
    """By the latest row of each relationship, a driving key is in only one that is still open."""

    driving_key: SomeNames
    prefix: str = ""
    """That of the lookup which brings the driving key from the link."""
    effective_to: str | None = None
    active: str | None = None

    async def offenders(self, scope: Scope) -> Share:
        rows = scope.rows(self.subject)
        driving = [self.prefix + name for name in self.driving_key]
        latest, is_open, rivals = map(rows.engine.quote, ("dv_latest", "dv_open", "dv_rivals"))
        # A row that closes a relationship may come in the same load as the one that opened it.
        order = f"{_listed(rows, [self.load_date])} DESC, {is_open}"
        marked = (
            rows.adding("dv_open", _flag(self._is_open(rows)))
            .adding(
                "dv_latest", f"row_number() OVER (PARTITION BY {_listed(rows, self.key)} ORDER BY {order})"
            )
            .where(f"{latest} = 1")
            .adding("dv_rivals", f"sum({is_open}) OVER (PARTITION BY {_listed(rows, driving)})")
        )
        known = [f"{rows.column(name).sql} IS NOT NULL" for name in driving]
        offence = f"({all_of([f'{is_open} = 1', f'{rivals} > 1', *known])})"
        shown = map(rows.column, (*driving, *self.key, self.load_date))
        return Share(marked, offence, tuple(shown), worst_first=_listed(rows, driving), timeless=True)

    def _is_open(self, rows: Rows) -> str:
        if self.active:
            return rows.is_among(self.active, [1 if rows.column(self.active).numeric else True])
        assert self.effective_to
        end = rows.column(self.effective_to)
        never = rows.engine.literal_for(end, f"{LATEST:%Y%m%d}" if end.numeric else LATEST)
        return any_of([f"{end.sql} IS NULL", f"{rows.engine.exact(end)} >= {never}"])

    def fault(self) -> str:
        return f"open at the same time as another of the same {', '.join(self.driving_key)}"
