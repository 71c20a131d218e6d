"""Finds SQL files and parses them statement by statement, so that a bad one does not hide the others."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from sqlglot import Dialect, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.transforms import eliminate_join_marks

from dvkit.errors import DvkitError, suggestion
from dvkit.lint.findings import LintFinding
from dvkit.tables.files.delimited import likely_reading

NodeType = TypeVar("NodeType", bound=exp.Expr)

MAX_FILE_BYTES = 5_000_000
USUAL_DIALECTS = ["", "postgres", "duckdb", "mysql", "tsql"]
BATCH_END = re.compile(r"^[ \t]*go[ \t]*$", re.IGNORECASE | re.MULTILINE)
REPLACE_INTO = re.compile(r"^([ \t]*)(?=replace\s+into\b)", re.IGNORECASE | re.MULTILINE)
PSQL_SETTING = re.compile(r"^\\(set|unset|pset|echo|timing|encoding)\b.*", re.MULTILINE)
# T-SQL needs no semicolon between statements.
STATEMENT_START = re.compile(
    r"^(?=[ \t]*(insert\s+into|delete\s+from|update\s+(?!set\b)\S|(merge|truncate|declare|print|exec)\b))",
    re.IGNORECASE | re.MULTILINE,
)
# Statements that hold no query: nothing is missed when sqlglot keeps them as plain text.
HOUSEKEEPING = re.compile(
    r"(grant|revoke)\b|(alter|analyze|call|checkpoint|comment|create|declare|drop|end|install|load|lock"
    r"|optimize|print|refresh|reindex|reset|return|set|show|throw|unlock|vacuum)\b"
    r"(?!.*\b(select|insert|merge|procedure|(un)?pivot)\b|.*\bupdate\s+(?!set\b)\S+\s+set\s+\S+\s*=)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class Script:
    """One file's statements, and the findings for whatever in it could not be read."""

    path: Path
    text: str = ""
    statements: list[exp.Expr] = field(default_factory=list)
    errors: list[LintFinding] = field(default_factory=list)

    def find(self, *kinds: type[NodeType]) -> Iterator[NodeType]:
        """The nodes of these kinds, in the order of the statements."""
        for statement in self.statements:
            yield from statement.find_all(*kinds, bfs=False)

    def unreadable(self, line: int, message: str) -> None:
        self.errors.append(LintFinding(self.path, line, "unreadable", "error", message))


def line_of(node: exp.Expr) -> int:
    """Only names and literals know their line, so a node takes that of its first one."""
    lines: list[int] = [part.meta["line"] for part in node.walk() if "line" in part.meta]
    if lines:
        return min(lines)
    return line_of(node.parent) if node.parent else 1


def sql_files(paths: Iterable[Path]) -> list[Path]:
    """The files themselves and, for a folder, the .sql files under it that are not hidden."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            near = suggestion(path.name, sorted(each.name for each in path.parent.glob("*")))
            raise DvkitError(f"There is no file or folder {path}. {near}")
        if path.is_dir():
            files += _sql_files_under(path)
        else:
            files.append(path)
    return list(dict.fromkeys(files))


def _sql_files_under(folder: Path) -> list[Path]:
    files = []
    for file in folder.rglob("*.[sS][qQ][lL]"):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if not is_hidden and not file.is_dir():
            files.append(file)
    if not files:
        raise DvkitError(f"There is no .sql file under {folder}. Name the folder that holds the ETL's SQL.")
    return sorted(files)


def read_script(path: Path) -> Script:
    """The file's text, not yet parsed."""
    script = Script(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            megabytes = MAX_FILE_BYTES // 10**6
            script.unreadable(1, f"The file is over {megabytes} MB. Split it, or leave data dumps out.")
            return script
        reading = likely_reading(path.read_bytes())
    except OSError as error:
        script.unreadable(1, f"The file cannot be opened: {error.strerror}.")
        return script
    if reading is None or "\0" in str(reading):
        script.unreadable(1, "The file is not text in an encoding that dvkit can tell. Save it as UTF-8.")
    else:
        script.text = re.sub(r"\r\n?", "\n", str(reading))
    return script


def parse_script(script: Script, dialect: str | None) -> Script:
    """Parse in the given dialect, or else in the first of the usual ones that reads the most."""
    if dialect and dialect not in DIALECT_MODULE_NAMES:
        raise DvkitError(
            f"There is no dialect {dialect}. {suggestion(dialect, sorted(DIALECT_MODULE_NAMES))}"
        )
    # These rewrite what sqlglot cannot parse, and keep the line numbers.
    text = PSQL_SETTING.sub("", script.text)
    text = BATCH_END.sub(";", text)
    text = REPLACE_INTO.sub(r"\1insert or ", text)
    attempts = []
    for name in [dialect] if dialect else USUAL_DIALECTS:
        attempt = _parse_as(script, name, text)
        if not attempt.errors:
            return attempt
        if name == "tsql":
            with_semicolons = _parse_as(script, name, STATEMENT_START.sub(";", text))
            if not with_semicolons.errors:
                return with_semicolons
        attempts.append(attempt)
    return min(attempts, key=lambda each: (not each.statements, len(each.errors), -len(each.statements)))


def _parse_as(unparsed: Script, dialect_name: str, text: str) -> Script:
    script = Script(unparsed.path, unparsed.text, errors=list(unparsed.errors))
    dialect = Dialect.get_or_raise(dialect_name)
    tokenizer = dialect.tokenizer()
    try:
        tokens = tokenizer.tokenize(text)
    except SqlglotError:
        line = tokenizer.tokens[-1].line if tokenizer.tokens else 1
        script.unreadable(line, "A quote or a comment is never closed, so none of this file was reviewed.")
        return script
    with _quiet_sqlglot():
        for is_semicolon, group in groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON):
            if not is_semicolon:
                _parse_statement(script, dialect, list(group), text)
    return script


