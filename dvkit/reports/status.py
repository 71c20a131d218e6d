"""The status page, `index.html`, over a folder of reports, and the deletion of reports past `retention`.

Several suites may share a folder. Each saves its own section in `.status/`, and the page is put together from
those files, so that one suite's run needs no other's history.
"""

import json
import re
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from dvkit import formatting
from dvkit.atomic_files import write_file
from dvkit.checks.base.finding import WORST_FIRST
from dvkit.errors import DvkitError
from dvkit.reports.archive import DATE_PATTERN, Report, archive_folder, file_prefix
from dvkit.runs.history.keys import digest
from dvkit.runs.history.overview import HistoryOverview
from dvkit.runs.history.values import storable
from dvkit.runs.suite import Suite
from dvkit.views.markup import environment, packed, stylesheet, verdict
from dvkit.views.outline import tally

SECTIONS_FOLDER = ".status"
_GENERATOR_TAG = b'<meta name="generator" content="dvkit">'


@dataclass(frozen=True)
class _StatusSection:
    """One suite's part of the page. The fields are the keys of its file."""

    name: str
    source: str
    """A hash of the suite's path, by which a renamed suite finds its old section."""
    status: str
    verdict: str
    late: str | None
    """The time, in ISO format, after which the next run is overdue."""
    html: str


def refresh_status(suite: Suite, out: str | Path | None = None) -> Path:
    """Write `index.html` in the folder of the reports, after deleting those past the suite's `retention`."""
    folder = archive_folder(suite, out)
    page = folder / "index.html"
    if page.is_file() and _GENERATOR_TAG not in page.read_bytes():
        raise DvkitError(f"{page} was not made by dvkit. Move it away to get a status page there.")
    now = datetime.now(ZoneInfo(suite.timezone))
    _delete_expired_reports(suite, folder, now)

    history_error = None
    try:
        # A suite that is scheduled by the month has no daily runs to show.
        scheduled = suite.for_period(suite.schedule.period if suite.schedule else None)
        with closing(scheduled.past()) as history:
            overview = HistoryOverview.of(history)
    except DvkitError as error:
        # The page is written all the same, since it must not go on showing the last good day.
        overview = HistoryOverview([])
        history_error = error
    _save_section(suite, folder, _make_section(suite, overview, folder, now, history_error))
    _write_page(page)
    if history_error:
        raise history_error
    return page


def _write_page(page: Path) -> None:
    """Write the page, and again if another suite has saved its section meanwhile."""
    written = None
    while True:
        saved = _saved_sections(page.parent).values()
        sections = sorted(saved, key=lambda section: WORST_FIRST.index(section.status))
        if sections == written:
            return
        write_file(
            page, _render("status.html", sections=sections, ranks=WORST_FIRST, stylesheet=stylesheet())
        )
        written = sections


def _render(template: str, **values: Any) -> str:
    return environment(Path(__file__).parent).get_template(template).render(values)


def _pages_by_date(suite: Suite, folder: Path) -> dict[date, list[Path]]:
    """The suite's pages, the latest date first. Within a date, the default template's page is first."""
    stem = re.compile(rf"{re.escape(file_prefix(suite))}({DATE_PATTERN})([-_].+)?")
    pages: dict[date, list[Path]] = {}
    for path in sorted(folder.glob("*.html"), key=lambda path: path.stem):
        match = stem.fullmatch(path.stem)
        if match and path.with_suffix(".json").exists():
            with suppress(ValueError):
                pages.setdefault(date.fromisoformat(match[1]), []).append(path)
    return dict(sorted(pages.items(), reverse=True))


def _delete_expired_reports(suite: Suite, folder: Path, now: datetime) -> None:
    """A report on an old date stays if it was made or worked on lately."""
    if not suite.retention:
        return
    # A retention of many centuries would overflow a date.
    since_1970 = now - now.replace(year=1970, day=1)
    cutoff = now - min(suite.retention, since_1970)
    for day, pages in _pages_by_date(suite, folder).items():
        if day < cutoff.date():
            for page in pages:
                _delete_if_untouched_since(page, cutoff)


def _delete_if_untouched_since(page: Path, cutoff: datetime) -> None:
    files = [page.with_suffix(suffix) for suffix in (".ipynb", ".html", ".json")]
    with suppress(FileNotFoundError):
        if all(file.stat().st_mtime < cutoff.timestamp() for file in files if file.exists()):
            for file in files:
                file.unlink(missing_ok=True)


