"""Applies every rule to every statement of the files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sqlglot import exp

from dvkit.engines.base import QueryError, Unavailable
from dvkit.lint import insert_rules, join_rules, value_rules
from dvkit.lint.catalogue import Declared, Layered, name_of
from dvkit.lint.context import Context, Writes
from dvkit.lint.findings import Finding, NotKnown, Review, Status
from dvkit.lint.live import Live, choose_engine
from dvkit.lint.scripts import Script, line_of, parse_script, read_script, sql_files
from dvkit.lint.sources import READERS
from dvkit.runs.suite import Suite
from dvkit.tables.mentions import cte_of

AnyPath = str | os.PathLike[str]

JOIN_RULES = [join_rules.join_not_unique, join_rules.inner_join_nullable, join_rules.outer_join_undone]
NODE_RULES: dict[Callable[[Any, Context], str | None], tuple[type[exp.Expr], ...]] = {
    insert_rules.insert_without_columns: (exp.Insert,),
    insert_rules.insert_column_count: (exp.Insert,),
    insert_rules.insert_column_order: (exp.Insert,),
    insert_rules.append_doubles: (exp.Insert,),
    value_rules.not_in_nullable: (exp.In, exp.All),
    value_rules.sum_of_distinct_counts: (exp.Sum,),
    value_rules.unguarded_division: (exp.Div, exp.IntDiv, exp.Mod),
}
RULES = [rule.__name__ for rule in [*JOIN_RULES, *NODE_RULES]]
ALLOWANCE = re.compile(r"--\s*dvkit:\s*allow\b(.*)")


def review(
    paths: AnyPath | Iterable[AnyPath],
    *,
    connection: Any = None,
    suite: AnyPath | Suite | None = None,
    dialect: str | None = None,
) -> Review:
    """Review SQL files, and the .sql files under folders, without running them.

    `connection` is the database that they run on: whatever `dv.connect` takes or returns, or a name in the
    `suite`. A suite alone gives its connection that has the most of the tables named in the files.
    """
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    texts = [read_script(file) for file in sql_files(map(Path, paths))]
    if not (engine := choose_engine(connection, suite, texts)):
        return _review([parse_script(text, dialect) for text in texts])
    with engine.held():
        return _review([parse_script(text, dialect or engine.sqlglot) for text in texts], Live(engine))


def _review(scripts: list[Script], database: Live | None = None) -> Review:
    declared, writes = Declared(scripts), Writes(scripts)
    findings: set[Finding] = set()
    for script in scripts:
        # Two files may each make their own work table of the same name.
        context = Context(Layered(Declared([script]), declared, *filter(None, [database])), writes)
        found = [*script.errors, *_findings(script, context)]
        found += _unknown_tables(script, context, declared, database) if database else []
        lines = ["", *script.text.split("\n")]
        findings.update(each for each in found if not _allowed(each, lines))
    return Review(tuple(sorted(findings)), len(scripts), sum(len(script.statements) for script in scripts))


def _findings(script: Script, context: Context) -> Iterator[Finding]:
    for node in script.find(exp.Expr):
        for source in context.sources(node) if isinstance(node, READERS) else []:
            if source.join or source.optional_from or source.feeds_an_update:
                for join_rule in JOIN_RULES:
                    yield from _apply(script, source.node, join_rule, source)
        for rule, kinds in NODE_RULES.items():
            if isinstance(node, kinds):
                place = node.this if isinstance(node, exp.Insert) and node.this else node
                yield from _apply(script, place, rule, node, context)


def _unknown_tables(
    script: Script, context: Context, declared: Declared, database: Live
) -> Iterator[Finding]:
    """A table that is nowhere is misspelt, or the database is the wrong one: an error, as in a check."""
    for table in (source.node for reader in script.find(*READERS) for source in context.sources(reader)):
        if not (isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)) or cte_of(table):
            continue
        if (name := name_of(table))[-1] in declared.made or database.entry(name):
            continue
        place, spelt = (script.path, line_of(table), "unknown_table"), ".".join(name)
        # SQLite and SQL Server recurse without the word RECURSIVE.
        with_names = (cte.alias.lower() for cte in table.root().find_all(exp.CTE))
        if database.lacks(name) and not declared.attaches and spelt not in with_names:
            cure = "Mend its name, choose another --connection, or review --offline."
            yield Finding(
                *place, "error", f"{spelt} is neither in the database nor made by these files. {cure}"
            )
        else:
            yield Finding(*place, "skip", f"The database does not list {spelt} under that name.")


def _apply(
    script: Script, place: exp.Expr, rule: Callable[..., str | None], *given: Any
) -> Iterator[Finding]:
    status: Status
    try:
        status, message = "fail", rule(*given)
    except NotKnown as reason:
        status, message = "skip", str(reason)
    except RecursionError:
        status, message = "skip", "The tables here are defined in a circle, or nested too deeply."
    except Unavailable:
        raise
    except QueryError as refusal:
        status, message = "error", str(refusal)
    if message:
        yield Finding(script.path, line_of(place), rule.__name__, status, message)


def _allowed(finding: Finding, lines: list[str]) -> bool:
    """`-- dvkit: allow RULE` holds for its own line or, standing alone, for the next."""
    above = lines[finding.line - 1].strip()
    comments = (ALLOWANCE.search(lines[finding.line]), ALLOWANCE.match(above))
    return any(comment and finding.rule in re.findall(r"\w+", comment[1]) for comment in comments)
