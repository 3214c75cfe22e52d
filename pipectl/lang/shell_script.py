"""Reads a bash script as far as pipectl needs to: its simple commands, and the place of each value."""

import re
from functools import cached_property, lru_cache

from pipectl.lang.shell_programs import DECLARING, SHELL_WORDS, reads_code, unwrapped
from pipectl.lang.shell_words import BLANKS, COMMENT, FILE, HOLE, INTEGER, NAME, TEXT, UNSPLIT, Word, WordReader

MAX_NESTING = 50

# Words after which a command may start.
_PREFIXES = frozenset({"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "!", "{", "}"})
_NUMERIC_TESTS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})
_TAKING_NAMES = frozenset({"read", "unset", "mapfile", "readarray", "getopts", "wait"})
_EVALUATED_BY_BASH = ("RANDOM", "SRANDOM", "OPTIND", "SECONDS", "HISTCMD", "PS4")
_REDIRECTION = r"(?:\d+|\{\w+\})?(?:<<<|<<-?|<[&>]|>[&>|]|[<>](?!\())|&>>?"
_DIRECTIVE = r"#(?:!|(?:\$|[A-Z]+) +-)"  # a comment that something reads: `#!`, `#SBATCH --mem=1G`
_OWN_FILE = r"\$\{?(?:0|BASH_SOURCE)"
_ONLY_ITS_NAME = rf"""(?:dirname|basename|realpath|readlink|(?i:usage:))[-a-z "]*{_OWN_FILE}|{_OWN_FILE}\S{{,3}}[%#]"""
_ASSIGNMENT = rf"(?s)({NAME})(?:\[.*?\])?\+?=(\()?"


