"""Shows a widget to a person, and a static view where nobody is there to click."""

from abc import ABC, abstractmethod
from string import Template
from typing import Any

STAND_IN = Template("""<style>
body:has(.$live) .$live-saved, body:has(.$live) .jp-OutputArea-child:has(.$live-saved) {display: none}
.jp-OutputArea-child:has(.$live-saved) + .jp-OutputArea-child:not(:has(.$live)) {display: none}
</style><div class="$live-saved">$content</div>""")


def is_interactive() -> bool:
    """Whether someone ran the cell. papermill and nbconvert tell the kernel that nobody can answer it."""
    from IPython.core.getipython import get_ipython

    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin", True))


class LiveView(ABC):
    """State that a widget follows. The widget is made only when it is first shown."""

    _shown: Any = None

    @abstractmethod
    def _static(self) -> dict[str, Any]: ...

    @abstractmethod
    def _widget(self) -> Any: ...

    @property
    def widget(self) -> Any:
        """The ipywidgets box, to place in a layout of one's own."""
        self._get_widget().redraw()
        return self._shown

    def _get_widget(self) -> Any:
        if self._shown is None:
            self._shown = self._widget()
        return self._shown

    def _redraw(self) -> None:
        if self._shown is not None:
            self._shown.redraw()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        static = self._static()
        if not is_interactive():
            display(static, raw=True)
            return
        # JupyterLab shows an error for a widget whose kernel is gone, whatever else its output holds.
        # So the static view is an output of its own, which is hidden for as long as the widget shows.
        widget = self._get_widget()
        live_class = f"dv-live-{widget.model_id}"
        widget.add_class(live_class)
        html = STAND_IN.substitute(live=live_class, content=static["text/html"])
        display(static | {"text/html": html}, raw=True)
        display(widget._repr_mimebundle_() | {"text/plain": ""}, raw=True)
        self._redraw()
