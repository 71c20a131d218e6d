"""Makes the README's screenshots from the demo, in Chromium. Run `python -m docs.screenshots`."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import dvkit as dv
from tests.conftest import QUIET_CHROMIUM
from tests.support.lab import open_notebook, run_cell, running_lab, write_notebook
from tests.support.servers import program

IMAGES = Path(__file__).with_name("images")
SHARPNESS = 1.5
CELL = """import dvkit as dv
run = dv.Suite.load("walkthroughs/demo").run()
explorer = run["Every order reaches the warehouse"].explore()
explorer"""


def save(name, screenshot):
    IMAGES.mkdir(exist_ok=True)
    # Flat colours lose nothing to a palette, and the file shrinks to a third.
    image = Image.open(io.BytesIO(screenshot)).convert("RGB")
    image.quantize(256, dither=Image.Dither.NONE).save(IMAGES / name, optimize=True)


def report(page, made):
    page.set_viewport_size({"width": 1160, "height": 1215})
    page.goto(made.page.as_uri())
    return page.screenshot()


def explorer(page, home, lab):
    write_notebook(home / "morning.ipynb", CELL)
    page.set_viewport_size({"width": 1640, "height": 1500})
    open_notebook(page, lab, "morning.ipynb")
    run_cell(page, 0)
    for part in (".dv-grid", ".js-plotly-plot .bars", ".dv-explorer:not(.dv-busy)"):
        page.locator(part).first.wait_for(state="attached")
    page.wait_for_timeout(1000)
    return page.locator(".dv-explorer").first.screenshot()


def main():
    with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:
        made = dv.report(Path(folder, "walkthroughs/demo/dvkit.yml"))
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET_CHROMIUM)
            page = browser.new_page(device_scale_factor=SHARPNESS)
            save("report.png", report(page, made))
            save("explorer.png", explorer(page, Path(folder), lab))


if __name__ == "__main__":
    main()
