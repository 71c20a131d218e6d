"""The `hash_parity` check, with the test vectors on which two databases are most likely to differ."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from dvkit import formatting
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.engines.base import Engine
from dvkit.errors import DvkitError
from dvkit.models import Model, as_list
from dvkit.query.request import Query, together
from dvkit.tables.connection import Connection
from dvkit.tables.table import table_reader

Family = Literal["null", "empty", "padded", "text", "non_ascii", "numbers", "dates"]
Vector = tuple[Any, str | None]

# A list holds values of one SQL type. Each stands in `a`, beside a text in `b`.
VECTORS: dict[Family, list[list[Vector]]] = {
    "text": [[("abc", "x"), ("aBc", "Y"), ("a||b", "^^"), ('say "hi"', "it's"), ("a\\b", "x"), ("007", "x")]],
    "null": [[("abc", None), (None, "abc"), (None, None)]],
    "empty": [[("", "x"), ("abc", ""), ("", "")]],
    "padded": [
        [(" abc ", "x"), ("abc", "x  "), (" ", "x"), ("\tabc\r\n", "x"), ("abc\N{NO-BREAK SPACE}", "x")]
    ],
    "non_ascii": [
        [
            ("Müller", "é"),
            ("straße", "x"),
            ("e\N{COMBINING ACUTE ACCENT}", "x"),
            ("Ωμέγα", "東京"),
            ("🙂", "x"),
        ]
    ],
    "numbers": [
        [(0, "x"), (-7, "x"), (9_007_199_254_740_993, "x")],
        [(Decimal("1.50"), "x"), (Decimal("0.05"), "x"), (Decimal("-1000.00"), "x")],
    ],
    "dates": [
        [(date(2026, 3, 1), "x"), (date(9999, 12, 31), "x")],
        [(datetime(2026, 3, 1), "x"), (datetime(2026, 3, 1, 18, 5, 9, 120_000), "x")],
    ],
}


def _as_engine(given: Any) -> Any:
    reader = table_reader.get()
    if isinstance(given, str) and reader:
        # Only the reader of the suite file knows connections by name, and only through a table.
        return reader({"connection": given, "sql": "SELECT 1"}).connection
    return given.engine if isinstance(given, Connection) else given


class Hashing(Model):
    """One database's way to hash."""

    connection: Annotated[Engine, BeforeValidator(_as_engine), PlainSerializer(lambda engine: engine.name)]
    """The database that computes the hash."""
    expression: str
    """SQL in its dialect, of the columns `a` and `b`."""

    async def results(self, vectors: Sequence[Vector]) -> list[Any]:
        engine = self.connection
        rows = " UNION ALL ".join(
            f"SELECT {n} AS n, {_literal(engine, a)} AS a, {_literal(engine, b)} AS b"
            for n, (a, b) in enumerate(vectors)
        )
        sql = f"SELECT {engine.fragment(self.expression)}\nFROM ({rows}) vectors\nORDER BY n"
        return [bytes(x) if isinstance(x, memoryview) else x for (x,) in await Query(engine, sql)]


def _literal(engine: Engine, value: Any) -> str:
    literal = engine.literal(value)
    if isinstance(value, Decimal):
        return f"CAST({literal} AS DECIMAL(18, 2))"
    return engine.as_text(literal) if isinstance(value, str | None) else literal


class HashParity(Check):
    """Two databases hash awkward values alike. The value is the test vectors on which they differ.

    Each expression reads the columns `a`, which is text, a number, a date or a timestamp, and `b`, which is
    text. No table is read. Hex must agree in letter case too, unless one side gives bytes.

    - check: hash_parity
      source: {connection: staging, expression: "md5(upper(trim(cast(a as text))))"}
      target: {connection: dw, expression: "md5(upper(trim(cast(a as char))))"}
    """

    source: Hashing
    """`{connection, expression}`."""
    target: Hashing
    """`{connection, expression}` of the other database."""
    vectors: Annotated[tuple[Family | None, ...], BeforeValidator(as_list), Field(min_length=1)] = tuple(
        VECTORS
    )
    """Any of `text`, `null`, `empty`, `padded`, `non_ascii`, `numbers` and `dates`; by default all."""

    async def examine(self, scope: Scope) -> Finding:
        # In YAML a bare null is no text.
        families = [family or "null" for family in self.vectors]
        queries = [self._hashes(family, batch) for family in families for batch in VECTORS[family]]
        rows = [row for batch in await together(*queries) for row in batch]
        vectors = formatting.counted(len(rows), "test vector")
        wrong = [row for row in rows if not _agree(row["source"], row["target"])]
        if wrong:
            kinds = formatting.listed(dict.fromkeys(row["vectors"] for row in wrong), most=len(VECTORS))
            message = f"{self._sides} hash {len(wrong)} of {vectors} differently: {kinds}"
            status = self.grade(len(wrong), len(rows))
            return Finding(status, message, len(wrong), sample=wrong, impact=len(wrong) / len(rows))
        if len({row["source"] for row in rows}) == 1:
            raise DvkitError(
                "Both expressions give one result for every test vector. Have them read a and b."
            )
        return Finding("pass", f"{self._sides} hash all {vectors} alike", 0)

    @property
    def _sides(self) -> str:
        source = self.source.connection.name
        target = self.target.connection.name
        return f"The two expressions on {source}" if source == target else f"{source} and {target}"

    async def _hashes(self, family: str, vectors: Sequence[Vector]) -> list[dict[str, Any]]:
        sides = await together(self.source.results(vectors), self.target.results(vectors))
        return [
            {"vectors": family, "a": a, "b": b, "source": source, "target": target}
            for (a, b), source, target in zip(vectors, *sides, strict=True)
        ]

    def default_name(self) -> str:
        return f"{self.source.connection.name} and {self.target.connection.name} hash alike"


def _agree(source: Any, target: Any) -> bool:
    if source is not None and target is not None and (isinstance(source, bytes) or isinstance(target, bytes)):
        return _as_hex(source) == _as_hex(target)
    return bool(source == target)


def _as_hex(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else str(value).lower()
