"""Shows a widget to a person, and a static view where nobody is there to click."""

from abc import ABC, abstractmethod
from typing import Any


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

        # The static view stays in the saved notebook, for HTML exports and for readers without a kernel.
        data = self._static()
        display(self._get_widget()._repr_mimebundle_() | data if is_interactive() else data, raw=True)
        self._redraw()
