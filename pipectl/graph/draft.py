"""A stage on its way to becoming a Step."""

from typing import Literal

from pipectl.code.functions import Function
from pipectl.core.patterns import show
from pipectl.core.problem import Problem, TaskError
from pipectl.graph.known import Names, is_known
from pipectl.graph.model import Fill, Graph
from pipectl.graph.outline import NO_NAMES, WIRED_SETTINGS, Outline
from pipectl.spec.settings import resolve_settings
from pipectl.spec.source import Keys

# How a stage comes to use a path.
Role = Literal[
    "declared",  # in `inputs`, `outputs`, glob() or read()
    "param",  # a `path` parameter hands it over
    "listed",  # a table names it, as that is before the run
    "guess",  # it could be any path at all
    "unset",  # it is a parameter that has no value
    "code",  # it is the module or spec that the stage calls
    "inner",  # a stage inside the called pipeline declares it
    "former",  # a loop's items that are gone may have written it
]


class Use:
    """A path that a stage reads or writes, as an absolute pattern."""

    __slots__ = ("certain", "excluded", "item", "keys", "pattern", "role")

    def __init__(
        self, pattern: str, keys: Keys, role: Role = "declared", item: int | None = None, certain: bool = True
    ) -> None:
        self.pattern = pattern
        self.keys = keys  # where in the stage it was written
        self.role = role
        self.item = item  # the position of the one item that uses it, if not all do
        self.certain = certain  # false where a condition inside the stage may keep it from being written
        self.excluded: tuple[str, ...] = ()

    def shown(self, root: str) -> str:
        """For a message about a spec in the folder `root`."""
        text = show(self.pattern)
        return "." if text.rstrip("/") == root else text.removeprefix(f"{root}/")


class Draft:
    __slots__ = (
        "called",
        "conditional",
        "count",
        "edges",
        "fills",
        "function",
        "guesses",
        "later",
        "outline",
        "params",
        "reads",
        "settings",
        "shapes",
        "stage",
        "writes",
    )

    def __init__(self, outline: Outline, names: Names) -> None:
        self.outline = outline
        self.stage = stage = outline.stage
        self.settings = stage.settings
        self.later = NO_NAMES  # the settings that only the run can tell
        self.edges = outline.edges.copy()
        self.params = outline.params
        self.count: int | None = None  # of its items
        self.reads: list[Use] = []
        self.guesses = False  # some entry of `inputs` could be any path
        self.writes: list[Use] = []  # item by item, where the items are known
        self.shapes: tuple[str, ...] = ()  # the outputs, whatever the item
        self.function: Function | None = None
        self.fills: tuple[Fill, ...] = ()
        self.called: Graph | None = None
        if stage.computed:
            self._resolve_settings(names)
        self.conditional = "when" in self.later or not self.settings.when  # it may be skipped in a sound run

    def problem(self, keys: Keys, message: str, hint: str | None = None) -> Problem:
        return self.stage.place.at(*keys).problem(message, hint)

    def _resolve_settings(self, names: Names) -> None:
        computed = self.stage.computed
        self.later = WIRED_SETTINGS.intersection(computed)
        known = [key for key in self.later if all(is_known(part, names) for part in computed[key].expressions)]
        try:
            self.settings = resolve_settings(self.stage, names, known)
        except TaskError:
            return  # the task reports it, if it is ever asked for
        self.later = self.later.difference(known)
