"""From what a user names, databases, folders or files, to tables and the way a suite file finds them."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from dvkit.engines.base import Engine, Entry
from dvkit.errors import DvkitError, suggestion
from dvkit.formatting import listed
from dvkit.runs.suite_file.writing import dump
from dvkit.suggest.families import families
from dvkit.tables.catalogue import short_name
from dvkit.tables.connection import connect
from dvkit.tables.files.delta import is_delta_table
from dvkit.tables.files.parquet import PARQUET_SUFFIXES
from dvkit.tables.files.workbooks import WORKBOOK_SUFFIXES
from dvkit.tables.table import Table

DATA_SUFFIXES = {".csv", ".tsv", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES}
DATABASE_SUFFIXES = {".duckdb", ".ddb", ".sqlite", ".sqlite3", ".db"}
MAX_FILES = 100_000
_PASSWORD = re.compile(r"^(?P<start>[\w+]+://[^:/]*:)[^@]+(?=@)")
_OPTION = re.compile("(?<=[?&])(?P<key>[^=&]+)=[^&]+")
_SPARK_OPTION = re.compile("(?<=;)(?P<key>[^=;]+)=[^;]+")
_SECRET_OPTION = re.compile("pass|pwd|secret|token|authorization|credential|(?<!ssl)key|odbc_connect", re.I)


@dataclass(frozen=True, eq=False)
class Source:
    table: Table
    place: dict[str, Any]
    """The fields by which the suite file finds it."""

    def count_files(self) -> int:
        """How many files a glob takes in; none for a table of a database."""
        return len(glob.glob(str(self.table.file))) if self.table.file else 0  # noqa: PTH207


@dataclass
class Sources:
    folder: Path
    """That of the suite file."""
    schemas: Sequence[str] = ()
    tables: list[Source] = field(default_factory=list)
    connections: dict[str, str] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)
    """Those that stand in for secrets."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """A folder's database files that could not be opened, each with the reason."""
    _names: set[str] = field(default_factory=set)

    def add(self, target: str) -> None:
        """Add the tables of a database URL, a database file, a folder, a data file or a glob."""
        if "://" in target and not re.match("(sqlite|duckdb):///", target):
            return self._add_database(target)
        path = Path(target.partition(":///")[2] or target).expanduser()
        if is_delta_table(path):
            return self._add_file(path, path.resolve().name)
        if path.is_dir():
            return self._add_folder(path)
        is_pattern = not path.exists() and any(wildcard in target for wildcard in "*?")
        if not path.exists() and not is_pattern:
            raise DvkitError(
                "Give a database URL such as postgresql://user@host/database, or a file or folder."
                if re.search("[=@]", target)
                else f"There is no file or folder {target}."
            )
        if is_pattern or path.suffix.lower() in {*DATA_SUFFIXES, ".txt", ".gz"}:
            return self._add_file(path, _without_gz(path).stem)
        return self._add_database(path)

    def only(self, patterns: Sequence[str]) -> None:
        """Keep only the tables whose names, with or without their schema, match one of the patterns."""
        kept: list[Source] = []
        for pattern in patterns:
            found = [source for source in self.tables if _matches(source.table.name, pattern)]
            if not found:
                raise DvkitError(f"No table matches {pattern}. {suggestion(pattern, self._names)}")
            kept += found
        if patterns:
            self.tables = list(dict.fromkeys(kept))

    def connections_block(self) -> str:
        """As the suite file holds it. Only in a URL is `${...}` a variable."""
        lines = ["connections:", *(f"# {line}" for line in self.about_secrets())]
        for name, target in self.connections.items():
            line = dump({name: target}).strip()
            lines.append(line.replace("$${", "${") if "://" in target else line)
        return "\n  ".join(lines)

    def about_secrets(self) -> list[str]:
        """What the user must do before the suite can run, if anything."""
        advice = f"The suite holds no password. Set {listed(self.variables)} before you run it."
        return [advice] if self.variables else []

    def _add_database(self, target: str | Path) -> None:
        stem = re.sub(r"\W+", "_", connect(target).name).strip("_") or "db"
        name = _unused_name(stem, {taken.casefold() for taken in self.connections})
        engine = connect(target, name=name).engine
        entries = sorted(self._entries(engine), key=lambda entry: (not entry.default, entry.path))
        self.connections[name] = self._path(target) if isinstance(target, Path) else self._url(target, name)
        for entry in entries:
            spelling = short_name(entry)
            if re.search(r'[*?"]', spelling):
                # As a name, it would be taken for a pattern or lose its quotes.
                sql = f"SELECT * FROM {engine.reference(entry)}"
                self._add(
                    re.sub(r'[*?"]', "_", spelling),
                    {"connection": name, "sql": sql},
                    connection=engine,
                    sql=sql,
                )
            else:
                self._add(spelling, {"table": f"{name}.{spelling}"}, connection=engine, table=spelling)

    def _entries(self, engine: Engine) -> Iterator[Entry]:
        if not self.schemas:
            yield from engine.entries()
        for schema in self.schemas:
            entries = engine.entries(tuple(schema.split(".")))
            ending = f".{schema}".casefold()
            found = [each for each in entries if ".".join(["", *each.path[:-1]]).casefold().endswith(ending)]
            if not found:
                hint = suggestion(schema, {entry.path[-2] for entry in entries if entry.path[1:]})
                raise DvkitError(f"{engine.name} has no tables in a schema {schema}. {hint}")
            yield from found

    def _url(self, target: str, name: str) -> str:
        """The URL with a variable in place of each secret."""
        stem = re.sub("[^A-Z0-9]+", "_", name.upper()).lstrip("_0123456789") or "DB"

        def variable_for(key: str) -> str:
            taken = {variable.casefold() for variable in self.variables}
            self.variables.append(_unused_name(re.sub(r"\W", "_", f"{stem}_{key}".upper()), taken))
            return f"${{{self.variables[-1]}}}"

        def without_secret(option: re.Match[str]) -> str:
            key = option["key"]
            return f"{key}={variable_for(key)}" if _SECRET_OPTION.search(key) else option[0]

        if target.startswith("sc://"):
            return _SPARK_OPTION.sub(without_secret, target)
        url = _PASSWORD.sub(lambda login: login["start"] + variable_for("password"), target)
        return _OPTION.sub(without_secret, url)

    def _add_folder(self, folder: Path) -> None:
        files = []
        for path in sorted(_files_in(folder)):
            if path.suffix.lower() in DATABASE_SUFFIXES:
                try:
                    self._add_database(path)
                except DvkitError as error:
                    self.unreadable[path.name] = str(error)
            elif _without_gz(path).suffix.lower() in DATA_SUFFIXES:
                files.append(path)
        for pattern, undated in families(folder, files):
            name = _without_gz(Path(pattern)).stem if pattern == undated else _family_name(undated)
            self._add_file(folder / pattern, name or folder.resolve().name)

    def _add_file(self, path: Path, stem: str) -> None:
        name = re.sub("[*?.]", "_", stem).strip("_- ") or "files"
        place = {"file": self._path(path)}
        sheets = _sheets(path)
        if len(sheets) <= 1:
            self._add(name, place, file=path.absolute())
            return
        for sheet in sheets:
            self._add(f"{name}_{sheet}", place | {"sheet": sheet}, file=path.absolute(), sheet=sheet)

    def _add(self, name: str, place: dict[str, Any], **origin: Any) -> None:
        name = _unused_name(re.sub(r"[${}\n]", "_", name), self._names)
        self._names.add(name.casefold())
        self.tables.append(Source(Table(name=name, **origin), place))

    def _path(self, path: Path) -> str:
        """As the suite file gives it: relative to that file, unless it lies far away."""
        whole = path.parent.resolve() / path.name
        start = self.folder.resolve()
        if path.is_absolute() and not whole.is_relative_to(start.parent):
            return whole.as_posix()
        relative = Path(os.path.relpath(whole, start)).as_posix()
        return f"./{relative}" if relative.startswith("~") else relative


