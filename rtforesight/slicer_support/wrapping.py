"""Room for wrapped text in a module's panel."""

from typing import Any

import qt


class HeightKeeper(qt.QObject):
    """An event filter that keeps a widget as tall as its wrapped labels need.

    Once a user has left a module and come back, Slicer's panel holds on to the first height that it was told for each
    width, and so would draw later labels over their neighbours.
    """

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            widget.setMinimumHeight(max(widget.heightForWidth(widget.width), 0))
        return False
