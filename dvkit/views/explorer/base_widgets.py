"""The widgets that ipywidgets lacks: clickable HTML, a light plotly chart, and a box for slow queries."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import RLock, get_ident
from typing import Any

import anywidget
import ipywidgets as ipw
import traitlets
from markupsafe import Markup

from dvkit.engines.base import Engine
from dvkit.query.executor import POLL_SECONDS
from dvkit.views.explorer.drawing import CLASSES, HTML, Act, macros, styles
from dvkit.views.story import error_message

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


class ChartWidget(anywidget.AnyWidget):
    """Draws a plotly figure given as plain data, and reports the x of a click.

    plotly's own FigureWidget sends its 5 MB script with every chart, and validates every update.
    """

    _esm = (HTML / "chart.js").read_text("utf-8")
    figure = traitlets.Unicode().tag(sync=True)

    def __init__(self, clicked: Callable[[str], object]) -> None:
        super().__init__()
        self._clicked = clicked
        self.on_msg(self._on_message)

    def draw(self, figure: dict[str, Any] | None) -> None:
        self.figure = json.dumps(figure, default=str) if figure else ""

    def _on_message(self, _: object, message: dict[str, Any], buffers: object) -> None:
        if "x" in message:
            self._clicked(message["x"])
        else:
            from plotly.offline import get_plotlyjs

            self.send({}, [get_plotlyjs().encode()])


STOPPED = "This was stopped."


class ResponsiveBox(ipw.VBox):
    """A box that stays usable: a slow query shows and can be stopped, and a failed one says why."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        super().__init__(_dom_classes=CLASSES.split())
        self._engines = set(engines)
        # Clicks are worked off in another thread, so that the click on Stop is heard.
        self._worker = ThreadPoolExecutor(1)
        self._lock = RLock()
        self._working: int | None = None
        self._stopped = False
        self._drawn: dict[Panel, object] = {}
        self._failed: set[Panel] = set()
        self.message = Panel(self.submit)
        self.running = Panel(lambda stop: stop())
        self.running.draw(lambda act: styles() + macros().running(act(self._stop)))
        self.running.add_class("dv-running")

    def redraw(self) -> None:
        raise NotImplementedError

    def submit(self, action: Action) -> None:
        """Do what a click asks, after the clicks before it."""
        if any(engine.thread_bound for engine in self._engines):
            self._perform(action)
        else:
            self._worker.submit(self._perform, action)

    def wait(self) -> None:
        """Until every click so far has been worked off."""
        self._worker.submit(lambda: None).result()

    def _perform(self, action: Action) -> None:
        self.message.html = ""
        try:
            with self.busy():
                action()
        except Exception as error:
            self.message.html = macros().note(STOPPED if self._stopped else error_message(error))

    @contextmanager
    def busy(self) -> Iterator[None]:
        with self._lock, ExitStack() as stack:
            if self._working is None:
                self._working = get_ident()
                self._stopped = False
                self.add_class("dv-busy")
                stack.callback(self._finish)
                for engine in self._engines:
                    stack.enter_context(engine.held())
            yield

    def _finish(self) -> None:
        self._working = None
        self.remove_class("dv-busy")

    def _stop(self) -> None:
        self._stopped = True
        # Again and again, since the click may come between two statements.
        while self._stopped and self._working is not None:
            Engine.cancel_all()
            time.sleep(POLL_SECONDS)

    def part(self, panel: Panel, render: Callable[[Act], str], depends_on: object) -> None:
        """Draw a panel if what it depends on has changed. It fails alone, until it is tried again."""
        if self._drawn.get(panel) == depends_on:
            return
        trouble = STOPPED
        try:
            if not self._stopped:
                panel.draw(render)
                trouble = ""
        except KeyboardInterrupt:
            self._stopped = True
        except Exception as error:
            trouble = STOPPED if self._stopped else error_message(error)
        if trouble:
            panel.draw(lambda act: macros().note(trouble, act(self._retry)))
        self._drawn[panel] = depends_on
        if trouble:
            self._failed.add(panel)
        else:
            self._failed.discard(panel)

    def _retry(self) -> None:
        self._drawn = {panel: key for panel, key in self._drawn.items() if panel not in self._failed}
        self.redraw()

    def control(self, control: Any, move: Callable[[Any], object]) -> Any:
        """Hidden until it is offered. The changes that drawing makes to it are no moves."""

        def changed(change: Any) -> None:
            if self._working != get_ident():
                self.submit(lambda: move(change.new))

        control.observe(changed, "value")
        control.layout.display = "none"
        return control


def offer(control: Any, options: Sequence[Any], value: Any) -> None:
    if tuple(options) != control.options:
        control.options = options
    control.value = value
    control.layout.display = None if options else "none"