def _matches(table: str, pattern: str) -> bool:
    names = (table, table.rpartition(".")[2])
    return any(fnmatchcase(name.casefold(), pattern.casefold()) for name in names)


def _unused_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{n}" if n > 1 else name for n in range(1, len(taken) + 2))
    return next(each for each in numbered if each.casefold() not in taken)


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _family_name(undated: str) -> str:
    """The last part of the path that is more than a date, a part's number or a partition."""
    for part in reversed(re.sub(r"(?i)[.]\w+([.]gz)?$", "", undated).split("/")):
        name = re.sub(r"^part\b|\w+=.*", "", part).strip("-_. ")
        if name:
            return name
    return ""


def _files_in(folder: Path) -> Iterator[Path]:
    seen = 0
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        seen += len(files)
        if seen > MAX_FILES:
            raise DvkitError(f"{folder} holds more than {MAX_FILES:,} files. Name a folder within it.")
        yield from (Path(parent, name) for name in files if not name.startswith((".", "~$")))


def _sheets(path: Path) -> list[str]:
    if path.suffix.lower() in WORKBOOK_SUFFIXES and path.is_file():
        from python_calamine import CalamineError, CalamineWorkbook

        # A broken workbook is named, with the reason, when its table is read.
        with suppress(CalamineError, OSError), CalamineWorkbook.from_path(path) as workbook:
            return workbook.sheet_names
    return []
