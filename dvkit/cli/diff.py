"""`dvkit diff`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dvkit import formatting
from dvkit.cli.options import Command
from dvkit.errors import DvkitError

if TYPE_CHECKING:
    from dvkit.release import ReleaseSide
    from dvkit.runs.result import Result
    from dvkit.tables.table import Table

DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")
ROWS_SHOWN = 10
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# A # before the @ belongs to the password.
_DATABASE_AND_TABLE = re.compile(r"(.+)#([^#@]+)")


def _split_names(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    names = [name.strip() for name in ",".join(values).split(",")]
    return [name for name in names if name]


def _columns_option(*flags: str, help: str) -> Callable[[Command], Command]:
    """An option that takes names with commas between them, and may be repeated."""
    return click.option(*flags, metavar="COLUMNS", multiple=True, callback=_split_names, help=help)


@click.command("diff")
@click.argument("source")
@click.argument("target")
@_columns_option("--key", "-k", help="What identifies a row; by default a primary key.")
@click.option("--table", metavar="NAME", help="The table of each database that has no #table.")
@_columns_option("--columns", help="Compare only these.")
@_columns_option("--ignore", help="Do not compare these; patterns such as etl_* work.")
@click.option("--tolerance", "tolerances", metavar="COLUMN=AMOUNT", multiple=True, help="Such as price=0.01.")
@click.option(
    "--allow",
    metavar="KINDS",
    multiple=True,
    callback=_split_names,
    help="Report but do not count these kinds: missing, extra, changed.",
)
@click.option("--where", metavar="SQL", help="Filters both sides.")
@_columns_option("--sensitive", help="Mask the values of these.")
@click.option("--timezone", default="UTC", metavar="ZONE", help="The zone of timestamps that carry none.")
@click.option("--strategy", type=click.Choice(["auto", "join", "hash", "stream"]), default="auto")
@click.option("--causes", is_flag=True, help="Also find the segments in which the differences lie.")
@click.option("--out", metavar="FILE", help="Write all the differences to a .parquet or .csv file.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--snapshot", is_flag=True, help="Do not compare, but save SOURCE as the new Parquet file TARGET."
)
@click.option("--markdown", metavar="FILE", help="Write a summary that fits a pull-request comment.")
@click.option("--html", metavar="FILE", help="Write the comparison as one page.")
@click.option("--dbt", metavar="PATH", help="For many tables: the dbt project or manifest with their keys.")
@click.option(
    "--state", metavar="PATH", help="With --dbt: the earlier manifest, to compare only what changed."
)
@click.option("--sheet", help="For a file: the worksheet.")
@click.option("--header", type=int, help="For a file: the number of the row with the column names.")
@click.option("--footer", type=int, help="For a file: how many rows at its end are not data.")
@click.option("--separator", help="For a file: the character between its cells.")
@click.option(
    "--quoting", type=click.Choice(["double", "backslash", "none"]), help="For a file: how it quotes cells."
)
@_columns_option("--text", help="For a file: the columns to keep as written.")
@click.option("--decimal", type=click.Choice([".", ","]), help="For a file: the decimal mark.")
@click.option("--time-format", help="For a file: how it writes dates, such as %d/%m/%Y.")
@_columns_option("--optional", help="For a pattern of files: the columns that some lack.")
@click.option("--encoding", help="For a file: its encoding.")
@click.pass_context
def command(ctx: click.Context, /, source: str, target: str, **options: Any) -> None:
    """Compare two tables row by row, without a suite.

    SOURCE and TARGET are each a CSV, Excel or Parquet file, or a database's URL or file and then #table:

    \b
      dvkit diff before.csv after.csv --key id
      dvkit diff postgresql://me@db/shop#orders dw.duckdb#stg_orders --out differences.csv

    Two patterns, or two folders, compare many tables:

    \b
      dvkit diff "dw.duckdb#prod.*" "dw.duckdb#dev.*" --markdown summary.md
    """
    if options["snapshot"]:
        _save_snapshot(source, Path(target), options)
        return
    sides = _open_sides(source, target, options)
    if _is_review(sides, options):
        _require_review_options(sides, options)
        ctx.exit(_review(source, target, options))
    result = _compare(*sides, options)
    if result.status == "error":
        raise DvkitError(result.message)
    if options["as_json"]:
        from dvkit.runs.formats import to_json

        click.echo(to_json(result.to_dict()).encode())
    else:
        click.echo("\n".join(_CONTROL_CHARACTER.sub(" ", line) for line in _describe(result)))
    if options["out"]:
        path = Path(options["out"])
        count = _save_differences(result, path)
        click.echo(f"Wrote {formatting.counted(count, 'row')} to {path}.", err=options["as_json"])
    ctx.exit(1 if result.status == "fail" else 0)


def _open_sides(source: str, target: str, options: dict[str, Any]) -> tuple["Table", "Table"]:
    connections: dict[str, Any] = {}
    source_table = _open_table(source, "source", connections, options)
    target_table = _open_table(target, "target", connections, options)
    return source_table, target_table


def _is_review(sides: tuple["Table", "Table"], options: dict[str, Any]) -> bool:
    from dvkit.tables.pairing import stands_for_many

    asks_for_review = any(options[name] for name in ("markdown", "html", "dbt", "state"))
    return asks_for_review or any(map(stands_for_many, sides))


def _review(source: str, target: str, options: dict[str, Any]) -> int:
    """Compare table by table, print and write the summaries, and return the exit status."""
    from dvkit.atomic_files import write_file
    from dvkit.release import review
    from dvkit.runs.formats import to_json
    from dvkit.runs.record import exit_status_of
    from dvkit.views.release import Summary

    run = review(
        _side(source, "source", options),
        _side(target, "target", options),
        fields=_check_fields(options) | {"causes": True},
        settings={"timezone": options["timezone"], "sensitive": options["sensitive"]},
        dbt=options["dbt"],
        state=options["state"],
        page=options["html"],
    )
    summary = Summary(run)
    click.echo(to_json(run.to_dict()).encode() if options["as_json"] else repr(summary))
    if options["markdown"]:
        write_file(Path(options["markdown"]), summary.markdown())
    # A table of which a filter left no rows was not compared either.
    return exit_status_of("error" if result.status == "skip" else result.status for result in run.results)


def _require_review_options(sides: tuple["Table", "Table"], options: dict[str, Any]) -> None:
    from dvkit.checks.diff import Diff

    # A wrong field is reported now, and not as a line of the suite that the review writes.
    Diff(source=sides[0], target=sides[1], **_check_fields(options))
    if options["dbt"] and not any(side.is_pattern for side in sides):
        raise click.UsageError('--dbt is for patterns of tables, such as "dw.duckdb#dev.*".')
    if options["out"]:
        raise click.UsageError("--out writes the rows of one pair of tables. Give it a command of its own.")
    # A slip in the order of the arguments must not overwrite a table.
    for option, suffixes in (("markdown", (".md", ".markdown")), ("html", (".html", ".htm"))):
        if options[option] and not options[option].lower().endswith(suffixes):
            raise click.UsageError(f"Give --{option} a file whose name ends in {suffixes[0]}.")


def _side(location: str, role: str, options: dict[str, Any]) -> "ReleaseSide":
    from dvkit.release import ReleaseSide
    from dvkit.tables.table import FILE_FIELDS

    database, name = _split_location(location, role, options)
    return ReleaseSide(name, database, {field: options[field] for field in FILE_FIELDS})


def _check_fields(options: dict[str, Any]) -> dict[str, Any]:
    fields = {
        name: options[name] for name in ("key", "columns", "ignore", "allow", "where", "strategy", "causes")
    }
    return fields | {"tolerances": _parse_tolerances(options["tolerances"])}


def _compare(source_table: "Table", target_table: "Table", options: dict[str, Any]) -> "Result":
    from dvkit.checks.diff import Diff

    if source_table.name == target_table.name:
        source_table = source_table.replace(name=f"source {source_table.name}")
        target_table = target_table.replace(name=f"target {target_table.name}")
    if options["out"]:
        from dvkit.query.export import refuse_inputs

        refuse_inputs(options["out"], [source_table, target_table])
    check = Diff(source=source_table, target=target_table, **_check_fields(options))
    return check.run(timezone=options["timezone"])


def _parse_tolerances(pairs: tuple[str, ...]) -> dict[str, str]:
    tolerances = {}
    for pair in pairs:
        if "=" not in pair:
            raise click.UsageError(
                "Give --tolerance a column and an amount, such as price=0.01 or weight=1%."
            )
        column, amount = pair.rsplit("=", 1)
        tolerances[column] = amount
    return tolerances


def _open_table(location: str, role: str, connections: dict[str, Any], options: dict[str, Any]) -> "Table":
    """The table at a SOURCE or TARGET. Two tables of one database share its entry in `connections`."""
    from dvkit.tables.connection import connect
    from dvkit.tables.table import FILE_FIELDS, table

    # Given as a suite's setting, so that a sensitive column need be on one side only.
    shared: dict[str, Any] = {"settings": {"sensitive": options["sensitive"]}, "allow_empty": True}
    database, name = _split_location(location, role, options)
    if not database:
        file_options = {field: options[field] for field in FILE_FIELDS}
        return table(location, **file_options, **shared)
    if database not in connections:
        connections[database] = connect(database, name=f"the {role} database")
    found: Table = connections[database].table(name, **shared)
    return found


def _split_location(location: str, role: str, options: dict[str, Any]) -> tuple[str | None, str]:
    """The database and the table's name or pattern; for a file or folder, None and its path."""
    named = None if _is_file(location) else _DATABASE_AND_TABLE.fullmatch(location)
    if named:
        return named[1], named[2]
    if "://" not in location and not location.lower().endswith(DATABASE_SUFFIXES):
        return None, location
    if not options["table"]:
        raise click.UsageError(
            f"Which table of the {role} database? Add #table to it, or #* for all, or give --table."
        )
    return location, options["table"]


