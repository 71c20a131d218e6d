"""Two widgets that ipywidgets lacks: HTML that can be clicked, and a plotly chart that redraws at once."""

import json
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets
from markupsafe import Markup

from dvkit.views.explorer.drawing import HTML

Action = Callable[[], object]


class Panel(anywidget.AnyWidget):
    """HTML whose elements call Python. Only a number travels back, never a value from the data."""

    _esm = (HTML / "panel.js").read_text("utf-8")
    html = traitlets.Unicode().tag(sync=True)

    def __init__(self, perform: Callable[[Action], object]) -> None:
        super().__init__()
        self._perform = perform
        self._actions: dict[int, Action] = {}
        self._issued = 0
        self.on_msg(self._clicked)

    def draw(self, render: Callable[..., str], *arguments: Any) -> None:
        """`render` first gets a function that turns an action into the attribute that triggers it."""
        self._actions = {}
        self.html = str(render(self._attribute, *arguments))

    def _attribute(self, action: Callable[..., object], *arguments: Any) -> Markup:
        # Numbers are never used twice, so the second half of a double click finds nothing to do.
        self._issued += 1
        self._actions[self._issued] = lambda: action(*arguments)
        return Markup('data-action="{}"').format(self._issued)

    def _clicked(self, _: object, message: dict[str, Any], buffers: object) -> None:
        self._perform(lambda: self._actions.get(message["action"], lambda: None)())


class Chart(anywidget.AnyWidget):
    """Draws a plotly figure given as plain data, and reports the x of a click.

    plotly's own FigureWidget sends its 5 MB script with every chart, and validates every update.
    """

    _esm = (HTML / "chart.js").read_text("utf-8")
    figure = traitlets.Unicode().tag(sync=True)

    def __init__(self, clicked: Callable[[str], object]) -> None:
        super().__init__()
        self._clicked = clicked
        self.on_msg(self._heard)

    def draw(self, figure: dict[str, Any] | None) -> None:
        self.figure = json.dumps(figure, default=str) if figure else ""

    def _heard(self, _: object, message: dict[str, Any], buffers: object) -> None:
        if "x" in message:
            self._clicked(message["x"])
        else:
            from plotly.offline import get_plotlyjs

            self.send({}, [get_plotlyjs().encode()])
