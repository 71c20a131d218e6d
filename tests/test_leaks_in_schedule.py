"""The planted password and sensitive values go through the scheduler, and show in none of its traces."""

import logging
from datetime import UTC, datetime, timedelta
from threading import Event

import nbformat
import pytest

from dvkit.reports.schedule.scheduler import SuiteScheduler
from dvkit.reports.schedule.state import ScheduleState, StateFile
from tests.test_leaks import DAY, planted  # noqa: F401

MORNING = datetime.fromisoformat(DAY).replace(hour=7, tzinfo=UTC) + timedelta(days=1)
RAISES_THE_PASSWORD = "import os; raise OSError('Refused: ' + os.environ['PW'])"


@pytest.mark.parametrize("engine", ["postgresql"])
def test_the_log_the_agenda_and_what_is_sent(planted, caplog):  # noqa: F811
    path = planted.folder / "dvkit.yml"
    sound = path.read_text() + "schedule: {cron: '0 7 * * *', template: suite}\n"
    cells = [nbformat.v4.new_code_cell("suite = None\ndate = None", metadata={"tags": ["parameters"]})]
    cells.append(nbformat.v4.new_code_cell(RAISES_THE_PASSWORD))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), planted.folder / "own.ipynb")
    # Each version of the suite, and what the log must come to say of it.
    versions = {
        sound: "cannot be trusted yet",
        sound.replace("template: suite", "template: own.ipynb"): "Refused: ***",
        sound.replace("${PW}@", "wrong${PW}@"): "the server refused the login",
        sound + "timezone: postgresql://me:${PW}@db\n": "no longer loads",
    }
    path.write_text(sound)
    scheduler = SuiteScheduler(path, Event())
    for text, said in versions.items():
        path.write_text(text)
        StateFile(path).write(ScheduleState(MORNING - timedelta(hours=1)))
        caplog.clear()
        scheduler.tick(MORNING)
        planted.shown.append(("log", caplog.text))
        planted.search()
        assert said in caplog.text
    assert planted.mail.envelopes and planted.hook.posts
    assert max(record.levelno for record in caplog.records) == logging.ERROR