def _make_section(
    suite: Suite, overview: HistoryOverview, folder: Path, now: datetime, history_error: DvkitError | None
) -> _StatusSection:
    last_day = overview.days[-1] if overview.days else None
    last_run = overview.last_whole_run()
    status, sentence = _status_and_verdict(overview, last_day, history_error)

    next_due = None
    overdue_after = None
    if suite.schedule and not history_error:
        since = last_run.started if last_run else now
        next_due = next(suite.schedule.times_after(since, ZoneInfo(suite.timezone)))
        overdue_after = (next_due + suite.schedule.timeout).isoformat()

    counts = tally(row.status for row in overview.on(last_day)) if last_day else {}
    pages = _pages_by_date(suite, folder)
    links = {day: _page_explaining(overview, day, pages) for day in overview.days}
    last_page = links[last_day] if last_day else None
    problems = Report.load(folder / last_page).problems if last_page else []
    calendar = {
        "days": [str(day) for day in overview.days],
        "pages": [links[day] for day in overview.days],
        "checks": overview.calendar(),
    }
    html = _render(
        "status_suite.html",
        name=suite.name,
        prefix=file_prefix(suite),
        overview=overview,
        day=last_day,
        heading=verdict(sentence, status, counts, len(problems)),
        problems=problems,
        started=last_run.started.astimezone(now.tzinfo) if last_run else None,
        due=next_due.astimezone(now.tzinfo) if next_due else None,
        late=overdue_after,
        links=links,
        listed=formatting.listed,
        months=_names_by_month(pages),
        data=packed(json.dumps(calendar, separators=(",", ":")).encode()),
    )
    return _StatusSection(suite.name, digest(suite.path or suite.name), status, sentence, overdue_after, html)


def _status_and_verdict(
    overview: HistoryOverview, last_day: date | None, history_error: DvkitError | None
) -> tuple[str, str]:
    if history_error:
        return "error", f"Nothing is known: {history_error}"
    if not last_day:
        return "skip", "Nothing is known: no run has been recorded yet."
    return overview.tone(last_day) or "skip", overview.verdict(last_day)


def _names_by_month(pages: dict[date, list[Path]]) -> dict[str, list[str]]:
    months: dict[str, list[str]] = {}
    for day, paths in pages.items():
        months.setdefault(f"{day:%B %Y}", []).extend(path.name for path in paths)
    return months


def _page_explaining(overview: HistoryOverview, day: date, pages: dict[date, list[Path]]) -> str | None:
    """The name of a page of the whole suite that shows why the day has its status, if there is one."""
    run_dates = [day]
    deciding = overview.deciding(day)
    if deciding:
        # With `recheck`, the run of a later date may have decided.
        run_dates += [run.date for run in overview.runs if run.number == deciding[0].run]
    for run_date in dict.fromkeys(run_dates):
        for page in pages.get(run_date, ()):
            with suppress(DvkitError):
                if _agrees_with_history(Report.load(page), overview, day):
                    return page.name
    return None


def _agrees_with_history(report: Report, overview: HistoryOverview, day: date) -> bool:
    """Compared by findings, so that the day keeps its link after a rerun that finds the same."""
    if report.partial or report.status != overview.status(day):
        return False
    run_error = overview.run_error(day)
    if run_error:
        return storable(report.error or "") == run_error
    if not report.run:
        return False

    def finding(key: str | None, message: str) -> tuple[str | None, str]:
        # A day that is judged again has its date before the message.
        return key, storable(message).removeprefix(f"On {day}, ")

    in_report = {
        finding(result.key, result.message)
        for result in report.results
        if result.status == report.status and result.date in (None, day)
    }
    deciding = {finding(row.check_key, row.message) for row in overview.deciding(day)}
    in_history = {finding(row.check_key, row.message) for row in overview.on(day)}
    return deciding <= in_report <= in_history


def _save_section(suite: Suite, folder: Path, section: _StatusSection) -> None:
    own_path = folder / SECTIONS_FOLDER / f"{file_prefix(suite)}{digest(suite.name)}.json"
    write_file(own_path, json.dumps(asdict(section)))
    # A suite that was renamed would stay on the page under its old name.
    for path, other in _saved_sections(folder).items():
        if path != own_path and other.source == section.source:
            path.unlink(missing_ok=True)


def _saved_sections(folder: Path) -> dict[Path, _StatusSection]:
    sections = {}
    for path in sorted((folder / SECTIONS_FOLDER).glob("*.json")):
        with suppress(FileNotFoundError, ValueError):
            sections[path] = _StatusSection(**json.loads(path.read_bytes()))
    return sections
