"""A stage's `run`: a script whose values stay data, or a program with its arguments."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from pipectl.core.data import PathList
from pipectl.lang.expression import Expression, ExpressionError
from pipectl.lang.shell_programs import SHELL_WORDS, interpreted, with_wrapped
from pipectl.lang.shell_script import MAX_NESTING, Script, scan
from pipectl.lang.shell_values import STRICT, bind, check_passable, show, words_for
from pipectl.lang.shell_words import BARE, COMMENT, HOLE, SINGLE, Filled, Slot, Word
from pipectl.lang.template import split
from pipectl.lang.text import Raw, to_text
from pipectl.lang.usage import Usage, usage_of, variables_of

_USE_ENV = 'set a variable with `env = { NAME = "${{ ... }}" }` and let the command read that'


class Command:
    """`warnings` are (message, expression) pairs. `programs` is None if some command's name is computed."""

    __slots__ = ("_direct", "_holes", "_script", "_uses_raw", "expressions", "programs", "raw", "warnings")

    def __init__(self, run: str | list[Any]) -> None:
        self.raw = run
        text, found = _mark_holes(run)
        self._script = script = scan(text)
        self._uses_raw = isinstance(run, str) and any(expression.uses_raw for expression in found)
        self._holes = _holes(script, found, allow_raw=True)
        self.expressions = tuple(expression for slot, expression in self._holes.items() if slot.quoting != COMMENT)
        self.warnings = tuple(self._find_warnings()) if self.expressions else ()
        names = [words[0].literal for words in with_wrapped(script.commands)]
        self.programs = None if None in names or self._uses_raw else frozenset(filter(None, names))
        direct = not isinstance(run, str) or (script.plain and not self._uses_raw and not _needs_shell(names[0] or "?"))
        self._direct = [self._plan(word) for word in script.commands[0]] if direct and script.commands else None

    def __repr__(self) -> str:
        return f"Command({self.raw!r})"

    @property
    def code(self) -> str:
        """As shell text without comments, and with a HOLE for each expression."""
        return self._script.code

    @property
    def without_values(self) -> str:
        """`code` with a variable for each expression, so that it can be read as a script."""
        return self.code.replace(HOLE, "${_}")

    @property
    def meaning(self) -> str:
        """What is written, less comments. Spliced code could turn one of those into something else."""
        if self._uses_raw or not isinstance(self.raw, str):
            return repr(self.raw)
        return HOLE.join([self._script.meaning, *[expression.source for expression in self.expressions]])

    @property
    def variables(self) -> frozenset[str]:
        """The environment variables that the command may name."""
        return variables_of(self._script)

    def render(self, names: dict[str, Any]) -> tuple[list[str] | None, str | None]:
        """Either the arguments of a program to start, or a complete script for bash."""
        if self._direct is not None:
            arguments = self._arguments(self._direct, names)
            if not isinstance(self.raw, str):
                if not arguments or not arguments[0]:
                    raise ExpressionError("the program's name is empty", source=str(self.raw[0]))
                return arguments, None
            if self.programs or (arguments and not _needs_shell(arguments[0])):
                return arguments, None
        script, filled = self._fill(names)
        bound = {slot: bind(f"__pipectl_{number}", slot, words) for number, (slot, words) in enumerate(filled.items())}
        assignments = "".join([assignment for assignment, _ in bound.values()])
        return None, STRICT + assignments + _splice(script, {slot: text for slot, (_, text) in bound.items()})

    def display(self, names: dict[str, Any], mask: Callable[[str], str] = str) -> str:
        """The command as a person would type it. `mask` hides secrets in values, before quoting can disguise them."""
        script, filled = self._fill(names)
        if not isinstance(self.raw, str):
            return " ".join(show(BARE, word.expand(filled), mask) for word in script.commands[0])
        return _splice(script, {slot: show(slot.quoting, words, mask) for slot, words in filled.items()})

    def words(self, names: dict[str, Any]) -> Usage:
        return usage_of(*self._fill(names))

    def _plan(self, word: Word) -> str | Slot | Word:
        """The cheapest form of a word that `_arguments` can finish."""
        if not word.slots:
            return word.literal or ""
        return word.slots[0] if len(word.parts) == 1 else word

    def _arguments(self, plan: list[str | Slot | Word], names: dict[str, Any]) -> list[str]:
        arguments = []
        for step in plan:
            if isinstance(step, str):
                arguments.append(step)
            elif isinstance(step, Slot):
                expression = self._holes[step]
                value = expression.evaluate(names)
                only = value[0] if type(value) is PathList and len(value) == 1 else value
                if isinstance(only, str) and only.isprintable():  # by far the commonest case
                    arguments.append(str(only))
                else:
                    arguments += _words(step, expression, value)
            else:
                holes = [(slot, self._holes[slot]) for slot in step.slots]
                arguments += step.expand({slot: _words(slot, hole, hole.evaluate(names)) for slot, hole in holes})
        return arguments

    def _fill(self, names: dict[str, Any]) -> tuple[Script, Filled]:
        script, holes = self._script, self._holes
        values = {expression: expression.evaluate(names) for expression in self.expressions}
        if self._uses_raw:
            script, holes = self._with_code(values)
        return script, {s: _words(s, hole, values[hole]) for s, hole in holes.items() if s.quoting != COMMENT}

    def _with_code(self, values: dict[Expression, Any]) -> tuple[Script, dict[Slot, Expression]]:
        """The script with its `raw()` values in it, read again: they can change how the others are quoted."""
        texts, remaining = {}, []
        for slot, expression in self._holes.items():
            if slot.quoting == COMMENT:
                continue
            if expression.uses_raw and type(values[expression]) is Raw:
                texts[slot] = _words(Slot(SINGLE), expression, slot.lead + values[expression])[0]
            else:
                texts[slot] = slot.lead + HOLE
                remaining.append(expression)
        script = scan(_splice(self._script, texts))
        return script, _holes(script, remaining, allow_raw=False)

    def _find_warnings(self) -> Iterator[tuple[str, str]]:
        handed = [interpreted(words) for words in self._script.commands] + self._script.piped_code
        for interpreter, code in handed:
            for expression in [self._holes[slot] for word in code for slot in word.slots]:
                if not expression.uses_raw:
                    message = f"`{interpreter}` reads this value as code; pass it as an argument or through `env`"
                    yield message, expression.source


