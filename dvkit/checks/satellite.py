"""The `satellite` check, after the two rules that only it has.

`NewVersion` and `OneOpen` compare a row with the other versions of its key, with window functions.
"""

from collections.abc import Awaitable, Sequence
from typing import Self

from pydantic import model_validator

from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.check import Check
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.uniqueness import fingerprints_differ
from dvkit.checks.references import References
from dvkit.checks.vault.entity import Entity, Parts, RuleBuilder
from dvkit.models import Names, SomeNames
from dvkit.tables.rows import Rows, all_of, any_of
from dvkit.tables.table import Lookup, Table, TableLike
from dvkit.tables.time_column import LATEST


class VersionRule(RowRule):
    """A rule on the versions of each key, in the order of their load dates."""

    key: SomeNames
    load_date: str


def _columns_sql(rows: Rows, names: Sequence[str]) -> str:
    return ", ".join(rows.engine.exact(rows.column(name)) for name in names)


class NewVersion(VersionRule):
    """No version repeats the one just before it. Of a multi-active satellite, a version is a set of rows."""

    hash_diff: str
    multi_active_key: Names = ()

    def shortcut(self, rows: Rows) -> Awaitable[bool] | None:
        # Where no state of a key ever recurs, in ghost records or others, none can follow itself.
        key = [rows.column(name) for name in (*self.key, *self.multi_active_key, self.hash_diff)]
        return fingerprints_differ(rows.unfiltered(), key)

    async def offenders(self, scope: Scope) -> FailingRows:
        rows = scope.rows(self.subject)
        key = _columns_sql(rows, self.key)
        loaded = _columns_sql(rows, [self.load_date])
        diff = _columns_sql(rows, [self.hash_diff])
        versions = rows.during(None)
        if rows.window:
            # Only the keys that have a row in the window need their earlier versions read.
            first = _columns_sql(rows, self.key[:1])
            versions = versions.where(f"{first} IN ({rows.select([first])})")
        row_key = _columns_sql(rows, self.key + self.multi_active_key)
        ordered = f"PARTITION BY {row_key} ORDER BY {loaded}, {diff}"
        same = f"lag({rows.engine.nullable(diff)}) OVER ({ordered}) = {diff}"
        if self.multi_active_key:
            version = f"PARTITION BY {key}, {loaded}"
            versions = (
                versions.adding("dv_size", f"count(*) OVER ({version})")
                .adding("dv_version", f"dense_rank() OVER (PARTITION BY {key} ORDER BY {loaded})")
                .adding("dv_kept", _flag(f"{same} AND {_follows_version_of_same_size(rows, ordered)}"))
            )
            same = f"min({rows.engine.quote('dv_kept')}) OVER ({version}) = 1"
        marked = versions.adding("dv_same", _flag(same)).during(rows.window)
        shown = map(rows.column, (*self.key, *self.multi_active_key, self.load_date, self.hash_diff))
        return FailingRows(marked, f"{rows.engine.quote('dv_same')} = 1", tuple(shown), timeless=True)

    def fault(self) -> str:
        return f"repeating the {self.hash_diff} of the version just before"


def _follows_version_of_same_size(rows: Rows, ordered: str) -> str:
    """The previous row is in the version just before, which had as many rows."""
    version, size = map(rows.engine.quote, ("dv_version", "dv_size"))
    return f"lag({version}) OVER ({ordered}) + 1 = {version} AND lag({size}) OVER ({ordered}) = {size}"


