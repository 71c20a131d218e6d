"""Says what a query on a table's rows means, so that its answer can be reused in a later run."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from dvkit.engines.base import Engine
from dvkit.errors import DvkitError
from dvkit.redaction import READS_SENSITIVE, without_secrets
from dvkit.tables.rows import Rows
from dvkit.tables.window import Window

# A match in a harmless name or string only costs a longer scan.
_VOLATILE = re.compile(
    r"""
    \b(?!over\b)\w+\s*\(\s*\)(?!\s*over\b)   # a call without arguments, such as getdate() or random()
    | \b(now|age|rand|curtime)\s*\(
    | \b(current_\w+|localtime\w*|sys(date|timestamp)|utc_(date|time|timestamp))\b
    | '(now|today|yesterday|tomorrow)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
# The SQL for any fixed day shows how the time column is read.
_REFERENCE_DAY = Window.of_day(date(2020, 1, 1), ZoneInfo("UTC"))


def identity(rows: Rows, expressions: Sequence[str]) -> list[str] | None:
    """All that decides the expressions' values on a day of these rows, apart from the data.

    It is None where a later run could not be sure to mean the same: for a database without an address of
    its own, and for SQL that depends on the current time or on chance.
    """
    assert rows.window
    database = database_identity(rows.engine)
    if not database:
        return None
    sql = rows.during(_REFERENCE_DAY).select(expressions)
    dry_run = rows.relation.catalogue.dry_run
    if dry_run:
        sql = dry_run.real(sql)
    sql = sql.replace(READS_SENSITIVE, "")
    statements = [sql, *_view_definitions(rows, sql)]
    if any(map(_VOLATILE.search, statements)):
        return None
    zones = [rows.relation.time_column().zone, rows.window.start.tzinfo]
    return [database, *statements, *map(str, zones)]


def database_identity(engine: Engine) -> str | None:
    """Text that means this database in every process, without a password. None if there is none."""
    # A user's own SQLAlchemy Engine may hold settings that its URL does not show.
    if getattr(engine, "borrowed", False):
        return None
    url = getattr(engine, "url", None)
    if url is not None and url.get_backend_name() != "sqlite":
        # The user and the options stay, since they decide which schemas and rows are seen.
        options = sorted(without_secrets(f"{name}={value}") for name, value in url.query.items())
        if engine.connect_args:
            digest = engine.connect_args.digest()
            if not digest:
                return None
            options.append(digest)
        parts = [url.get_backend_name(), url.username, url.host, url.port, url.database, *options]
        # Without a host or options, the environment chooses the server.
        return repr(parts) if url.host or options else None
    path = Path(engine.address if url is None else url.database or "")
    return str(path.resolve()) if path.is_file() else None


def _view_definitions(rows: Rows, sql: str) -> list[str]:
    """The SQL of the views that a statement may read, and of those that they read in turn."""
    engine = rows.engine
    catalogue = rows.relation.catalogue
    own = rows.relation.origin.entry
    entries = {*catalogue.entries(engine), *([own] if own else [])}
    unread = sorted((entry for entry in entries if not entry.is_table), key=lambda entry: entry.path)
    statements = [sql]
    # The loop reaches what it appends.
    for statement in statements:
        names = engine.lexer.names(statement)
        for view in [entry for entry in unread if entry.name.casefold() in names]:
            unread.remove(view)
            with suppress(DvkitError):  # Not every user may read it.
                definition = catalogue.once((engine, view, "SQL"), partial(engine.view_definition, view))
                statements.append(definition or "")
    return statements[1:]