def _parse_statement(script: Script, dialect: Dialect, tokens: list[Token], text: str) -> None:
    line = tokens[0].line
    try:
        statement = dialect.parser().parse(tokens, text)[0]
        if statement and any(token.token_type == TokenType.JOIN_MARKER for token in tokens):
            statement = _with_outer_joins(statement)
        problem = _hidden_sql(statement) if statement else "This is not a statement"
    except ParseError as error:
        where = error.errors[0] if error.errors else {}
        line = where.get("line") or line
        problem = f"Cannot parse the SQL near `{where.get('highlight', '')}`"
    except AssertionError:
        problem = "This use of (+) cannot be followed"
    except RecursionError:
        problem = "The statement is nested too deeply"
    except Exception:  # On some malformed SQL, sqlglot's parser breaks with an error of Python's own.
        problem = "Cannot parse this statement"
    if problem:
        is_template = re.search(r"\{[{%]", text[tokens[0].start : tokens[-1].end])
        cure = "Review a template's compiled SQL instead." if is_template else "Mend it, or name its dialect."
        script.unreadable(line, f"{problem}, so it was not reviewed. {cure}")
    elif statement:
        script.statements.append(statement)


def _with_outer_joins(statement: exp.Expr) -> exp.Expr:
    """Oracle's `(+)` as the LEFT JOIN that it means. sqlglot files that word under the join's kind."""
    statement = eliminate_join_marks(statement)
    for join in statement.find_all(exp.Join):
        if join.kind == "LEFT":
            join.set("side", join.args.pop("kind"))
    return statement


def _hidden_sql(statement: exp.Expr) -> str:
    """What sqlglot accepted without understanding it, if anything."""
    if isinstance(statement, exp.Condition | exp.Alias) and not HOUSEKEEPING.match(statement.sql()):
        return "This is not a statement"
    for select in statement.find_all(exp.Select):
        if select.args.get("joins") and not select.args.get("from_"):
            return "A join has no FROM before it"
    for command in statement.find_all(exp.Command):
        if not HOUSEKEEPING.match(command.sql(comments=False)):
            return f"Cannot parse this {command.name.upper()} statement"
    for call in statement.find_all(exp.Execute):
        if not isinstance(call.this, exp.Table) or call.name.lower() in ("immediate", "sp_executesql"):
            return "The statement is built as text"
    is_routine = isinstance(statement, exp.Create) and statement.kind in ("FUNCTION", "PROCEDURE")
    if is_routine and isinstance(statement.expression, exp.Heredoc | exp.Literal | exp.RawString):
        return "The routine's body is quoted text"
    return ""


@contextmanager
def _quiet_sqlglot() -> Iterator[None]:
    """sqlglot logs each statement that it gives up on; here those become findings."""
    logger = logging.getLogger("sqlglot")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
