"""A spec's parameters as options on the command line."""

from collections.abc import Mapping, Sequence

from pipectl.core.problem import Problem, ProblemError
from pipectl.spec.model import Param, Spec
from pipectl.spec.paramtypes import BOOLEANS

_WITH_VALUE = {"jobs", "target", "print", "force", "set", "executor", "param", "config", "profile", "state-dir"}
_WITH_VALUE |= {"with-module", "run"}
OWN_FLAGS = frozenset({*_WITH_VALUE, "force-all", "fail-fast", "quiet", "json", "resume", "check", "help"})
_WITH_VALUE |= {"format", "output", "name", "server"}  # of the commands that do not run a spec themselves
_SHORT_WITH_VALUE = "jtfop"


def flag_of(param: Param) -> str:
    return "--" + param.name.replace("_", "-")


def split_flags(spec: Spec, args: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """The (name, text) pairs that `args` give to parameters, in order, and the words that are left."""
    pairs: list[tuple[str, str]] = []
    rest: list[str] = []
    words = list(reversed(args))
    while words:
        word = words.pop()
        if word == "--":
            return pairs, [*rest, word, *reversed(words)]
        if word.startswith("--"):
            pairs += _long_option(spec.params, word, words, rest)
        elif word.startswith("-"):
            pairs += _short_options(word, words, rest)
        else:
            rest.append(word)
    return pairs, rest


def _long_option(params: Mapping[str, Param], word: str, words: list[str], rest: list[str]) -> list[tuple[str, str]]:
    flag, equals, text = word.partition("=")
    name = flag[2:].replace("-", "_")
    if name in params:
        if not equals and params[name].type == "bool":
            text = words.pop() if words and words[-1].lower() in BOOLEANS else "true"
        elif not equals:
            text = _value(flag, words)
        return [(name, text)]
    if name.startswith("no_") and name[3:] in params and params[name[3:]].type == "bool" and not equals:
        return [(name[3:], "false")]
    if flag == "--param":
        return [split_assignment(flag, text if equals else _value(flag, words))]
    rest.append(word)
    if word[2:] in _WITH_VALUE and words:
        rest.append(words.pop())
    return []


def _short_options(word: str, words: list[str], rest: list[str]) -> list[tuple[str, str]]:
    """Short options may share a word, as in `-qj4`. The first that takes a value takes the remainder, or the next."""
    at = next((at for at, letter in enumerate(word) if letter in _SHORT_WITH_VALUE), None)
    if at is not None and word[at] == "p":
        if at > 1:
            rest.append(word[:at])
        return [split_assignment("-p", word[at + 1 :] or _value("-p", words))]
    rest.append(word)
    if at == len(word) - 1 and words:
        rest.append(words.pop())
    return []


def _value(flag: str, words: list[str]) -> str:
    if not words:
        form = "NAME=VALUE" if flag in ("-p", "--param") else "VALUE"
        raise ProblemError(Problem(f"`{flag}` needs a value", f"write `{flag} {form}`"))
    return words.pop()


def split_assignment(flag: str, assignment: str) -> tuple[str, str]:
    name, equals, text = assignment.partition("=")
    if not (name and equals):  # the word is not shown, as it may be a secret
        raise ProblemError(Problem(f"`{flag}` takes NAME=VALUE as one word", f"as in `{flag} max_age=30`"))
    return name.replace("-", "_"), text
