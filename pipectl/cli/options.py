"""Options as plain data, which `parsing` hands to typer. A command that has only these can start without typer."""

from typing import Any


class Option:
    """Takes what `typer.Option` takes inside `Annotated`."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags = flags
        self.settings = settings


class Argument:
    def __init__(self, **settings: Any) -> None:
        self.settings = settings