class Script(WordReader):
    """Never fails: what bash would refuse is read as well as it can be, and left for bash to refuse."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.commands: list[list[Word]] = []  # without assignments and redirections
        self.words: list[Word] = []  # with those
        self.written: list[Word] = []  # the files after `>`
        self._inputs: list[tuple[list[Word], Word]] = []  # commands, and the here-documents or -strings they get
        self._depth = 0
        self._documents: list[tuple[Word, bool, Word]] = []  # those that start on the next line: end, `<<-`, body
        self._assigned: list[tuple[str, Word]] = []
        self._arrays: set[str] = set()
        try:
            self.read_commands(nested=False)
        except RecursionError:
            self.plain = False
        self._follow_assignments()
        self.plain = self.plain and len(self.commands) == 1

    @cached_property
    def code(self) -> str:
        """The text without comments and blank lines. Those in quotes and here-documents are neither."""
        pieces, position = [], 0
        for start, stop in sorted(self.remarks.items()):
            pieces.append(self.text[position:start])
            position = stop
        return "".join(pieces) + self.text[position:]

    @property
    def names_own_file(self) -> bool:
        return bool(re.search(_OWN_FILE, self.code))

    @cached_property
    def meaning(self) -> str:
        """All that can affect what the script does. One that may read its own file can see its comments."""
        if self.remarks and self.names_own_file and re.search(_OWN_FILE, re.sub(_ONLY_ITS_NAME, "", self.code)):
            return self.text
        return self.code

    @property
    def piped_code(self) -> list[tuple[str, list[Word]]]:
        """The interpreters that get their code from a here-document or here-string, each with that code."""
        return [(name, [text]) for words, text in self._inputs if words and (name := reads_code(words))]

    def read_commands(self, nested: bool) -> None:
        if self._depth > MAX_NESTING:
            raise RecursionError
        outer_documents, self._documents = self._documents, []
        self._depth += 1
        subshells = 0
        while True:
            self.skip_space(newlines=True)
            character = self.peek()
            if not character:
                break
            if character in "();&|" and self.peek(2) != "&>":
                self.plain = False
                if self.try_arithmetic():
                    continue
                if self.take_match(";;&?|;&"):
                    self._case_patterns()
                    continue
                self.at += 1
                if character == ")" and nested and not subshells:
                    break
                subshells += (character == "(") - (character == ")")
            else:
                self._command()
        self._depth -= 1
        self._documents = outer_documents + self._documents

    def try_arithmetic(self) -> bool:
        start, commands, inputs = self.at, len(self.commands), len(self._inputs)
        if super().try_arithmetic():
            return True
        del self.commands[commands:], self._inputs[inputs:]  # what was found inside is about to be read again
        self.forget_remarks(start)
        return False

    def skip_space(self, newlines: bool) -> None:
        """Blanks and comments; with `newlines`, also those and the here-documents that follow them."""
        is_blank_line = self.at == 0
        while True:
            start = self.at
            while self.at < self.end and self.text[self.at] in BLANKS:
                self.at += 1
            if self.peek() == "#":
                if re.compile(_DIRECTIVE).match(self.text, self.at):
                    start, is_blank_line = self.find("\n"), False
                self.read_unexpanded(Word(), self.find("\n"), COMMENT)
                self.remarks[start] = self.at
            if newlines and self.take("\n"):
                if is_blank_line:
                    self.remarks[start] = self.at
                is_blank_line = True
                documents, self._documents = self._documents, []
                for document in documents:
                    self._here_document(*document)
            elif self.take("\\\n"):
                is_blank_line = False  # the next newline ends a command, even after nothing but a comment
            else:
                return

    def _command(self) -> None:
        words: list[Word] = []
        standard_input = None
        while True:
            self.skip_space(newlines=False)
            if self.peek() in "<>&{0123456789" and (operator := self.take_match(_REDIRECTION)):
                target = self._redirection(operator, words)
                standard_input = target if operator == "<" else standard_input
                continue
            declaring = any(word.source in DECLARING for word in words[:2])
            word = self.read_word(assignable=not words or declaring)
            if not word.source:
                break
            self.words.append(word)
            if not words and self._compound(word.source):
                self.plain = False
                return
            if word.source == "do" and len(words) == 2 and words[0].source in ("for", "select"):
                return
            if (not words or declaring) and self._assignment(word) and not words:
                continue
            if declaring and len(words) > 1 and words[1].source.startswith("-") and "A" in words[1].source:
                self.associative.add(word.source.partition("=")[0])
            words.append(word)
        if words and words[0].source in ("for", "select"):
            self.plain = False
            self._assigned += [(words[1].source, word) for word in words[3:]]
        elif words and self.peek() != "(":  # which would make it a function's name
            self._note_builtin(unwrapped(words))
            if standard_input and all(word.source.startswith("-") for word in words[1:]):
                words.append(standard_input)  # as in `python < script.py`
            self.commands.append(words)

    def _compound(self, keyword: str) -> bool:
        """If `keyword` is one, read what it brings that is not a command."""
        if keyword == "[[":
            start = self.at
            self._condition()
            self.forget_remarks(start)  # they may be part of a regular expression
        elif keyword == "case":
            self._next_word().require(TEXT)
            self._next_word()
            self._case_patterns()
        elif keyword == "function":
            self._next_word().refuse("in a function's name")
        elif keyword == "time":
            self.take_match(r"[ \t]+-p\b")
        elif keyword == "coproc":
            self.take_match(r"[ \t]+\w+(?=[ \t]+[{(])")
        else:
            return keyword in _PREFIXES
        return True

    def _next_word(self) -> Word:
        self.skip_space(newlines=True)
        return self.read_word()

    def _case_patterns(self) -> None:
        self.skip_space(newlines=True)
        bracketed = self.take("(")
        while (pattern := self._next_word()).source != "esac" or bracketed:
            pattern.require(TEXT)
            self.skip_space(newlines=False)
            if not self.take("|"):
                self.take(")")
                return
            bracketed = True

    def _condition(self) -> None:
        """The rest of `[[ ... ]]`."""
        previous = Word()
        while self.at < self.end:
            word = self._next_word()
            if word.source == "]]":
                return
            if not word.source:
                self.take_match(r"[|&;()<>]#*")  # in a regular expression, `#` after these starts no comment
                continue
            word.require(TEXT)
            if word.source in _NUMERIC_TESTS:
                self.evaluate(previous)
            elif previous.source in _NUMERIC_TESTS:
                self.evaluate(word)
            elif previous.source == "-v":
                self._names_a_variable(word)
            previous = word

    def _redirection(self, operator: str, command: list[Word]) -> Word:
        self.plain = False
        self.skip_space(newlines=False)
        target = self.read_word()
        if operator.endswith("<<<"):
            target.require(TEXT)
            self._inputs.append((command, target))
        elif operator.endswith(("<<", "<<-")):
            target.refuse("in the end marker of a here-document")
            body = Word()
            self._documents.append((target, operator.endswith("-"), body))
            self._inputs.append((command, body))
        elif operator.endswith("&"):  # bash expands a file name after `>&` twice
            target.require(INTEGER if operator[0].isdigit() or operator == "<&" else FILE)
            self._names_a_variable(target)
        else:
            target.require(FILE)
            (self.words if operator.endswith("<") else self.written).append(target)
        return target

    def _here_document(self, end_word: Word, strip_tabs: bool, body: Word) -> None:
        quoted = any(quote in end_word.source for quote in "'\"\\")
        marker = re.sub(r"""\\(.)|['"]""", r"\1", end_word.source) if end_word.literal is None else end_word.literal
        start, ended = self.at, False
        stop = start
        while self.at < self.end and not ended:
            line = self.take_match(r"[^\n]*" if quoted else r"(?s)(?:\\.?|[^\\\n])*+").replace("\\\n", "")
            ended = (line.lstrip("\t") if strip_tabs else line) == marker
            self.take("\n")
            stop = stop if ended else self.at
        after, outer_end = self.at, self.end
        self.at, self.end = start, stop
        if quoted or (not ended and HOLE in self.text[start:stop]):
            self.read_unexpanded(body, stop, UNSPLIT)
            body.refuse("in a quoted here-document" if quoted else f"in a here-document that no line `{marker}` ends")
        else:
            self.read_expanded(body, UNSPLIT)
        self.at, self.end = after, outer_end

    def _assignment(self, word: Word) -> bool:
        found = "=" in word.source and re.match(_ASSIGNMENT, word.source)
        if not found:
            return False
        self.plain = False
        if found[2] or word.source[len(found[1])] == "[":
            self._arrays.add(found[1])
        if not found[2]:
            word.require(TEXT)
        self._assigned.append((found[1], word))
        return True

    def _note_builtin(self, words: list[Word]) -> None:
        """Some builtins evaluate their arguments, quoted or not."""
        program, arguments = words[0].literal, words[1:]
        if program not in SHELL_WORDS:
            return
        if program == "let":
            for word in arguments:
                self.evaluate(word)
        elif program in DECLARING:
            self._note_declaration(arguments)
        elif program in _TAKING_NAMES:
            for word in arguments:
                self._names_a_variable(word)
        elif program in ("test", "[", "printf"):
            for index, word in enumerate(arguments[1 : 2 if program == "printf" else None]):
                if arguments[index].literal == "-v":
                    self._names_a_variable(word)

    def _note_declaration(self, arguments: list[Word]) -> None:
        flags = "".join(word.source for word in arguments if word.source.startswith("-"))
        for word in arguments:
            quoted = word.source[0] in "'\""
            assignment = re.match(_ASSIGNMENT, word.source[quoted:])
            name = assignment[1] if assignment else word.source
            if "a" in flags.lower() or "[" in (assignment[0] if assignment else ""):
                self._arrays.add(name)
            if "i" in flags and not word.source.startswith("-"):
                self.evaluate(word)
            elif not assignment or "n" in flags:
                self._names_a_variable(word)
            elif name in self._arrays and (quoted or not assignment[2]):
                self._names_a_variable(word)  # text in brackets would be read as the array's elements
            elif quoted:
                self._assigned.append((name, word))

    def _names_a_variable(self, word: Word) -> None:
        """A name may hold a subscript, which bash evaluates."""
        for slot in word.slots:
            slot.evaluated = True

    def _follow_assignments(self) -> None:
        """After `n=VALUE; m=$n`, it is the value that `$((m))` evaluates."""
        sources: dict[str, list[Word]] = {}
        for name, word in self._assigned:
            sources.setdefault(name, []).append(word)
        pending = [*self.in_arithmetic, *_EVALUATED_BY_BASH]
        while pending:
            for word in sources.pop(pending.pop(), ()):
                self._names_a_variable(word)
                pending += word.names


@lru_cache(maxsize=1024)
def scan(text: str) -> Script:
    """Stages often differ only in their expressions, and then share one reading."""
    return Script(text)
