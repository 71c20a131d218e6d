"""The manual is true: its examples print what it shows, and its commands, options and links exist."""

import itertools
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

import dvkit as dv
from dvkit.cli.main import COMMANDS, cli
from scripts import examples

ROOT = Path(__file__).parents[1]
MANUAL = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
REFERENCE = sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/*/*.md"))
PAGES = [*MANUAL, "CHANGELOG.md", *REFERENCE]
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
# An option on its own, as in a table's first column, is dvkit's unless it is one of these.
OTHER_PROGRAMS_OPTIONS = {"--dvkit", "--dvkit-strict", "-k"}


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return examples.build_demo(tmp_path_factory.mktemp("docs"))


@pytest.mark.parametrize("page", examples.pages(), ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(shop, page):
    assert page.read_text("utf-8") == examples.with_real_output(page, shop), "Run: make reference"


def test_an_outdated_output_is_noticed(shop, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Sums\n\n```python\nprint(1 + 1)\n```\n```text\n3\n```\n")
    assert examples.with_real_output(page, shop).endswith("```text\n2\n```\n")


def test_the_readme_example_finds_the_lost_orders():
    (output,) = [token.content for token in tokens("README.md") if token.info == "text"]
    assert output.startswith("FAIL") and "channel = online" in output


def suites(page):
    is_whole = re.compile(r"^(connections:|include: dvkit.yml).*^(checks|steps):", re.M | re.S).search
    return [block for block in tokens(page) if block.info == "yaml" and is_whole(block.content)]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(block.content, id=f"{page}:{block.map[0] + 1}")
        for page in MANUAL
        for block in suites(page)
        if page != "docs/patterns.md"  # whose examples test_recipes.py loads
    ],
)
def test_a_whole_suite_loads(shop, text):
    (shop / "example.yml").write_text(text, "utf-8")
    assert dv.Suite.load(shop / "example.yml").checks


@cache
def options_of(name):
    context = click.Context(cli, **cli.context_settings)
    command = cli.get_command(context, name) if name else cli
    return {flag for each in command.get_params(context) for flag in (*each.opts, *each.secondary_opts)}


def unknown_words(code):
    """The commands and options in a piece of code that dvkit lacks."""
    for name, rest in re.findall(r"(?:^|\$ |&& |bin/|run: |-m )dvkit(?: ([a-z]+))?(?= |$)(.*)", code, re.M):
        if name and name not in COMMANDS:
            yield name
        else:
            bare = re.sub(r"""(["']).*?\1| (#|&&|\|) .*""", "", rest)
            yield from (f"{name} {flag}" for flag in OPTION.findall(bare) if flag not in options_of(name))
    if code.startswith(("--", "… --")):
        known = OTHER_PROGRAMS_OPTIONS.union(*map(options_of, COMMANDS))
        yield from (flag for flag in OPTION.findall(code) if flag not in known)


def test_a_slip_in_a_command_is_noticed():
    slips = ["$ dvkit chek", "x && .venv/bin/dvkit check --date D --send", "--no-such FILE"]
    assert [list(unknown_words(slip)) for slip in slips] == [["chek"], ["check --send"], ["--no-such"]]


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_options_exist(page):
    code = [*inline(page, "code_inline"), *(token for token in tokens(page) if token.type == "fence")]
    assert not [word for each in code for word in unknown_words(each.content)]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_in_the_manual(name):
    assert any(f"dvkit {name}" in (ROOT / page).read_text("utf-8") for page in MANUAL)


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    headings = [text for mark, text in itertools.pairwise(found) if mark.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.content.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as a path and an anchor."""
    addresses = [
        urlsplit(each.attrs.get("href") or each.attrs["src"]) for each in inline(page, "link_open", "image")
    ]
    here = ROOT / page
    return [
        ((here.parent / unquote(link.path)).resolve() if link.path else here, link.fragment)
        for link in addresses
        if not link.scheme
    ]


@pytest.mark.parametrize("page", PAGES)
def test_the_links_resolve(page):
    assert not [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


def test_the_readme_leads_to_every_page():
    assert {(ROOT / page).resolve() for page in MANUAL[1:]} <= {path for path, _ in links("README.md")}
