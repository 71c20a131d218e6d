"""A finished report, and where its files are kept."""

import datetime as dt
import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from dvkit.atomic_files import write_file
from dvkit.errors import DvkitError

if TYPE_CHECKING:
    from dvkit.runs.suite import Suite

USUAL_TEMPLATE = "suite"
LONGEST_SLUG = 40
SAVED = ("suite", "date", "template", "started", "partial", "error", "run", "figures")


@dataclass(frozen=True, repr=False)
class Report:
    """What `dv.report` made: the `page`, the executed `notebook`, and the `run` as plain data."""

    suite: str
    date: dt.date
    template: str = USUAL_TEMPLATE
    page: Path | None = None
    started: str = ""
    """When it was begun, in ISO format."""
    run: dict[str, Any] | None = None
    """As in `dvkit check --json`, less the SQL of passing checks. None if no check ran."""
    figures: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The main chart of each problem, worst first, by the result's place in the run."""
    error: str | None = None
    """Why the notebook did not reach its end, or gave no verdict."""
    partial: bool = False
    """Whether some of the suite's checks were left out."""

    @property
    def notebook(self) -> Path | None:
        return self.page and self.page.with_suffix(".ipynb")

    @property
    def data(self) -> Path | None:
        """The JSON file from which `load` reads the report again."""
        return self.page and self.page.with_suffix(".json")

    @property
    def status(self) -> str:
        return "error" if self.error else self.run["status"] if self.run else "skip"

    @property
    def ok(self) -> bool:
        """False if a check failed, or something could not run. `bool(report)` is the same."""
        return self.exit_status() == 0

    def __bool__(self) -> bool:
        return self.ok

    @property
    def tone(self) -> str:
        """The status whose colour the verdict takes."""
        from dvkit.runs.verdict import tone

        return tone(self.status, self.partial)

    @property
    def left_out(self) -> list[str]:
        """The names of the suite's checks that were not run."""
        return list(self.run.get("left_out", ())) if self.run else []

    @property
    def verdict(self) -> str:
        if self.error:
            return f"The report for {self.date} could not be finished: do not take the numbers as checked."
        return (
            self.run["verdict"] if self.run else f"The numbers for {self.date} were not judged: no check ran."
        )

    def exit_status(self, strict: bool = False) -> int:
        """0 if nothing failed, 1 if a check did, 2 if something could not run."""
        statuses = {self.status, *(result["status"] for result in (self.run["results"] if self.run else ()))}
        return 2 if "error" in statuses else int("fail" in statuses or (strict and statuses != {"pass"}))

    def save(self, page: str, notebook: str) -> None:
        """The data comes last, since it is what says that the report exists."""
        from dvkit.runs.formats import to_json

        assert self.page and self.notebook and self.data
        with suppress(FileNotFoundError):
            # Somebody has opened the earlier notebook and saved their work in it.
            if (edited := self.notebook.stat().st_mtime) > self.data.stat().st_mtime:
                when = dt.datetime.fromtimestamp(edited)
                kept = self.notebook.with_suffix(f".edited-{when:%Y%m%dT%H%M%S}.ipynb")
                write_file(kept, self.notebook.read_bytes())
        write_file(self.notebook, notebook)
        write_file(self.page, page)
        write_file(self.data, to_json({name: getattr(self, name) for name in SAVED}))

    @classmethod
    def load(cls, path: str | Path) -> "Report":
        """Read a report again, given the path of any of its files."""
        path = Path(path).absolute().with_suffix(".json")
        try:
            saved = read_data(path)
            saved["date"] = dt.date.fromisoformat(saved["date"])
            return cls(**saved, page=path.with_suffix(".html"))
        except (OSError, ValueError, TypeError, KeyError):
            raise DvkitError(f"{path} is not a saved report. `dvkit report` makes one.") from None

    @classmethod
    def latest(
        cls,
        suite: "Suite",
        date: dt.date | str | None = None,
        template: str = USUAL_TEMPLATE,
        out: Path | None = None,
    ) -> "Report":
        """The suite's report for that date, or else for the last date that has one."""
        folder = archive_folder(suite, out)
        day = re.escape(str(date)) if date else r"\d{4}-\d\d-\d\d"
        name = re.compile(re.escape(_stem(suite, "\0", template)).replace("\0", day + r"(_[\dT-]+)?"))
        found = [path for path in folder.glob("*.json") if name.fullmatch(path.stem)]
        if not found:
            when = f" for {date}" if date else ""
            raise DvkitError(f"{folder} holds no report of {suite.name}{when}. `dvkit report` makes one.")
        return cls.load(max(found))

    def __repr__(self) -> str:
        return "\n".join(str(line) for line in (self.verdict, self.error, self.page) if line)


def read_data(path: Path) -> dict[str, Any]:
    """Saved JSON, with the run's decimals exact and the figures' as floats, which plotly wants."""
    text = path.read_bytes()
    figures = {int(place): figure for place, figure in json.loads(text)["figures"].items()}
    return dict(json.loads(text, parse_float=Decimal), figures=figures)


def archive_folder(suite: "Suite", out: str | Path | None = None) -> Path:
    return (Path(out).expanduser() if out else suite.folder / "reports").absolute()


def require_writable(folder: Path) -> None:
    """Before the checks run, which may take long."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DvkitError(
            f"Cannot write reports in {folder}: {error.strerror}. Choose another folder."
        ) from None


def page_path(
    suite: "Suite",
    date: dt.date,
    template: str = USUAL_TEMPLATE,
    out: str | Path | None = None,
    until: dt.datetime | None = None,
) -> Path:
    """One page for each suite, date and template; for a suite with windows of hours, for each `until` too."""
    when = f"{date}_{until:%Y-%m-%dT%H%M}" if until and suite.runs_by_the_hour else str(date)
    return archive_folder(suite, out) / f"{_stem(suite, when, template)}.html"


def _stem(suite: "Suite", when: str, template: str) -> str:
    return "-".join([_slug(suite.name), when, *[_slug(template)] * (template != USUAL_TEMPLATE)])


def _slug(name: str) -> str:
    slug = "-".join(re.findall(r"\w+", name.lower())) or "report"
    # Long names often differ only at their ends.
    return slug if len(slug) <= LONGEST_SLUG else f"{slug[:LONGEST_SLUG]}-{zlib.crc32(slug.encode()):08x}"