def _mark_holes(run: str | list[Any]) -> tuple[str, list[Expression]]:
    """The command as shell text with a HOLE for each expression. A list becomes a command that is wholly quoted."""
    found: list[Expression] = []
    texts = []
    for element in [run] if isinstance(run, str) else map(to_text, _flattened(run)):
        if HOLE in element:
            raise ExpressionError("a command cannot hold a NUL character", source=element.partition(HOLE)[0])
        pieces = split(element)
        found += [piece for piece in pieces if isinstance(piece, Expression)]
        text = "".join([piece if isinstance(piece, str) else HOLE for piece in pieces])
        texts.append(text if isinstance(run, str) or text == HOLE else "'" + text.replace("'", "'\\''") + "'")
    return " ".join(texts), found


def _flattened(elements: list[Any]) -> list[Any]:
    return [
        inner for element in elements for inner in (_flattened(element) if isinstance(element, list) else [element])
    ]


def _holes(script: Script, expressions: list[Expression], allow_raw: bool) -> dict[Slot, Expression]:
    if len(script.slots) != len(expressions):
        message = f"a value cannot be kept as data in a script that nests more than {MAX_NESTING} levels deep"
        raise ExpressionError(message, _USE_ENV, expressions[-1].source)
    holes = {script.slots[at]: hole for at, hole in zip(sorted(script.slots), expressions, strict=True)}
    for slot, expression in holes.items():
        if slot.refusal and not (allow_raw and expression.uses_raw):
            raise ExpressionError(f"a value cannot be kept as data {slot.refusal}", _USE_ENV, expression.source)
    return holes


def _words(slot: Slot, expression: Expression, value: Any) -> list[str]:
    try:
        words = words_for(slot, value)
        check_passable("".join(words))
    except Exception as error:
        raise expression.failure(error) from error
    return words


def _splice(script: Script, texts: dict[Slot, str]) -> str:
    pieces: list[str] = []
    position = 0
    for at in sorted(script.slots):
        slot = script.slots[at]
        pieces += script.text[position : at - len(slot.lead)], texts.get(slot, "...")
        position = at + 1
    return "".join(pieces) + script.text[position:]


def _needs_shell(program: str) -> bool:
    """Whether bash would do anything with this name but start the program."""
    inherited = _inherited_by_bash()
    return not program or program[0] == "%" or program in SHELL_WORDS or inherited is None or program in inherited


@cache
def _inherited_by_bash() -> frozenset[str] | None:
    """The functions that bash would find in the environment; None if a start-up file could define any."""
    if os.environ.get("BASH_ENV"):
        return None
    return frozenset(name[len("BASH_FUNC_") :].rstrip("%()") for name in os.environ if name.startswith("BASH_FUNC_"))
