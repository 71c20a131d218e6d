"""Renders HTML from the templates in html/. Every value is escaped unless it is `Markup`."""

import gzip
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from dvkit import formatting
from dvkit.checks.base.finding import TROUBLE
from dvkit.runs.verdict import headline
from dvkit.views import style, svg

HTML = Path(__file__).with_name("html")


@cache
def environment(*folders: Path) -> Environment:
    """Finds templates in the given folders, and then the shared ones, such as `style.css`."""
    found = Environment(
        loader=FileSystemLoader([*folders, HTML]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    found.filters |= {
        name: getattr(formatting, name) for name in ("number", "percent", "text", "counted", "segment")
    }
    found.filters |= {"chart": svg.chart, "csv_link": _csv_link}
    found.globals |= {"WORDS": style.STATUS_WORDS, "COLOURS": style.STATUS_COLOURS, "FONT": style.FONT}
    return found


def render(template: str, **values: Any) -> Markup:
    return Markup(environment().get_template(template).render(values))


def verdict(sentence: str, status: str, counts: dict[str, int], problem_count: int = 0) -> Markup:
    """The box at the top of a page. `counts` has the number of checks of each status."""
    troubled_checks = sum(counts.get(each, 0) for each in TROUBLE)
    shown = headline(sentence, problem_count, troubled_checks)
    return render("verdict.html", headline=shown, status=status, counts=counts)


@cache
def stylesheet() -> Markup:
    return Markup("<style>{}</style>").format(render("style.css"))


def packed(data: bytes) -> str:
    """Compressed into plain letters, which the script in `unpacked.js` reads again."""
    return b64encode(gzip.compress(data, 6, mtime=0)).decode()


def _csv_link(text: str) -> str:
    # Without the byte order mark, Excel misreads all but ASCII.
    return "data:text/csv;charset=utf-8;base64," + b64encode(text.encode("utf-8-sig", "replace")).decode()
