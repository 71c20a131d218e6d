"""The widget of a run: its results as a list, or the one that is open."""

import ipywidgets as ipw
from markupsafe import Markup

from dvkit.views.explorer import drawing
from dvkit.views.explorer.base_widgets import Panel
from dvkit.views.explorer.drawing import Act, macros
from dvkit.views.explorer.run_explorer import FILTERS, RunExplorer
from dvkit.views.style import STATUS_WORDS

LISTED_AT_A_TIME = 50


class RunWidget(ipw.VBox):
    def __init__(self, explorer: RunExplorer) -> None:
        self.explorer = explorer
        self.listed = LISTED_AT_A_TIME
        self._drawing = False
        self.heading, self.listing = (Panel(lambda action: action()) for _ in range(2))
        self.filters = {by: self._filter(by) for by in FILTERS}
        self.controls = ipw.HBox([box for box in self.filters.values() if len(box.options) > 1])
        super().__init__(_dom_classes=drawing.CLASSES.split())

    def _filter(self, by: str) -> ipw.Dropdown:
        words = STATUS_WORDS if by == "status" else {value: value for value in self.explorer.choices(by)}
        box = ipw.Dropdown(
            description=by.capitalize(), options=[("All", ""), *((w, v) for v, w in words.items())]
        )
        box.observe(self._apply_filters, "value")
        return box

    def _apply_filters(self, change: object) -> None:
        if not self._drawing:
            self.explorer.filter(**{by: box.value or None for by, box in self.filters.items()})

    def redraw(self) -> None:
        current = self.explorer.current
        self.heading.draw(self._heading)
        if current:
            # Put on screen before it is filled, so that a slow query shows that it is running.
            opened = current._get_widget()
            self.children = [self.heading, opened]
            opened.submit(opened.redraw)
            return
        self._drawing = True
        for by, box in self.filters.items():
            box.value = self.explorer.filters[by] or ""
        self._drawing = False
        self.listing.draw(self._listing)
        self.children = [self.heading, self.controls, self.listing]

    def _heading(self, act: Act) -> str:
        if self.explorer.current:
            return drawing.styles() + Markup("<p><button {}>← All results</button></p>").format(
                act(self.explorer.close)
            )
        return drawing.styles() + Markup("<h3>{}</h3>").format(self.explorer.run.verdict)

    def _listing(self, act: Act) -> str:
        results = self.explorer.results
        shown = results[: self.listed]
        return str(macros().listing(act, shown, self.explorer.open, len(results) - len(shown), self._more))

    def _more(self) -> None:
        self.listed += LISTED_AT_A_TIME
        self.redraw()
