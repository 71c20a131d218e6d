"""Runs the manual's examples on the demo. As a script, it also rewrites the output that the pages show.

A page's code blocks run in order, in a fresh copy of the demo whose last day is `DAY`:

- a `python` block is executed, and a `text` block right after it shows what it prints;
- in a `console` block, each `$ dvkit ...` line is run, and is followed by what it prints;
- a `yaml` block whose first line is `# NAME.yml` is saved under that name;
- a block under `<!-- not run: REASON -->` is left alone.
"""

import io
import os
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from datetime import date
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
from markdown_it import MarkdownIt
from markdown_it.token import Token

import dvkit as dv
from dvkit.cli.main import cli
from dvkit.demo import build
from dvkit.demo.vault import build as build_vault

ROOT = Path(__file__).parents[1]
DAY = date(2026, 3, 11)
WIDTH = 116
NOT_RUN = re.compile(r"<!-- not run: .+ -->")
FILE_NAME = re.compile(r"# (\w+\.yml)\n")
# Its examples are the parts of a plug-in, which tests/test_recipes.py puts together.
RUN_ELSEWHERE = "extending.md"


class Terminal(io.StringIO):
    """Captures output that is laid out as for a terminal."""

    def isatty(self) -> bool:
        return True


def pages() -> list[Path]:
    """The hand-written pages that have an example to run."""
    written = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    has_example = re.compile(r"^```(python|console)$", re.MULTILINE).search
    return [page for page in written if page.name != RUN_ELSEWHERE and has_example(page.read_text("utf-8"))]


def build_demo(parent: Path) -> Path:
    folder = build(parent / "dvkit-demo", DAY).parent
    build_vault(folder / "dvkit-vault", DAY)
    return folder


def with_real_output(page: Path, demo: Path) -> str:
    """The page's text, showing what its examples print now."""
    text = page.read_text("utf-8")
    tokens = MarkdownIt().parse(text)
    names: dict[str, Any] = {"__name__": "example"}
    outputs = []
    with _copy_of(demo), _yesterday_is_day():
        for (before, block), after in zip(pairwise(tokens), [*tokens[2:], None], strict=True):
            if block.type != "fence" or NOT_RUN.match(before.content):
                continue
            if block.info == "console":
                outputs.append((block, _run_commands(block.content)))
            elif block.info == "python":
                printed = _run_python(page, block, names)
                if after and after.info == "text":
                    outputs.append((after, printed))
            elif block.info == "yaml" and (named := FILE_NAME.match(block.content)):
                Path(named[1]).write_text(block.content, "utf-8")

    lines = text.splitlines(keepends=True)
    for block, output in reversed(outputs):
        first, end = _line_range(block)
        lines[first + 1 : end - 1] = [output]
    return "".join(lines)


def _line_range(block: Token) -> list[int]:
    assert block.map is not None
    return block.map


@contextmanager
def _copy_of(demo: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as parent, chdir(shutil.copytree(demo, Path(parent, demo.name))):
        yield


@contextmanager
def _yesterday_is_day() -> Iterator[None]:
    """The examples name no date, so that they work on the reader's demo, whose last day is yesterday."""
    run = dv.Suite.run

    def run_for_day(suite: dv.Suite, date: Any = None, **options: Any) -> dv.Run:
        return run(suite, date or DAY, **options)

    report_for_day = partial(dv.report, date=DAY)
    with patch.object(dv.Suite, "run", run_for_day), patch.object(dv, "report", report_for_day):
        yield


def _run_python(page: Path, block: Token, names: dict[str, Any]) -> str:
    # Padded, so that a traceback shows the page's own line.
    source = "\n" * (_line_range(block)[0] + 1) + block.content
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, page, "exec"), names)
    for value in names.values():
        if isinstance(value, dv.Result | dv.Run | dv.Report) and value.status == "error":
            raise RuntimeError(f"An example in {page.name} could not run: {value}")
    return _as_shown(printed.getvalue())


def _run_commands(transcript: str) -> str:
    commands = [line for line in transcript.splitlines() if line.startswith("$ ")]
    return "".join(f"{command}\n{_run_command(command)}" for command in commands)


def _run_command(line: str) -> str:
    program, *arguments = shlex.split(line.removeprefix("$ "), comments=True)
    if program != "dvkit" or "://" in line:
        raise ValueError(f"Only dvkit commands on the demo can be run. Mark this one as not run: {line}")
    dates = {command: {"date": DAY.isoformat()} for command in ("check", "report", "lineage", "init")}
    with redirect_stdout(Terminal()) as printed, patch.dict(os.environ, COLUMNS=str(WIDTH)):
        status = cli.main(arguments, "dvkit", standalone_mode=False, default_map=dates)
    if status not in (None, 0, 1):
        raise RuntimeError(f"{line} exited with {status}:\n{printed.getvalue()}")
    return _as_shown(click.unstyle(printed.getvalue()))


def _as_shown(output: str) -> str:
    """Without the temporary folder's path, and wrapped to fit the page."""
    shown = []
    for line in output.replace(str(Path.cwd().parent), "...").splitlines():
        shown += textwrap.wrap(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False) or [""]
    return "".join(f"{line}\n" for line in shown)


def main(chosen: list[str]) -> None:
    with tempfile.TemporaryDirectory() as parent:
        demo = build_demo(Path(parent))
        for page in [Path(name).resolve() for name in chosen] or pages():
            page.write_text(with_real_output(page, demo), "utf-8", newline="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
