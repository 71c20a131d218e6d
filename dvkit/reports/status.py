"""The status page over an archive of reports, and the retention of those reports."""

import json
import re
from contextlib import closing, suppress
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dvkit import formatting
from dvkit.atomic_files import write_file
from dvkit.checks.base.finding import WORST_FIRST
from dvkit.errors import DvkitError
from dvkit.reports.archive import Report, archive_folder, page_path
from dvkit.runs.history.keys import digest
from dvkit.runs.history.values import storable
from dvkit.views.markup import environment, packed, stylesheet
from dvkit.views.story import tally

if TYPE_CHECKING:
    from dvkit.runs.history.overview import Overview
    from dvkit.runs.suite import Suite

SECTIONS = ".status"
"""The folder that keeps each suite's part of the page, so that one suite's run needs no other's history."""
_MARK = '<meta name="generator" content="dvkit">'


def refresh_status(suite: "Suite", out: str | Path | None = None) -> Path:
    """Write `index.html` in the folder of the reports, after deleting those past the suite's `retention`."""
    from dvkit.runs.history.overview import Overview

    folder, now = archive_folder(suite, out), datetime.now(ZoneInfo(suite.timezone))
    page, fault = folder / "index.html", None
    if page.is_file() and _MARK.encode() not in page.read_bytes():
        raise DvkitError(f"{page} was not made by dvkit. Move it away to get a status page there.")
    _apply_retention(suite, folder, now)
    try:
        with closing(suite.past()) as history:
            overview = Overview.of(history)
    except DvkitError as error:
        # The page must not go on showing the last good day.
        overview, fault = Overview([]), error
    _keep_section(suite, folder, _section(suite, overview, folder, now, fault))
    shown = None
    # Another suite may finish at the same moment.
    while (sections := _sections(folder)) != shown:
        write_file(
            page,
            _render("status.html", sections=(shown := sections), ranks=WORST_FIRST, stylesheet=stylesheet()),
        )
    if fault:
        raise fault
    return page


def _render(template: str, **values: Any) -> str:
    return environment(Path(__file__).parent).get_template(template).render(values)


def _prefix(suite: "Suite") -> str:
    return page_path(suite, date.min).stem.removesuffix(str(date.min))


def _reports(suite: "Suite", folder: Path) -> dict[Path, date]:
    """The suite's pages, latest first, and of one date the usual template's first."""
    name, found = re.compile(rf"{re.escape(_prefix(suite))}(\d{{4}}-\d\d-\d\d)([-_].+)?"), {}
    for path in sorted(folder.glob("*.html"), key=lambda path: path.stem):
        if (match := name.fullmatch(path.stem)) and path.with_suffix(".json").exists():
            with suppress(ValueError):
                found[path] = date.fromisoformat(match[1])
    return dict(sorted(found.items(), key=lambda item: item[1], reverse=True))


def _apply_retention(suite: "Suite", folder: Path, now: datetime) -> None:
    """A report on an old date that was made or worked on lately stays."""
    if not suite.retention:
        return
    limit = now - min(suite.retention, now - now.replace(year=1970, day=1))
    for page, day in _reports(suite, folder).items():
        files = [page.with_suffix(suffix) for suffix in (".ipynb", ".html", ".json")]
        with suppress(FileNotFoundError):
            if day < limit.date() and all(f.stat().st_mtime < limit.timestamp() for f in files if f.exists()):
                for file in files:
                    file.unlink(missing_ok=True)


def _section(
    suite: "Suite", overview: "Overview", folder: Path, now: datetime, fault: DvkitError | None
) -> dict[str, Any]:
    day, run = overview.days[-1] if overview.days else None, overview.last_whole_run()
    status = "error" if fault else (day and overview.tone(day)) or "skip"
    verdict = (
        f"Nothing is known: {fault or 'no run has been recorded yet.'}" if not day else overview.verdict(day)
    )
    due = late = None
    if suite.schedule and not fault:
        due = next(suite.schedule.times_after(run.started if run else now, ZoneInfo(suite.timezone)))
        late = (due + suite.schedule.timeout).isoformat()
    reports: dict[date, list[Path]] = {}
    months: dict[str, list[str]] = {}
    for path, of in _reports(suite, folder).items():
        reports.setdefault(of, []).append(path)
        months.setdefault(f"{of:%B %Y}", []).append(path.name)
    data = {"days": list(map(str, overview.days)), "checks": overview.calendar()}
    html = _render(
        "status_suite.html",
        name=suite.name,
        prefix=_prefix(suite),
        overview=overview,
        day=day,
        status=status,
        sentence=verdict,
        counts=tally(row.status for row in overview.on(day)) if day else {},
        started=run and run.started.astimezone(now.tzinfo),
        due=due and due.astimezone(now.tzinfo),
        late=late,
        links={each: _link(overview, each, reports) for each in overview.days},
        listed=formatting.listed,
        months=months,
        data=packed(json.dumps(data, separators=(",", ":")).encode()),
    )
    source = digest(suite.path or suite.name)
    return {
        "name": suite.name,
        "source": source,
        "status": status,
        "verdict": verdict,
        "late": late,
        "html": html,
    }


def _link(overview: "Overview", day: date, reports: dict[date, list[Path]]) -> str | None:
    """The page of the whole suite that shows why the day has its status, if there is one."""
    deciding = overview.deciding(day)
    # With `recheck`, the run of a later date may have decided.
    run_dates = [run.date for run in overview.runs if deciding and run.number == deciding[0].run]
    for path in (path for each in dict.fromkeys([day, *run_dates]) for path in reports.get(each, ())):
        with suppress(DvkitError):
            if _bears_out(Report.load(path), overview, day):
                return path.name
    return None


def _bears_out(report: Report, overview: "Overview", day: date) -> bool:
    """Judged by the findings, so that a rerun which finds just the same does not cost the day its link."""
    if report.partial or report.status != overview.status(day):
        return False
    if death := overview.death(day):
        return storable(report.error or "") == death
    if not report.run:
        return False

    def finding(key: str, message: str) -> tuple[str, str]:
        # A day that is judged again has its date before the message.
        return key, storable(message).removeprefix(f"On {day}, ")

    shown = {
        finding(result["key"], result["message"])
        for result in report.run["results"]
        if result["status"] == report.status and result.get("date") in (None, str(day))
    }
    deciding = {finding(row.check_key, row.message) for row in overview.deciding(day)}
    standing = {finding(row.check_key, row.message) for row in overview.on(day)}
    return deciding <= shown <= standing


def _keep_section(suite: "Suite", folder: Path, section: dict[str, Any]) -> None:
    own = folder / SECTIONS / f"{_prefix(suite)}{digest(suite.name)}.json"
    write_file(own, json.dumps(section))
    # A suite that was renamed would stay on the page under its old name.
    for path, other in _saved(folder).items():
        if path != own and other["source"] == section["source"]:
            path.unlink(missing_ok=True)


def _saved(folder: Path) -> dict[Path, dict[str, Any]]:
    found = {}
    for path in sorted((folder / SECTIONS).glob("*.json")):
        with suppress(FileNotFoundError, ValueError):
            found[path] = json.loads(path.read_bytes())
    return found


def _sections(folder: Path) -> list[dict[str, Any]]:
    return sorted(_saved(folder).values(), key=lambda section: WORST_FIRST.index(section["status"]))
