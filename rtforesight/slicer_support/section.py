"""One part of a panel: a tab or a group of its widgets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Section:
    def __init__(self, panel: Any) -> None:
        self.panel, self.ui = panel, panel.ui
        self.connect()

    def connect(self) -> None:
        """Connects its widgets."""

    def refresh(self) -> None:
        """Shows the parameters and the scene as they are now."""

    def forget(self) -> None:
        """Drops whatever it kept about a scene that is closing."""

    @property
    def parameters(self) -> Any:
        return self.panel.parameters

    def on(self, widget: Any, slot: Callable[..., object], signal: str = "clicked()") -> None:
        """Left to itself, Qt would only print the slot's errors, and would pass over a misspelt signal."""

        def reported(*arguments: Any) -> None:
            with self.panel.reporting():
                if self.parameters is not None:
                    slot(*arguments)

        if not widget.connect(signal, reported):
            raise AttributeError(f"{widget.name} has no signal {signal}")


@contextmanager
def quiet(*widgets: Any) -> Iterator[None]:
    """While the panel itself fills the widgets, they do not report it as the user's doing."""
    before = [widget.blockSignals(True) for widget in widgets]
    try:
        yield
    finally:
        for widget, blocked in zip(widgets, before, strict=True):
            widget.blockSignals(blocked)
