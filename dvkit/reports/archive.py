"""A finished report, and the folder in which its page, notebook and JSON file are kept.

This module is imported before a report's kernel starts, so it loads the rest of the library only on use.
"""

import datetime as dt
import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from dvkit.atomic_files import write_file
from dvkit.errors import DvkitError
from dvkit.runs.record import ProblemRecord, ResultRecord, RunRecord, exit_status_of

if TYPE_CHECKING:
    from dvkit.checks.base.finding import Status
    from dvkit.runs.suite import Suite

DEFAULT_TEMPLATE = "suite"
DATE_PATTERN = r"\d{4}-\d\d-\d\d"
MAX_SLUG_LENGTH = 40
_SAVED_FIELDS = ("suite", "date", "period", "template", "started", "partial", "error", "run", "figures")


@dataclass(frozen=True, repr=False)
class Report:
    """A report that `dv.report` made, or that `Report.load` read again.

    Attributes:
        page: The HTML page.
        notebook: The executed notebook.
        data: The JSON file, from which `load` reads the report again.
        verdict: One sentence that says whether the data can be trusted.
        status: The worst status among the results, or `error` if the notebook stopped.
        ok: False if a check failed, or something could not run.
        results: What each check found, with its `name`, `status`, `message` and `why`.
        run: The run as `dvkit check --json` gives it, plus `problems`, less the SQL of passing checks.
            None if no check ran.
        error: Why the notebook did not reach its end, or gave no verdict.
        partial: Whether some of the suite's checks were left out; `left_out` names them.
        suite: The suite's name.
        date: The date that was checked; of a period, the last.
        period: The period that it was asked for, such as `2026-02`, if any.
        template: The template's name.
        started: When the report was begun, in ISO format.
        problems: The lines of the table of problems, the gravest first.
        figures: The main chart of each problem and key figure, by the result's index in `results`.

    Example:
        report = dv.Report.load("reports/shop-2026-03-11.html")
        failed = [result.name for result in report.results if result.status == "fail"]
    """

    suite: str
    date: dt.date
    template: str = DEFAULT_TEMPLATE
    page: Path | None = None
    started: str = ""
    run: dict[str, Any] | None = None
    figures: dict[int, dict[str, Any]] = field(default_factory=dict)
    error: str | None = None
    partial: bool = False
    period: str | None = None

    @property
    def time_judged(self) -> str:
        """The period, be it one that the template chose, or else the date."""
        chosen = self.record.period if self.record else None
        return self.period or chosen or str(self.date)

    @cached_property
    def record(self) -> RunRecord | None:
        """`run` as a typed record."""
        return RunRecord.from_dict(self.run) if self.run else None

    @property
    def results(self) -> list[ResultRecord]:
        """What each check found, in the suite's order."""
        return self.record.results if self.record else []

    @property
    def problems(self) -> list[ProblemRecord]:
        """The lines of the table of problems, the gravest first. Reports of the first release have none."""
        return self.record.problems if self.record else []

    @property
    def left_out(self) -> list[str]:
        """The names of the suite's checks that were not run."""
        return self.record.left_out if self.record else []

    @property
    def notebook(self) -> Path | None:
        """The executed notebook."""
        return self.page.with_suffix(".ipynb") if self.page else None

    @property
    def data(self) -> Path | None:
        """The JSON file from which `load` reads the report again."""
        return self.page.with_suffix(".json") if self.page else None

    @property
    def status(self) -> "Status":
        """The worst status among the results, or `error` if the notebook stopped."""
        if self.error:
            return "error"
        return self.record.status if self.record else "skip"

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
    def verdict(self) -> str:
        """One sentence that says whether the data can be trusted."""
        if self.error:
            advice = "do not take the numbers as checked"
            return f"The report for {self.time_judged} could not be finished: {advice}."
        if not self.record:
            return f"The numbers for {self.time_judged} were not judged: no check ran."
        return self.record.verdict

    def exit_status(self, strict: bool = False) -> int:
        """0 if nothing failed, 1 if a check did, 2 if something could not run.

        With `strict`, warn, pending and skip count as failures.
        """
        statuses = [result.status for result in self.results]
        return exit_status_of([self.status, *statuses], strict)

    def save(self, page: str, notebook: str) -> None:
        """Write the three files. The JSON comes last, since it marks the report as complete."""
        from dvkit.runs.formats import to_json

        assert self.page and self.notebook and self.data
        _back_up_if_edited(self.notebook, self.data)
        write_file(self.notebook, notebook)
        write_file(self.page, page)
        write_file(self.data, to_json({name: getattr(self, name) for name in _SAVED_FIELDS}))

    @classmethod
    def load(cls, path: str | Path) -> "Report":
        """Read a report again, given the path of its page, notebook or JSON file."""
        path = Path(path).absolute().with_suffix(".json")
        try:
            saved = read_report_json(path)
            saved["date"] = dt.date.fromisoformat(saved["date"])
            return cls(**saved, page=path.with_suffix(".html"))
        except (OSError, ValueError, TypeError, KeyError):
            raise DvkitError(f"{path} is not a saved report. `dvkit report` makes one.") from None

    @classmethod
    def latest(
        cls,
        suite: "Suite",
        date: dt.date | str | None = None,
        template: str = DEFAULT_TEMPLATE,
        out: Path | None = None,
    ) -> "Report":
        """Read a suite's saved report.

        Args:
            suite: The suite.
            date: The date that was checked. By default the last one that has a report.
            template: The template's name.
            out: The folder of the reports. By default `reports/` beside the suite.
        """
        folder = archive_folder(suite, out)
        prefix = re.escape(file_prefix(suite))
        day = re.escape(str(date)) if date else DATE_PATTERN
        if suite.period:
            day = re.escape(_period_in_name(suite.period))
        suffix = re.escape(_template_suffix(template))
        stem = re.compile(rf"{prefix}{day}(_[\dT-]+)?{suffix}")
        found = [path for path in folder.glob("*.json") if stem.fullmatch(path.stem)]
        if not found:
            wanted = suite.period or date
            when = f" for {wanted}" if wanted else ""
            raise DvkitError(f"{folder} holds no report of {suite.name}{when}. `dvkit report` makes one.")
        return cls.load(max(found))

    def __repr__(self) -> str:
        return "\n".join(str(line) for line in (self.verdict, self.error, self.page) if line)


