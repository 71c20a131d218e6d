"""Finds the tables that the statements of a SQL file read and write."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from dvkit.lint.scripts import Script
from dvkit.tables.mentions import spelling, tables_read

WRITING_NODES = (exp.Insert, exp.Create, exp.Merge, exp.Update, exp.Delete, exp.Into, exp.Copy)
SCHEMA_SETTING = re.compile(
    r"use (?:schema )?(\S+)$|set (?:local |session )?(?:search_path|schema)\b(?: to | ?=)?(.+)"
    r"|reset (?:local |session )?(?:search_path|schema|all)\b",
    re.IGNORECASE,
)
TEMPORARY_SCHEMA = re.compile(r"^(pg_temp|temp(\.main)?)\.")


class RowMove(NamedTuple):
    """Rows go from the tables `read` to the one `written`. Names are as the SQL spells them."""

    read: list[str]
    written: str
    is_temporary: bool
    """Whether the statement creates the written table as a temporary one."""


def flows(script: Script, resolve: Callable[[str, Sequence[str]], str]) -> Iterator[tuple[list[str], str]]:
    """The tables that each statement reads and writes. `resolve` gets a name and the schemas in use.

    Temporary tables are passed through, since two files may each have their own of one name.
    """
    temporary_origins: dict[str, list[str]] = {}
    search_path: list[str] = []
    for statement in script.statements:
        search_path = _search_path_after(statement, search_path)
        for move in moves(statement):
            origins = []
            for name in move.read:
                if _temporary_key(name) in temporary_origins:
                    origins += temporary_origins[_temporary_key(name)]
                else:
                    origins.append(resolve(name, search_path))
            key = _temporary_key(move.written)
            renames_temporary = (
                isinstance(statement, exp.Alter) and _temporary_key(move.read[0]) in temporary_origins
            )
            if move.is_temporary or renames_temporary:
                temporary_origins[key] = []
            if key in temporary_origins:
                temporary_origins[key] = list(dict.fromkeys(temporary_origins[key] + origins))
            elif origins:
                yield origins, resolve(move.written, search_path)


def moves(statement: exp.Expr) -> Iterator[RowMove]:
    """A move for each part of the statement that renames or writes a table."""
    for rename in statement.find_all(exp.AlterRename):
        if isinstance(rename.parent, exp.Alter) and isinstance(rename.this, exp.Table):
            yield _rename_move(rename.parent.this, rename.this)
    for write in statement.find_all(*WRITING_NODES, bfs=False):
        target = _target(write)
        if target:
            yield _write_move(write, target)


def _search_path_after(statement: exp.Expr, search_path: list[str]) -> list[str]:
    """The schemas in which bare names are looked up once the statement has run."""
    if not isinstance(statement, exp.Use | exp.Set | exp.Command):
        return search_path
    setting = SCHEMA_SETTING.match(statement.sql(comments=False))
    if not setting:
        return search_path
    return re.findall(r"[\w.$]+", setting[1] or setting[2] or "")


def _rename_move(old: exp.Table, new: exp.Table) -> RowMove:
    new_name = spelling(new)
    if not new.db:
        # Under a bare name, the table stays in its schema.
        schema, dot, _ = spelling(old).rpartition(".")
        new_name = schema + dot + new_name
    return RowMove([spelling(old)], new_name, is_temporary=False)


def _target(write: exp.Expr) -> exp.Table | None:
    """The table or view that is written. An index, or a COPY to a file, has none."""
    if isinstance(write, exp.Create) and write.kind not in ("TABLE", "VIEW"):
        return None
    if isinstance(write, exp.Copy) and not write.args.get("kind"):
        return None
    target = write.this.this if isinstance(write.this, exp.Schema) else write.this
    if isinstance(write, exp.Delete) and write.args.get("tables"):
        target = write.args["tables"][0]
    return target if isinstance(target, exp.Table) and target.name else None


def _write_move(write: exp.Expr, target: exp.Table) -> RowMove:
    # INTO is only a clause of the query that does the reading.
    statement = write.parent if isinstance(write, exp.Into) and write.parent else write
    while isinstance(statement.parent, exp.SetOperation):
        statement = statement.parent
    target_name = spelling(target)
    if isinstance(write, exp.Update | exp.Delete):
        # These may name their target by an alias.
        aliased = (table for table in statement.find_all(exp.Table) if table.alias == target_name)
        target = next(aliased, target)
    read = [name for name in tables_read(statement) if name != target_name]
    if isinstance(write, exp.Create):
        if not write.expression and not write.args.get("clone"):
            read = []  # LIKE and REFERENCES name tables, but take no rows from them.
        elif write.expression and target_name in tables_read(write.expression):
            read.append(target_name)
    is_temporary = (
        write.args.get("temporary") or target.this.args.get("temporary") or write.find(exp.TemporaryProperty)
    )
    return RowMove(read, spelling(target), bool(is_temporary))


def _temporary_key(name: str) -> str:
    """The name of a temporary table, whether or not its schema is written."""
    return TEMPORARY_SCHEMA.sub("", name.lower())
