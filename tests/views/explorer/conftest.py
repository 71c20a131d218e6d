import re
from html import unescape

import pytest


@pytest.fixture
def shop(database):
    """Ten days of twelve orders. On the 8th one is lost, and on the 10th the four that came online."""
    columns = {"id": "integer", "day": "date", "channel": "text", "email": "text", "amount": "decimal(10,2)"}
    channels = ["online", "store", None]
    orders = [
        [100 * day + n, f"2026-03-{day:02}", channels[n % 3], f"{n}@example.com", f"{10 + n}.50"]
        for day in range(1, 11)
        for n in range(12)
    ]
    sales = [row for row in orders if row[0] != 801 and not (row[0] >= 1000 and row[2] == "online")]
    return database(orders={"columns": columns, "rows": orders}, sales={"columns": columns, "rows": sales})


@pytest.fixture
def read():
    """The text of a panel, as a reader sees it."""
    return lambda panel: " ".join(unescape(re.sub(r"(?s)<style.*</style>|<.*?>", " ", panel.html)).split())


@pytest.fixture
def click():
    """Sends what the browser sends for a click on the first element with that text."""

    def send(widget, panel, text):
        parts = re.split(r'data-action="(\d+)"', panel.html)
        number = next(n for n, after in zip(parts[1::2], parts[2::2], strict=True) if f">{text}<" in after)
        panel._handle_custom_msg({"action": int(number)}, [])
        widget.wait()

    return send
