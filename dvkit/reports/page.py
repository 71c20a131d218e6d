"""Turns an executed notebook into one page that shows no code and requests nothing."""

import json
import os
import re
import shlex
from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from subprocess import list2cmdline
from typing import Any

from markupsafe import Markup, escape

from dvkit import formatting
from dvkit.reports.archive import Report
from dvkit.reports.notebook import ESCAPE_CODES, Notebook
from dvkit.runs.verdict import tone
from dvkit.views.markup import environment, packed, stylesheet, verdict
from dvkit.views.story import PROBLEMS, tally
from dvkit.views.style import PLOTLY_CONFIG, PLOTLY_MIME
from dvkit.views.svg import inlined

HIDDEN = "notebook-only"
"""The tag of cells that stay off the page."""
MAX_NAMED = 20
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")


def render_page(notebook: Notebook, report: Report, problems: str) -> str:
    """`problems` is the HTML of all that is wrong, for a notebook that does not show it itself."""
    results = report.run["results"] if report.run else []
    counts = tally(result["status"] for result in results)
    # A run that the notebook shows brings its verdict and the styles along, and the page has its own.
    repeated = Markup()
    if report.run:
        repeated = verdict(report.run["verdict"], tone(report.run["status"], report.partial), counts)
    blocks = [block.replace(stylesheet(), "").replace(repeated, "") for block in _blocks(notebook)]
    shown = set(re.findall(r"(?<=>)[^<]+", "".join(blocks)))
    if any(escape(each["message"]) not in shown for each in results if each["status"] in PROBLEMS):
        blocks.insert(0, Markup(problems))
    needs_plotly = any(block.startswith('<div class="dv-plotly"') for block in blocks)
    return (
        environment(Path(__file__).parent)
        .get_template("page.html")
        .render(
            report=report,
            started=datetime.fromisoformat(report.started),
            stylesheet=stylesheet(),
            heading=verdict(report.verdict, report.tone, {} if report.error else counts),
            blocks=blocks,
            left_out=formatting.listed(report.left_out, MAX_NAMED),
            reopen=(list2cmdline if os.name == "nt" else shlex.join)(
                ["jupyter", "lab", str(report.notebook)]
            ),
            plotly=_packed_plotly() if needs_plotly else None,
        )
    )


def _blocks(notebook: Notebook) -> Iterator[Markup]:
    for cell in notebook.cells:
        if not cell.metadata.papermill["start_time"]:
            return
        if HIDDEN in cell.metadata.tags:
            continue
        if cell.cell_type == "markdown":
            source = cell.source
            for name, data in cell.get("attachments", {}).items():
                source = source.replace(f"attachment:{name}", _picture(data) or "")
            yield _prose(source)
        for output in cell.get("outputs", ()):
            if output.output_type == "stream" and output.name == "stdout":
                yield _text(output.text)
            elif "data" in output:
                yield _shown(output.data)


def _shown(data: dict[str, Any]) -> Markup:
    html = inlined(data.get("text/html", ""))
    if PLOTLY_MIME in data and not html.startswith('<figure class="dv-chart"'):
        figure = json.dumps(data[PLOTLY_MIME] | {"config": PLOTLY_CONFIG})
        return Markup('<div class="dv-plotly" data-figure="{}"></div>').format(figure)
    if html.startswith(stylesheet()):
        return Markup(html)
    if html:
        return Markup('<div class="dv-card dv-scroll dv-output">{}</div>').format(Markup(html))
    if picture := _picture(data):
        return Markup('<p><img alt="" src="{}"></p>').format(picture)
    if "text/markdown" in data:
        return _prose(data["text/markdown"])
    if "application/vnd.jupyter.widget-view+json" in data:
        return Markup('<p class="dv-quiet">The notebook has an interactive view here.</p>')
    return _text(data["text/plain"]) if "text/plain" in data else Markup()


def _picture(data: dict[str, Any]) -> str | None:
    for kind in PICTURES:
        if content := data.get(kind):
            return f"data:{kind};base64,{b64encode(content.encode()).decode() if '<' in content else content}"
    return None


def _prose(source: str) -> Markup:
    from markdown_it import MarkdownIt

    return Markup('<div class="dv-prose">{}</div>').format(
        Markup(MarkdownIt().enable("table").render(source))
    )


def _text(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(ESCAPE_CODES.sub("", text))


def _packed_plotly() -> str:
    """Only for a template's own plotly figures, since it adds 2 MB."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    script = Path(spec.origin).parent / "package_data" / "plotly.min.js"
    return packed(script.read_bytes())
