"""`dvkit diff`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from dvkit.runs.result import Result
    from dvkit.tables.table import Table

DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")
ROWS_SHOWN = 10
NAMES: dict[str, Any] = {
    "metavar": "COLUMNS",
    "multiple": True,
    "callback": lambda _, __, given: [*filter(None, map(str.strip, ",".join(given).split(",")))],
}


@click.command("diff")
@click.argument("source")
@click.argument("target")
@click.option("--key", "-k", **NAMES, help="What identifies a row; by default a primary key.")
@click.option("--table", metavar="NAME", help="The table of each database that has no #table.")
@click.option("--columns", **NAMES, help="Compare only these.")
@click.option("--ignore", **NAMES, help="Do not compare these; patterns such as etl_* work.")
@click.option("--tolerance", "tolerances", metavar="COLUMN=AMOUNT", multiple=True, help="Such as price=0.01.")
@click.option("--where", metavar="SQL", help="Filters both sides.")
@click.option("--sensitive", **NAMES, help="Mask the values of these.")
@click.option("--timezone", default="UTC", metavar="ZONE", help="The zone of timestamps that carry none.")
@click.option("--strategy", type=click.Choice(["auto", "join", "hash", "stream"]), default="auto")
@click.option("--causes", is_flag=True, help="Also find the segments in which the differences lie.")
@click.option("--out", metavar="FILE", help="Write all the differences to a .parquet or .csv file.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--snapshot", is_flag=True, help="Do not compare, but save SOURCE as the new Parquet file TARGET."
)
@click.option("--sheet", help="For a file: the worksheet.")
@click.option("--header", type=int, help="For a file: the number of the row with the column names.")
@click.option("--footer", type=int, help="For a file: how many rows at its end are not data.")
@click.option("--separator", help="For a file: the character between its cells.")
@click.option(
    "--quoting", type=click.Choice(["double", "backslash", "none"]), help="For a file: how it quotes cells."
)
@click.option("--text", **NAMES, help="For a file: the columns to keep as written.")
@click.option("--decimal", type=click.Choice([".", ","]), help="For a file: the decimal mark.")
@click.option("--time-format", help="For a file: how it writes dates, such as %d/%m/%Y.")
@click.option("--optional", **NAMES, help="For a pattern of files: the columns that some lack.")
@click.option("--encoding", help="For a file: its encoding.")
@click.pass_context
def command(ctx: click.Context, /, source: str, target: str, **given: Any) -> None:
    """Compare two tables row by row, without a suite.

    SOURCE and TARGET are each a CSV, Excel or Parquet file, or a database's URL or file and then #table:

    \b
      dvkit diff before.csv after.csv --key id
      dvkit diff postgresql://me@db/shop#orders dw.duckdb#stg_orders --out differences.csv
    """
    from dvkit.checks.diff import Diff
    from dvkit.errors import DvkitError

    if given["snapshot"]:
        click.echo(_snapshot(_table(source, "source", {}, given), Path(target), given["where"]))
        return
    connections: dict[str, Any] = {}
    sides: dict[str, Any] = {
        role: _table(at, role, connections, given) for role, at in (("source", source), ("target", target))
    }
    if sides["source"].name == sides["target"].name:
        sides = {role: table.replace(name=f"{role} {table.name}") for role, table in sides.items()}
    if given["out"]:
        from dvkit.query.export import refuse_inputs

        refuse_inputs(given["out"], list(sides.values()))
    if not all("=" in each for each in given["tolerances"]):
        raise click.UsageError("Give --tolerance a column and an amount, such as price=0.01 or weight=1%.")
    fields = {name: given[name] for name in ("key", "columns", "ignore", "where", "strategy", "causes")}
    check = Diff(**sides, **fields, tolerances=dict(each.rsplit("=", 1) for each in given["tolerances"]))
    result = check.run(timezone=given["timezone"])
    if result.status == "error":
        raise DvkitError(result.message)
    if given["as_json"]:
        from dvkit.runs.formats import to_json

        click.echo(to_json(result.to_dict()).encode())
    else:
        click.echo("\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in _told(result)))
    if given["out"]:
        click.echo(_saved(result, Path(given["out"])), err=given["as_json"])
    ctx.exit(int(result.status == "fail"))


def _table(place: str, role: str, connections: dict[str, Any], given: dict[str, Any]) -> "Table":
    from dvkit.tables.connection import connect
    from dvkit.tables.table import FILE_FIELDS, table

    # As a suite's, a sensitive name need be on one side only.
    shared = {"settings": {"sensitive": given["sensitive"]}, "allow_empty": True}
    # A # before the @ belongs to the password.
    named = None if _is_file(place) else re.fullmatch(r"(.+)#([^#@]+)", place)
    database, name = named.groups() if named else (place, given["table"])
    if not (named or "://" in place or place.lower().endswith(DATABASE_SUFFIXES)):
        reading = {field: given[field] for field in FILE_FIELDS}
        return table(place, **reading, **shared)
    if not name:
        raise click.UsageError(f"Which table of the {role} database? Add #table to it, or give --table.")
    connection = connections.setdefault(database, connect(database, name=f"the {role} database"))
    found: Table = connection.table(name, **shared)
    return found


def _is_file(place: str) -> bool:
    with suppress(OSError):
        return Path(place).is_file()
    return False


def _snapshot(table: "Table", path: Path, where: str | None) -> str:
    from dvkit.errors import DvkitError
    from dvkit.formatting import counted
    from dvkit.query.export import snapshot_of

    if _is_file(str(path)):
        raise DvkitError(f"{path} exists. Remove it first, or give the snapshot another name.")
    saved = snapshot_of(table, path, where)
    return f"Saved {counted(saved, 'row')} to {path}."


def _saved(result: "Result", path: Path) -> str:
    from dvkit.formatting import counted
    from dvkit.query.export import save_rows

    rows = result.ask(result.evidence.offending()) if result.evidence else None
    return f"Wrote {counted(save_rows(rows, path), 'row')} to {path}."


def _told(result: "Result") -> Iterator[str]:
    from dvkit import formatting

    yield f"{result.status.upper()}  {result.message}."
    yield from result.why
    changes = {name: rows for name, rows in result.details.get("columns", {}).items() if rows}
    if changes:
        yield "Changed: " + ", ".join(
            f"{name} in {formatting.counted(n, 'row')}" for name, n in changes.items()
        )
    for row in result.sample[:ROWS_SHOWN]:
        # By place, since a name may have had to give way to one of the user's columns.
        difference, *cells = row.values()
        key = result.details["key"]
        said = [
            ", ".join(f"{name} = {formatting.text(cell)}" for name, cell in zip(key, cells, strict=False))
        ]
        changed, *values = cells[len(key) :] or [None]
        for name, before, after in zip(result.details["columns"], values[::2], values[1::2], strict=True):
            if f", {name}, " in f", {changed or ''}, ":
                said.append(f"{name}: {formatting.text(before)} -> {formatting.text(after)}")
        yield f"  {difference:8}{'  '.join(said)}"
    if (result.value or 0) > ROWS_SHOWN:
        yield f"  and {result.value - ROWS_SHOWN:,} more; --out FILE writes them all"