def _flag(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


class OneOpen(VersionRule):
    """By the latest row of each relationship, a driving key is in only one that is still open."""

    driving_key: SomeNames
    prefix: str = ""
    """That of the lookup which brings the driving key from the link."""
    effective_to: str | None = None
    active: str | None = None

    async def offenders(self, scope: Scope) -> FailingRows:
        rows = scope.rows(self.subject)
        driving = [self.prefix + name for name in self.driving_key]
        latest, is_open, open_count = map(rows.engine.quote, ("dv_latest", "dv_open", "dv_rivals"))
        # A row that closes a relationship may come in the same load as the one that opened it.
        order = f"{_columns_sql(rows, [self.load_date])} DESC, {is_open}"
        marked = (
            rows.adding("dv_open", _flag(self._is_open(rows)))
            .adding(
                "dv_latest",
                f"row_number() OVER (PARTITION BY {_columns_sql(rows, self.key)} ORDER BY {order})",
            )
            .where(f"{latest} = 1")
            .adding("dv_rivals", f"sum({is_open}) OVER (PARTITION BY {_columns_sql(rows, driving)})")
        )
        known = [f"{rows.column(name).sql} IS NOT NULL" for name in driving]
        conditions = [f"{is_open} = 1", f"{open_count} > 1", *known]
        failure_condition = f"({all_of(conditions)})"
        shown = map(rows.column, (*driving, *self.key, self.load_date))
        return FailingRows(
            marked, failure_condition, tuple(shown), worst_first=_columns_sql(rows, driving), timeless=True
        )

    def _is_open(self, rows: Rows) -> str:
        if self.active:
            return rows.is_among(self.active, [1 if rows.column(self.active).numeric else True])
        assert self.effective_to
        end = rows.column(self.effective_to)
        never = rows.engine.literal_for(end, f"{LATEST:%Y%m%d}" if end.numeric else LATEST)
        return any_of([f"{end.sql} IS NULL", f"{rows.engine.exact(end)} >= {never}"])

    def fault(self) -> str:
        return f"open at the same time as another of the same {', '.join(self.driving_key)}"


LINK_PREFIX = "link."


class Satellite(Entity):
    """A Data Vault satellite: one row for each key and load date, each with a parent and a real change.

    A return to an earlier state is fine; only a version that repeats the one just before it offends.

    - {check: satellite, table: dw.sat_customer, hash_key: customer_hk, parent: dw.hub_customer,
       hash_diff: hashdiff}
    """

    business_key: Names = ()
    """Of a reference satellite, in place of the hash key."""
    parent: TableLike
    """The hub or link."""
    parent_key: Names = ()
    """By default the parent's key, else the columns of the same names, else its primary key."""
    hash_diff: str | None = None
    """The column with the hash diff. It must be filled, and differ from that of the version before."""
    multi_active_key: Names = ()
    """Tells apart the rows of one version. A version then repeats only if its whole set of rows does."""
    historized: bool = True
    """`false` demands exactly one row for each row of the parent."""
    tracking: bool = False
    """Whether it tracks record sources, so that each may report a key at the same load date."""
    effective_from: str | None = None
    """Of an effectivity satellite. Must be filled, and not after `effective_to`."""
    effective_to: str | None = None
    """NULL, or a date from 2999 on, while the relationship is open."""
    active: str | None = None
    """A flag that says so, in place of `effective_to`."""
    driving_key: Names = ()
    """Columns, here or in the parent link, that may be in only one open relationship."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.hash_key) == bool(self.business_key):
            raise ValueError("give a hash_key or, for a reference satellite, a business_key")
        if not self.load_date and (self.historized or self.driving_key):
            raise ValueError("versions need a load_date. Name it, or set historized: false")
        if self.tracking and not self.record_source:
            raise ValueError("tracking needs a record_source")
        if self.driving_key and not (self.effective_to or self.active):
            raise ValueError("a driving_key needs effective_to or active, to tell what is open")
        if not self.driving_key and (self.active or (self.effective_to and not self.effective_from)):
            raise ValueError("active needs a driving_key, and effective_to either that or effective_from")
        return self

    @property
    def entity_key(self) -> Sequence[str]:
        return super().entity_key or self.business_key

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [self.parent]

    def rules(self, build: RuleBuilder) -> Parts:
        key = self.entity_key
        load_date = [self.load_date] if self.historized and self.load_date else []
        source = [self.record_source] if self.tracking and self.record_source else []
        required = [name for name in (self.hash_diff, self.effective_from) if name]
        parts = {
            **build.unique([*key, *load_date, *source, *self.multi_active_key]),
            **build.partly_filled(key),
            **build.filled(self.multi_active_key, blank=True),
            **build.filled(required, blank=True),
            **build.exists(key, self.parent, self.parent_key),
        }
        if not self.historized:
            parts[f"covers {self.parent.name}"] = self._covers_parent(build)
        elif self.hash_diff:
            parts[f"{self.hash_diff} changes"] = build.part(
                NewVersion,
                key=[*key, *source],
                load_date=self.load_date,
                hash_diff=self.hash_diff,
                multi_active_key=self.multi_active_key,
            )
        if self.effective_from and self.effective_to:
            parts["ends after it starts"] = self._ends_after_start(
                build, self.effective_from, self.effective_to
            )
        if self.driving_key:
            parts[f"one open for each {', '.join(self.driving_key)}"] = self._one_open(build)
        return parts

    def _covers_parent(self, build: RuleBuilder) -> Check:
        """Every row of the parent is in the satellite: a `references` check in the other direction."""
        relation = build.rows.relation
        parent = relation.catalogue.relation(self.parent)
        parent_key = relation.parent_key(
            [relation.column(name) for name in self.entity_key], parent, self.parent_key
        )
        key = tuple(column.name for column in parent_key)
        naming = {"hash_key": self.hash_key and key[0], "business_key": key, "where": None}
        parent_builder = RuleBuilder(self.model_copy(update={"table": (self.parent,), **naming}), parent.rows)
        return parent_builder.part(References, key=key, to=self.subject, to_key=self.entity_key, window="all")

    def _ends_after_start(self, build: RuleBuilder, first: str, last: str) -> Check:
        start, end = (build.rows.engine.exact(build.rows.column(name)) for name in (first, last))
        holds = f"{start} IS NULL OR {end} IS NULL OR {start} <= {end}"
        return build.rule(holds, f"whose {last} is before its {first}")

    def _one_open(self, build: RuleBuilder) -> Check:
        table = self.subject
        prefix = ""
        if not all(map(build.rows.relation.has, self.driving_key)):
            # The driving key is in the parent link, from which a lookup brings it.
            prefix = LINK_PREFIX
            link = Lookup(to=self.parent, to_key=next(iter(self.parent_key), None), prefix=prefix)
            table = table.replace(lookups={**table.lookups, self.entity_key[0]: link})
        fields = self.model_dump(include={"load_date", "driving_key", "effective_to", "active"})
        return build.part(OneOpen, table=table, key=self.entity_key, prefix=prefix, window="all", **fields)
