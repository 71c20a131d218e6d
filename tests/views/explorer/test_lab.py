import io
import json
import urllib.error
import urllib.request

import pytest
from click.testing import CliRunner
from PIL import Image, ImageStat
from playwright.sync_api import expect

import dvkit as dv
from dvkit.cli.main import cli
from dvkit.views.explorer.starters import furnish
from tests.support.lab import (
    PATIENCE,
    open_notebook,
    run_cell,
    running_lab,
    save_restart_and_reload,
    write_notebook,
)

expect.set_options(timeout=PATIENCE * 500)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def lab(home):
    with running_lab(home) as started:
        yield started


def test_from_the_failed_reconciliation_to_the_lost_online_orders(lab, home, page):
    write_notebook(
        home / "morning.ipynb",
        'import dvkit as dv\nexplorer = dv.Suite.load("walkthroughs/demo").run().explore()\nexplorer',
        "df = explorer.selection\nprint(len(df), 'lost:', set(df.channel), df.salesperson_id.count())",
    )
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.set_viewport_size({"width": 1400, "height": 1500})
    open_notebook(page, lab, "morning.ipynb")
    run_cell(page, 0)

    page.locator(".dv-results tr", has_text="Every order reaches the warehouse").click()
    guilty = page.locator(".dv-bars .dv-guilty")
    expect(guilty).to_contain_text("online")
    gap = guilty.locator("td").last.inner_text().removesuffix(" missing")
    guilty.click()
    expect(page.locator(".dv-crumbs b")).to_have_text("channel = online")
    expect(page.locator(".dv-pager")).to_contain_text(f"1 to 10 of {gap} rows")
    expect(page.locator(".dv-grid td", has_text="online")).to_have_count(10)
    expect(page.locator(".dv-busy")).to_have_count(0)
    run_cell(page, 1)
    expect(page.locator(".jp-OutputArea").last).to_have_text(f"{gap} lost: {{'online'}} 0")

    # On an earlier day, picked in the chart, nothing is lost.
    page.locator(".js-plotly-plot .nsewdrag").hover()
    page.locator(".js-plotly-plot .nsewdrag").click()
    expect(page.locator(".dv-pager")).to_contain_text("There are no such rows here")
    expect(page.locator(".dv-explorer .dv-name")).to_contain_text("Passed")
    page.get_by_role("button", name="All rows").click()
    page.get_by_role("tab", name="Keep this").click()
    expect(page.locator(".dv-code pre").first).to_contain_text("dv.Reconcile(")
    page.locator(".dv-bars tr", has_text="phone").click()
    expect(page.locator(".dv-code pre").last).to_contain_text("channel = 'phone'")
    page.get_by_role("button", name="Add to dvkit.yml").click()
    expect(page.locator(".dv-explorer .dv-note")).to_contain_text("Added")
    assert dv.Suite.load(home / "walkthroughs/demo").checks[-1].where == "channel = 'phone'"

    assert not errors
    assert [url for url in asked if not url.startswith((lab[0], "blob:", "data:"))] == []
    expect(page.get_by_text("Jupyter news")).to_have_count(0)


def test_a_narrow_dark_explorer_is_legible_and_is_saved_as_its_static_view(lab, home, page):
    write_notebook(
        home / "saved.ipynb",
        'import dvkit as dv\nsuite = dv.Suite.load("walkthroughs/demo")\n'
        'suite.select("Store visits*").run()[0].explore()',
    )
    open_notebook(page, lab, "saved.ipynb")
    page.set_viewport_size({"width": 520, "height": 1500})
    run_cell(page, 0)
    legend = page.locator(".js-plotly-plot .legend")
    expect(legend).to_be_visible()
    title = page.locator("b:has(+ .js-plotly-plot)").bounding_box()
    assert title["y"] + title["height"] <= legend.bounding_box()["y"]
    expect(page.locator(".dv-card").first).to_be_hidden()

    page.evaluate("document.body.dataset.jpThemeLight = 'false'")
    picture = Image.open(io.BytesIO(page.locator(".dv-bars").screenshot())).convert("L")
    assert ImageStat.Stat(picture).median[0] < 64

    page.set_viewport_size({"width": 1280, "height": 1500})
    save_restart_and_reload(page, lab, "saved.ipynb")
    error = page.get_by_text("model not found")
    error.wait_for(state="attached")
    expect(error).to_be_hidden()
    expect(page.locator(".dv-card").first).to_be_visible()


def test_the_lab_wants_its_token_and_fetches_no_news(lab):
    address, token = lab
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(f"{address}/api/contents")
    with direct.open(f"{address}/lab?token={token}") as answer:
        assert '"news": {"disabled": true}' in answer.read().decode()
    with direct.open(f"{address}/lab/api/update?token={token}") as answer:
        assert json.load(answer) == {"notification": None}


def test_furnishing_overwrites_nothing_and_points_templates_at_the_users_suite(tmp_path):
    (tmp_path / "dvkit.yml").write_text("name: mine")
    first, *others = furnish(tmp_path, {})
    assert '\\"../dvkit.yml\\"' in (tmp_path / "templates/suite.ipynb").read_text("utf-8")
    first.write_text("my work")
    others[0].unlink()
    assert furnish(tmp_path, {}) == others[:1]
    assert first.read_text() == "my work"


def test_new_starts_a_template_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def new(*arguments):
        done = CliRunner().invoke(cli, ["new", *arguments])
        return done.exit_code, done.output

    assert new("weekly", "--from", "trend")[0] == 0
    written = (tmp_path / "weekly.ipynb").read_bytes()
    assert b"parameters" in written
    (tmp_path / "notes.txt").write_text("no notebook")
    for arguments, told in [
        (["weekly.ipynb"], "exists already"),
        (["other", "--from", "trends"], "Did you mean trend?"),
        (["other", "--from", "notes.txt"], "is not a notebook"),
    ]:
        status, output = new(*arguments)
        assert status == 2 and told in output
    assert [path.read_bytes() for path in tmp_path.glob("*.ipynb")] == [written]
