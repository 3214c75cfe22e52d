"""Which view suits a stream."""

from collections.abc import Sequence
from typing import TextIO

from pipectl.views.plain import PlainView


def view_for(stream: TextIO, quiet: bool = False, signals: Sequence[int] = ()) -> PlainView:
    """`signals` is the list that grows when the run is asked to stop. The caller must close the view."""
    return PlainView(stream, quiet)