def _is_file(location: str) -> bool:
    """False also for text, such as a long URL, that the system refuses as a path."""
    with suppress(OSError):
        return Path(location).is_file()
    return False


def _save_snapshot(source: str, path: Path, options: dict[str, Any]) -> None:
    from dvkit.query.export import snapshot_of

    table = _open_table(source, "source", {}, options)
    if _is_file(str(path)):
        raise DvkitError(f"{path} exists. Remove it first, or give the snapshot another name.")
    count = snapshot_of(table, path, options["where"])
    click.echo(f"Saved {formatting.counted(count, 'row')} to {path}.")


def _save_differences(result: "Result", path: Path) -> int:
    from dvkit.query.export import save_rows

    rows = result.ask(result.evidence.offending()) if result.evidence else None
    return save_rows(rows, path)


def _describe(result: "Result") -> Iterator[str]:
    """The lines for the terminal: the result, its causes, the changed columns and the first rows."""
    yield f"{result.status.upper()}  {result.message}."
    yield from result.why
    changed_rows = result.details.get("columns", {})
    changes = [f"{name} in {formatting.counted(n, 'row')}" for name, n in changed_rows.items() if n]
    if changes:
        yield f"Changed: {', '.join(changes)}"
    for row in result.sample[:ROWS_SHOWN]:
        yield _describe_row(row, result.details["key"], list(changed_rows))
    differing = sum(result.details.get(kind, 0) for kind in ("missing", "extra", "changed"))
    if differing > ROWS_SHOWN:
        yield f"  and {differing - ROWS_SHOWN:,} more; --out FILE writes them all"


def _describe_row(row: dict[str, Any], key: list[str], columns: list[str]) -> str:
    """A row holds the kind of difference, the key, the changed columns' names, and each column's two values.

    It is read by position, since its own headings are renamed where the user has a column of the same name.
    """
    difference, *cells = row.values()
    key_values = cells[: len(key)]
    parts = [
        ", ".join(f"{name} = {formatting.text(cell)}" for name, cell in zip(key, key_values, strict=False))
    ]
    if columns:
        changed_names, *values = cells[len(key) :]
        for name, before, after in zip(columns, values[::2], values[1::2], strict=True):
            if f", {name}, " in f", {changed_names or ''}, ":
                parts.append(f"{name}: {formatting.text(before)} -> {formatting.text(after)}")
    return f"  {difference:8}{'  '.join(parts)}"
