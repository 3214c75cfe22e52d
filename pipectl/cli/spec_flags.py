"""Finds the spec on a command line, so that its parameters can be told from pipectl's own options."""

from collections.abc import Mapping

from pipectl.cli.common import DEFAULT_SPEC, preload_spec
from pipectl.core.problem import ProblemError
from pipectl.spec.flags import split_flags
from pipectl.spec.model import Spec


def spell_out_params(args: list[str], takes_value: Mapping[str, bool]) -> tuple[Spec | None, list[str]]:
    """The spec, and `args` with `--max-age 30` as `--param=max_age=30`. `takes_value` has the command's own flags."""
    at = _spec_position(args, takes_value)
    head, tail = ([], args) if at is None else (args[: at + 1], args[at + 1 :])
    try:
        spec = preload_spec(head[-1] if head else DEFAULT_SPEC)
    except ProblemError:
        if head and any(word.startswith("--") and word.partition("=")[0] not in takes_value for word in tail):
            raise  # this, and not the flag, is what is wrong
        return None, args
    pairs, rest = split_flags(spec, tail)
    return spec, [*head, *(f"--param={name}={text}" for name, text in pairs), *rest]


def _spec_position(args: list[str], takes_value: Mapping[str, bool]) -> int | None:
    """Where the spec is named. Only pipectl's own options can come before it."""
    words = enumerate(args)
    for at, word in words:
        if not word.startswith("-"):
            return at
        names = [word.partition("=")[0]] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
        for position, name in enumerate(names, 1):
            if name not in takes_value:
                return None
            if takes_value[name]:
                if position == len(names) and "=" not in word:
                    next(words, None)
                break
    return None
