"""How dvkit's objects show in a notebook: as HTML that needs no script, beside their plain text."""

from functools import singledispatch
from typing import Any

from markupsafe import Markup

from dvkit import formatting
from dvkit.checks.base.check import Check
from dvkit.query.measure import count
from dvkit.query.scanner import Scanner
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.runs.suite import Suite
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.connection import Connection
from dvkit.tables.table import Table
from dvkit.views.cells import RecordTable
from dvkit.views.markup import render, stylesheet, verdict
from dvkit.views.outline import tally
from dvkit.views.story import error_message, story_of_result, story_of_run
from dvkit.views.svg import as_images

FIRST_ROWS = 5
MAX_LISTED = 200


def bundle(shown: object) -> dict[str, Any]:
    """The display data of a connection, table, check, suite, result or run. It never raises."""
    text = repr(shown)
    try:
        body = Markup(as_images(html(shown)))
    except Exception as error:
        body = _card(text, note=error_message(error))
        text += f"\n{error_message(error)}"
    return {
        "text/plain": text,
        "text/html": f'{stylesheet()}<div class="dv tex2jax_ignore mathjax_ignore">{body}</div>',
    }


@singledispatch
def html(shown: object) -> Markup:
    return _card(type(shown).__name__, code=repr(shown))


@html.register
def _run(run: Run) -> Markup:
    story = story_of_run(run.results, run.worst_first())
    counts = tally(result.status for result in run)
    heading = verdict(run.verdict, run.tone, counts, len(story.problems))
    return heading + render("story.html", story=story, with_others=True)


@html.register
def _result(result: Result) -> Markup:
    return render("story.html", story=story_of_result(result), with_others=True)


@html.register
def _check(check: Check) -> Markup:
    hint = '.run() checks yesterday, and .run("2026-03-11") another day.'
    return _card(
        check.title, (type(check).__doc__ or "").strip().split("\n")[0], code=check.to_yaml(), hint=hint
    )


@html.register
def _suite(suite: Suite) -> Markup:
    listed = [
        {"name": c.title, "check": c.kind, "tables": ", ".join(table.name for table in c.tables)}
        for c in suite.checks[:MAX_LISTED]
    ]
    about = f"{formatting.counted(len(suite.checks), 'check')}, with days in {suite.timezone}"
    if len(suite.checks) > MAX_LISTED:
        about += f". These are the first {MAX_LISTED}"
    return _card(
        suite.name, about, grid=RecordTable(listed), hint=".run() checks yesterday; .select() picks checks."
    )


@html.register
def _connection(connection: Connection) -> Markup:
    engine = connection.engine
    names = connection.tables()
    about = f"{engine.title}, {engine.address}: {formatting.counted(len(names), 'table')}"
    more = [f"and {len(names) - MAX_LISTED:,} more"] if len(names) > MAX_LISTED else []
    hint = '.table("name", time=..., key=...) gives a table to check.'
    return _card(connection.name, about, names=names[:MAX_LISTED] + more, hint=hint)


@html.register
def _table(table: Table) -> Markup:
    from dvkit.query.frames import frame, omitted

    catalogue = Catalogue.of(table)
    if table.is_pattern:
        return _card(table.name, names=[each.name for each in catalogue.matching(table)[:MAX_LISTED]])
    relation = catalogue.relation(table)
    # Counting a large table can take minutes, which a glance should not.
    estimate = relation.origin.entry.rows if relation.origin.entry else None
    if estimate and not relation.is_small:
        size = f"About {formatting.counted(estimate, 'row')}"
        if table.where:
            size += " before its filter"
    else:
        size = formatting.counted(Scanner().complete(count(relation.rows)), "row")
    facts = [size, formatting.counted(len(relation.own), "column")]
    if table.time:
        facts.append(f"dated by {table.time}")
    if table.key:
        facts.append(f"key {', '.join(table.key)}")
    first = frame(relation.rows, FIRST_ROWS).astype(object)
    records: Any = first.where(first.notna(), None).to_dict("records")
    return _card(
        table.name,
        "; ".join(facts),
        note=omitted(relation),
        grid=RecordTable(records),
        names=[f"{column.name}: {column.kind}" for column in relation.columns.values()],
        hint=".head(), .profile() and .explore() look further.",
    )


def _card(title: str, about: str = "", **parts: Any) -> Markup:
    empty = dict.fromkeys(["code", "grid", "names", "note", "hint"])
    return render("card.html", title=title, about=about, **(empty | parts))