def _back_up_if_edited(notebook: Path, data: Path) -> None:
    """A notebook that is newer than its JSON file holds somebody's work."""
    with suppress(FileNotFoundError):
        modified = notebook.stat().st_mtime
        if modified > data.stat().st_mtime:
            when = dt.datetime.fromtimestamp(modified)
            backup = notebook.with_suffix(f".edited-{when:%Y%m%dT%H%M%S}.ipynb")
            write_file(backup, notebook.read_bytes())


def read_report_json(path: Path) -> dict[str, Any]:
    """Parse a report's JSON, with exact decimals in the run but floats in the figures, as charts need."""
    text = path.read_bytes()
    figures = {int(index): figure for index, figure in json.loads(text)["figures"].items()}
    return dict(json.loads(text, parse_float=Decimal), figures=figures)


def archive_folder(suite: "Suite", out: str | Path | None = None) -> Path:
    """`out`, or else `reports/` beside the suite."""
    folder = Path(out).expanduser() if out else suite.folder / "reports"
    return folder.absolute()


def require_writable(folder: Path) -> None:
    """Create the folder, and refuse it if no file can be written there."""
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
    template: str = DEFAULT_TEMPLATE,
    out: str | Path | None = None,
    until: dt.datetime | None = None,
) -> Path:
    """One page for each suite, date and template; for a suite with windows of hours, for each `until` too."""
    when = f"{date}_{until:%Y-%m-%dT%H%M}" if until and suite.runs_by_the_hour else str(date)
    if suite.period:
        when = _period_in_name(suite.period)
    return archive_folder(suite, out) / f"{file_prefix(suite)}{when}{_template_suffix(template)}.html"


def file_prefix(suite: "Suite") -> str:
    """What stands before the date in the names of the suite's files."""
    return f"{_slug(suite.name)}-"


def _period_in_name(period: str) -> str:
    """Never the same as a date alone, so that the report cannot pass for a day's."""
    return f"period-{period.replace(' ', '-')}"


def _template_suffix(template: str) -> str:
    return "" if template == DEFAULT_TEMPLATE else f"-{_slug(template)}"


def _slug(name: str) -> str:
    slug = "-".join(re.findall(r"\w+", name.lower())) or "report"
    if len(slug) <= MAX_SLUG_LENGTH:
        return slug
    # Long names often differ only at their ends, so a checksum stands for what is cut off.
    return f"{slug[:MAX_SLUG_LENGTH]}-{zlib.crc32(slug.encode()):08x}"
