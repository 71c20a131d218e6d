"""The tables that SQL statements read and write."""

import re
from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from dvkit.lint.scripts import Script
from dvkit.tables.mentions import spelling, tables_read

WRITES = (exp.Insert, exp.Create, exp.Merge, exp.Update, exp.Delete, exp.Into, exp.Copy)
SCHEMA_CHOICE = re.compile(
    r"use (?:schema )?(\S+)$|set (?:local |session )?(?:search_path|schema)\b(?: to | ?=)?(.+)"
    r"|reset (?:local |session )?(?:search_path|schema|all)\b",
    re.IGNORECASE,
)
TEMPORARY_SCHEMA = re.compile(r"^(pg_temp|temp(\.main)?)\.")


def flows(script: Script, resolve: Callable[[str, Sequence[str]], str]) -> Iterator[tuple[list[str], str]]:
    """The tables that each statement reads and writes. `resolve` gets a name and the schemas in use.

    Temporary tables are passed through, since two files may each have their own of one name.
    """
    temporary: dict[str, list[str]] = {}
    schemas: list[str] = []
    for statement in script.statements:
        if isinstance(statement, exp.Use | exp.Set | exp.Command):
            choice = SCHEMA_CHOICE.match(statement.sql(comments=False))
            schemas = re.findall(r"[\w.$]+", choice[1] or choice[2] or "") if choice else schemas
        for read, written, is_temporary in moves(statement):
            key, origins = _key(written), []
            for name in read:
                origins += temporary[_key(name)] if _key(name) in temporary else [resolve(name, schemas)]
            if is_temporary or (isinstance(statement, exp.Alter) and _key(read[0]) in temporary):
                temporary[key] = []
            if key in temporary:
                temporary[key] = list(dict.fromkeys(temporary[key] + origins))
            elif origins:
                yield origins, resolve(written, schemas)


def moves(statement: exp.Expr) -> Iterator[tuple[list[str], str, bool]]:
    """For each part of it that writes: the tables read, the one written, and whether that is temporary."""
    for rename in statement.find_all(exp.AlterRename):
        if isinstance(rename.parent, exp.Alter) and isinstance(rename.this, exp.Table):
            old, new = spelling(rename.parent.this), spelling(rename.this)
            # Under a bare name, the table stays in its schema.
            yield [old], new if rename.this.db else "".join([*old.rpartition(".")[:2], new]), False
    for write in statement.find_all(*WRITES, bfs=False):
        target = write.this.this if isinstance(write.this, exp.Schema) else write.this
        if isinstance(write, exp.Delete):
            target = next(iter(write.args.get("tables") or ()), target)
        is_other_object = isinstance(write, exp.Create) and write.kind not in ("TABLE", "VIEW")
        is_export = isinstance(write, exp.Copy) and not write.args.get("kind")
        if not isinstance(target, exp.Table) or not target.name or is_other_object or is_export:
            continue
        whole = write.parent if isinstance(write, exp.Into) and write.parent else write
        while isinstance(whole.parent, exp.SetOperation):
            whole = whole.parent
        spelt = spelling(target)
        if isinstance(write, exp.Update | exp.Delete):  # These may name their target by an alias.
            target = next((table for table in whole.find_all(exp.Table) if table.alias == spelt), target)
        temporary = write.args.get("temporary") or target.this.args.get("temporary")
        is_empty = isinstance(write, exp.Create) and not (write.expression or write.args.get("clone"))
        read = [] if is_empty else [name for name in tables_read(whole) if name != spelt]
        if isinstance(write, exp.Create) and write.expression and spelt in tables_read(write.expression):
            read.append(spelt)
        yield read, spelling(target), bool(temporary or write.find(exp.TemporaryProperty))


def _key(name: str) -> str:
    """What a temporary table is known by."""
    return TEMPORARY_SCHEMA.sub("", name.lower())
