"""Applies every rule to every statement of the files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sqlglot import exp

from dvkit.engines.base import QueryError, UnavailableError
from dvkit.lint import insert_rules, join_rules, value_rules
from dvkit.lint.catalogue import DeclaredSchemas, LayeredSchemas, SchemaProvider, name_of
from dvkit.lint.context import RuleContext, Writes
from dvkit.lint.database import DatabaseSchemas, choose_engine
from dvkit.lint.findings import FindingStatus, LintFinding, NotKnownError, Review
from dvkit.lint.scripts import Script, line_of, parse_script, read_script, sql_files
from dvkit.lint.sources import READING_STATEMENTS, QuerySource
from dvkit.runs.suite import Suite
from dvkit.tables.mentions import cte_of

AnyPath = str | os.PathLike[str]

JOIN_RULES = [join_rules.join_not_unique, join_rules.inner_join_nullable, join_rules.outer_join_undone]
NODE_RULES: dict[Callable[[Any, RuleContext], str | None], tuple[type[exp.Expr], ...]] = {
    insert_rules.insert_without_columns: (exp.Insert,),
    insert_rules.insert_column_count: (exp.Insert,),
    insert_rules.insert_column_order: (exp.Insert,),
    insert_rules.append_doubles: (exp.Insert,),
    value_rules.not_in_nullable: (exp.In, exp.All),
    value_rules.sum_of_distinct_counts: (exp.Sum,),
    value_rules.unguarded_division: (exp.Div, exp.IntDiv, exp.Mod),
}
RULES = [rule.__name__ for rule in [*JOIN_RULES, *NODE_RULES]]
ALLOW_COMMENT = re.compile(r"--\s*dvkit:\s*allow\b(.*)")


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
    engine = choose_engine(connection, suite, texts)
    if not engine:
        return _review([parse_script(text, dialect) for text in texts])
    with engine.held():
        return _review(
            [parse_script(text, dialect or engine.sqlglot) for text in texts], DatabaseSchemas(engine)
        )


def _review(scripts: list[Script], database: DatabaseSchemas | None = None) -> Review:
    declared = DeclaredSchemas(scripts)
    writes = Writes(scripts)
    findings: set[LintFinding] = set()
    for script in scripts:
        # The file's own tables come first, since two files may each make a work table of the same name.
        layers: list[SchemaProvider] = [DeclaredSchemas([script]), declared]
        if database:
            layers.append(database)
        context = RuleContext(LayeredSchemas(*layers), writes)
        found = [*script.errors, *_apply_rules(script, context)]
        if database:
            found += _unknown_tables(script, context, declared, database)
        lines = ["", *script.text.split("\n")]  # Line numbers start at 1.
        findings.update(finding for finding in found if not _is_allowed(finding, lines))
    statements = sum(len(script.statements) for script in scripts)
    return Review(tuple(sorted(findings)), len(scripts), statements)


def _apply_rules(script: Script, context: RuleContext) -> Iterator[LintFinding]:
    for node in script.find(exp.Expr):
        if isinstance(node, READING_STATEMENTS):
            yield from _apply_join_rules(script, context.sources(node))
        for rule, kinds in NODE_RULES.items():
            if isinstance(node, kinds):
                # An insert is reported at its target, not at a WITH that stands before it.
                place = node.this if isinstance(node, exp.Insert) and node.this else node
                yield from _apply(script, place, rule, node, context)


def _apply_join_rules(script: Script, sources: list[QuerySource]) -> Iterator[LintFinding]:
    for source in sources:
        if source.join or source.outer_joined_by or source.feeds_an_update:
            for rule in JOIN_RULES:
                yield from _apply(script, source.node, rule, source)


def _unknown_tables(
    script: Script, context: RuleContext, declared: DeclaredSchemas, database: DatabaseSchemas
) -> Iterator[LintFinding]:
    """A table that is nowhere is misspelt, or the database is the wrong one: an error, as in a check."""
    for table in _stored_tables(script, context):
        name = name_of(table)
        if name[-1] in declared.made or database.entry(name):
            continue
        full_name = ".".join(name)
        # SQLite and SQL Server recurse without the word RECURSIVE.
        cte_names = (cte.alias.lower() for cte in table.root().find_all(exp.CTE))
        status: FindingStatus
        if database.lacks(name) and not declared.attaches and full_name not in cte_names:
            status = "error"
            message = (
                f"{full_name} is neither in the database nor made by these files. "
                "Mend its name, choose another --connection, or review --offline."
            )
        else:
            status = "skip"
            message = f"The database does not list {full_name} under that name."
        yield LintFinding(script.path, line_of(table), "unknown_table", status, message)


def _stored_tables(script: Script, context: RuleContext) -> Iterator[exp.Table]:
    """The tables that the script reads by name, without CTEs and table functions."""
    for statement in script.find(*READING_STATEMENTS):
        for source in context.sources(statement):
            node = source.node
            if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier) and not cte_of(node):
                yield node


def _apply(
    script: Script, place: exp.Expr, rule: Callable[..., str | None], *given: Any
) -> Iterator[LintFinding]:
    """The rule's finding, if it has one. A rule that cannot judge gives a finding too."""
    status: FindingStatus = "fail"
    try:
        message = rule(*given)
    except NotKnownError as reason:
        status = "skip"
        message = str(reason)
    except RecursionError:
        status = "skip"
        message = "The tables here are defined in a circle, or nested too deeply."
    except UnavailableError:
        raise
    except QueryError as error:
        status = "error"
        message = str(error)
    if message:
        yield LintFinding(script.path, line_of(place), rule.__name__, status, message)


def _is_allowed(finding: LintFinding, lines: list[str]) -> bool:
    """`-- dvkit: allow RULE` holds for its own line or, standing alone, for the next."""
    above = lines[finding.line - 1].strip()
    comments = (ALLOW_COMMENT.search(lines[finding.line]), ALLOW_COMMENT.match(above))
    return any(comment and finding.rule in re.findall(r"\w+", comment[1]) for comment in comments)
