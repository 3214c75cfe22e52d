"""Which view suits a stream."""

from collections.abc import Sequence
from typing import TextIO

from pipectl.views.plain import PlainView
from pipectl.views.terminal import is_terminal


def view_for(stream: TextIO, quiet: bool = False, signals: Sequence[int] = ()) -> PlainView:
    """`signals` is the list that grows when the run is asked to stop. The caller must close the view."""
    if quiet or not is_terminal(stream):
        return PlainView(stream, quiet)
    from pipectl.views.live import LiveView

    return LiveView(stream, signals)
