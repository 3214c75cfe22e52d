"""Where something was written. A place is only a path of keys until there is a problem to report."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pipectl.core.problem import Problem
from pipectl.core.secrets import Secrets

if TYPE_CHECKING:
    from pipectl.spec.positions import Positions

Keys = tuple[str | int, ...]


def shown_path(file: str) -> str:
    """An absolute path as messages spell it: relative to the working folder when it lies below it."""
    try:
        return file.removeprefix(os.path.join(os.getcwd(), ""))
    except OSError:  # the working folder was deleted
        return file


def with_shown_path(problem: Problem) -> Problem:
    return problem._replace(file=problem.file and shown_path(problem.file))


def masked(problem: Problem, secrets: Iterable[str]) -> Problem:
    """`problem` with none of `secrets` in it."""
    hidden = Secrets()
    hidden.add(secrets)
    return problem._replace(
        message=hidden.mask(problem.message),
        hint=problem.hint and hidden.mask(problem.hint),
        source=None if hidden.found_in(problem.source or "") else problem.source,
    )


class Source:
    """A TOML file's absolute path and text."""

    __slots__ = ("_positions", "file", "text")

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text
        self._positions: Positions | None = None

    @property
    def positions(self) -> "Positions":
        if self._positions is None:
            from pipectl.spec.positions import Positions

            self._positions = Positions(self.text)
        return self._positions


class Place:
    """A key of a TOML file. A key that its table does not have is looked for in the tables that it `inherits`."""

    __slots__ = ("inherits", "keys", "source")

    def __init__(self, source: Source, keys: Keys = (), inherits: tuple["Place", ...] = ()) -> None:
        self.source = source
        self.keys = keys
        self.inherits = inherits

    @property
    def file(self) -> str:
        return self.source.file

    def at(self, *keys: str | int) -> "Place":
        inherits = self.inherits and tuple([table.at(*keys) for table in self.inherits])
        return Place(self.source, self.keys + keys, inherits)

    def problem(
        self,
        message: str,
        hint: str | None = None,
        *,
        text: str | None = None,
        on_key: bool = False,
        warning: bool = False,
    ) -> Problem:
        """A problem with the value here, with the part of it that reads `text`, or with its key."""
        place = min((self, *self.inherits), key=lambda place: place.source.positions.missing(place.keys))
        line, column, width, source = place.source.positions.find(place.keys, text, on_key)
        return Problem(message, hint, shown_path(place.file), line, column, width, source, warning)
