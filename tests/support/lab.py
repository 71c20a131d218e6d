"""A real JupyterLab, started as users start it, and notebooks run in it through a browser."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat

PATIENCE = 120


@contextmanager
def running_lab(folder):
    """Runs `dvkit lab` with settings of its own, and yields its address, token included."""
    private, log = folder / ".jupyter", folder / ".lab.log"
    settings = {f"JUPYTER_{kind}_DIR": str(private / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    command = [sys.executable, "-m", "dvkit", "lab", folder, "--no-browser", "--allow-root"]
    folder.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        server = subprocess.Popen(command, env=os.environ | settings, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"(http://127\.0\.0\.1:\d+)/\S*\?token=(\w+)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found.groups()
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait(PATIENCE)


def write_notebook(path, *cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(notebook, path)


def open_notebook(page, lab, name):
    address, token = lab
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(f"{address}/doc/tree/{name}?token={token}")
    page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for()
    # The toolbar says idle even before the kernel is there.
    page.get_by_text("(ipykernel) | Idle").wait_for()


def run_cell(page, number):
    """Counts from 0."""
    page.locator(".jp-CodeCell .cm-content").nth(number).click()
    page.keyboard.press("Control+Enter")


def save_restart_and_reload(page, lab, name):
    """Leaves the page with the saved notebook, and a kernel that knows nothing of it."""
    address, token = lab
    page.locator(".jp-CodeCell .cm-content").first.click()
    with page.expect_response(lambda answer: answer.request.method == "PUT" and name in answer.url):
        page.keyboard.press("Control+s")
    for session in page.request.get(f"{address}/api/sessions?token={token}").json():
        if session["path"] == name:
            assert page.request.post(
                f"{address}/api/kernels/{session['kernel']['id']}/restart?token={token}"
            ).ok
    open_notebook(page, lab, name)
