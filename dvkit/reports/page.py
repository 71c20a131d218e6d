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
from dvkit.checks.base.finding import TROUBLE
from dvkit.reports.archive import DEFAULT_TEMPLATE, Report
from dvkit.reports.notebook import ESCAPE_CODES, Notebook, was_started
from dvkit.runs.verdict import tone
from dvkit.views.markup import environment, packed, stylesheet, verdict
from dvkit.views.outline import tally
from dvkit.views.plotly_figure import PLOTLY_CONFIG, PLOTLY_MIME
from dvkit.views.svg import inlined

HIDDEN_TAG = "notebook-only"
"""The tag of cells that stay off the page."""
MAX_NAMED = 20
_IMAGE_MIMES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")
_WIDGET_MIME = "application/vnd.jupyter.widget-view+json"


def render_page(notebook: Notebook, report: Report, problems_html: str, standalone: bool = False) -> str:
    """The page's HTML. `problems_html` is put first if the notebook's outputs do not show every problem.

    A `standalone` page does not lead to its notebook or to other days.
    """
    counts = tally(result.status for result in report.results)
    # A run that the notebook displays brings its verdict and the styles along, but the page has its own.
    run_verdict = Markup()
    if report.record:
        run_tone = tone(report.record.status, report.partial)
        run_verdict = verdict(report.record.verdict, run_tone, counts, len(report.problems))
    blocks = [block.replace(stylesheet(), "").replace(run_verdict, "") for block in _blocks(notebook)]
    if not _shows_all_problems(blocks, report):
        blocks.insert(0, Markup(problems_html))

    heading = run_verdict
    if report.error:
        heading = verdict(report.verdict, report.tone, {})
    elif not report.record:
        # Such a template is there to show something else, which should be read first.
        heading = Markup('<p class="dv-quiet">{}</p>').format(report.verdict)
    needs_plotly = any(block.startswith('<div class="dv-plotly"') for block in blocks)
    template = environment(Path(__file__).parent).get_template("page.html")
    return template.render(
        report=report,
        started=datetime.fromisoformat(report.started),
        stylesheet=stylesheet(),
        heading=heading,
        kind=_kind_of(report),
        blocks=blocks,
        left_out=formatting.listed(report.left_out, MAX_NAMED),
        standalone=standalone,
        reopen=_reopen_command(report),
        plotly=_packed_plotly() if needs_plotly else None,
    )


def _kind_of(report: Report) -> str:
    """`Data report`, or for another template than the default, `Unknown ratio report`."""
    name = "data" if report.template == DEFAULT_TEMPLATE else report.template.replace("_", " ")
    return f"{name[:1].upper()}{name[1:]} report"


def _shows_all_problems(blocks: list[Markup], report: Report) -> bool:
    texts = set(re.findall(r"(?<=>)[^<]+", "".join(blocks)))
    return all(escape(result.message) in texts for result in report.results if result.status in TROUBLE)


def _reopen_command(report: Report) -> str:
    words = ["jupyter", "lab", str(report.notebook)]
    return list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _blocks(notebook: Notebook) -> Iterator[Markup]:
    """The HTML of each Markdown cell and each output, as far as the execution came."""
    for cell in notebook.cells:
        if not was_started(cell):
            return
        if HIDDEN_TAG in cell.metadata.tags:
            continue
        if cell.cell_type == "markdown":
            yield _markdown_html(_with_attachments(cell))
        for output in cell.get("outputs", ()):
            if output.output_type == "stream" and output.name == "stdout":
                yield _text_html(output.text)
            elif "data" in output:
                yield _output_html(output.data)


def _with_attachments(cell: Any) -> str:
    """A Markdown cell's source, with the images that were pasted into it as data URLs."""
    source: str = cell.source
    for name, data in cell.get("attachments", {}).items():
        source = source.replace(f"attachment:{name}", _image_url(data) or "")
    return source


def _output_html(data: dict[str, Any]) -> Markup:
    """The best of an output's formats. dvkit's own charts come with an SVG, which needs no script."""
    html = inlined(data.get("text/html", ""))
    if PLOTLY_MIME in data and not html.startswith('<figure class="dv-chart"'):
        figure = json.dumps(data[PLOTLY_MIME] | {"config": PLOTLY_CONFIG})
        return Markup('<div class="dv-plotly" data-figure="{}"></div>').format(figure)
    if html.startswith(stylesheet()):
        return Markup(html)
    if html:
        return Markup('<div class="dv-card dv-scroll dv-output">{}</div>').format(Markup(html))
    return _other_output_html(data)


def _other_output_html(data: dict[str, Any]) -> Markup:
    """An output that brings no HTML of its own."""
    image_url = _image_url(data)
    if image_url:
        return Markup('<p><img alt="" src="{}"></p>').format(image_url)
    if "text/markdown" in data:
        return _markdown_html(data["text/markdown"])
    if _WIDGET_MIME in data:
        return Markup('<p class="dv-quiet">The notebook has an interactive view here.</p>')
    if "text/plain" in data:
        return _text_html(data["text/plain"])
    return Markup()


def _image_url(data: dict[str, Any]) -> str | None:
    for mime in _IMAGE_MIMES:
        content = data.get(mime)
        if not content:
            continue
        # A notebook holds an SVG as text, and other images in base64.
        if "<" in content:
            content = b64encode(content.encode()).decode()
        return f"data:{mime};base64,{content}"
    return None


def _markdown_html(source: str) -> Markup:
    from markdown_it import MarkdownIt

    html = MarkdownIt().enable("table").render(source)
    return Markup('<div class="dv-prose">{}</div>').format(Markup(html))


def _text_html(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(ESCAPE_CODES.sub("", text))


def _packed_plotly() -> str:
    """plotly's script, compressed. Only a template's own plotly figures need it, and it adds 2 MB."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    script = Path(spec.origin).parent / "package_data" / "plotly.min.js"
    return packed(script.read_bytes())
