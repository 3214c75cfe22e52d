"""Reads an ordinary command line without typer, whose start-up would be a third of a run that has nothing to do.

It only ever accepts. Help, faults and rarer spellings are left to typer, and a test holds the two to the same answers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from pipectl.cli.options import Option


class _Slot(NamedTuple):
    name: str
    type: Any
    option: Option


class Shortcut:
    """For a command with one argument, `spec`, and options that are switches, texts, lists of text or numbers."""

    def __init__(self, command: Callable[..., None]) -> None:
        self._slots = {
            flag: _Slot(name, hint.__origin__, option)
            for name, hint in command.__annotations__.items()
            if name not in ("spec", "return")
            for option in hint.__metadata__
            for flag in option.flags
        }
        self.takes_value = {"--help": False, "-h": False}
        self.takes_value |= {flag: slot.type is not bool for flag, slot in self._slots.items()}

    def read(self, args: list[str]) -> dict[str, Any] | None:
        """The command's arguments, or None if typer is to decide."""
        given: dict[str, Any] = {}
        words = iter(args)
        for word in words:
            if not word.startswith("-") and "spec" not in given:
                given["spec"] = word
                continue
            flag, attached, rest = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
            if not (slot := self._slots.get(flag)) or (attached and slot.type is bool):
                return None
            if slot.type is bool:
                given[slot.name] = True
            elif (text := rest if attached else next(words, None)) is None:
                return None
            elif slot.type == list[str] | None:
                given.setdefault(slot.name, []).append(text)
            elif slot.type == str | None:
                given[slot.name] = text
            elif text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= slot.option.settings["min"]:
                given[slot.name] = int(text)
            else:
                return None
        return given
